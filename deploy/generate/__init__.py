"""The one source of the Prometheus rules and the Grafana dashboards: `python -m deploy.generate`.

`queries` holds the definitions that both share, `rules` the alerts, and `reasoning_health` and
`proxy_health` a dashboard each, which `grafana` turns into JSON. It may import `thinktap`, and
nothing imports it.
"""
