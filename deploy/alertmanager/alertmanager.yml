# An example: critical alerts page, and the rest become tickets. Put your own receivers in.
route:
  receiver: tickets
  group_by: [alertname, route, model]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 1d
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 4h

inhibit_rules:
  # The page says it all.
  - source_matchers: [alertname="ThinktapRunawayFastBurn"]
    target_matchers: [alertname="ThinktapRunawaySlowBurn"]
    equal: [route, model]
  # A fault names its cause, and is a rise in skips too.
  - source_matchers: [alertname="ThinktapChecksFailing", tier="inline"]
    target_matchers: [alertname="ThinktapSkipsRising"]
    equal: [route, model]
  # Dropped jobs are failed checks too, for every model at once.
  - source_matchers: [alertname="ThinktapJobsDropped"]
    target_matchers: [alertname="ThinktapChecksFailing", reason=~"dropped|set_aside"]

templates: [slack.tmpl]

receivers:
  - name: pager
    webhook_configs:
      - url: http://pager.example/alerts
  - name: tickets
    webhook_configs:
      - url: http://tickets.example/alerts
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     send_resolved: true
    #     title: '{{ template "thinktap.title" . }}'
    #     fallback: '{{ template "thinktap.title" . }}'
    #     text: '{{ template "thinktap.text" . }}'
