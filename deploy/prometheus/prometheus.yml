# For compose.yaml. The rules and dashboards find the targets by these job names.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: thinktap
    static_configs:
      - targets: ["proxy:8641"]
  - job_name: thinktap-worker
    dns_sd_configs: # one target a replica, under `--scale worker=N`
      - names: [worker]
        type: A
        port: 8641
