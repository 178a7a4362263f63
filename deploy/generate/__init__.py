"""The one source of the Prometheus rules and the Grafana dashboards: `python -m deploy.generate`.

`queries` holds the definitions that both share. `rules` has the alerts, which `rule_file` turns
into YAML. `reasoning_health` and `proxy_health` are a dashboard each, which `grafana` turns into
JSON. It may import `thinktap_detectors`, and nothing imports it.
"""
