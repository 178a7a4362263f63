# The whole stack on one machine, fed by the demo. docs/deployment.md has the addresses.
#
#   export THINKTAP_ADMIN_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
#
# Grafana, Prometheus and Alertmanager ask for no login, so every port stays on loopback.
name: thinktap

x-thinktap: &thinktap
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  depends_on:
    redis:
      condition: service_healthy

x-settings: &settings
  THINKTAP_REDIS: redis://redis:6379
  THINKTAP_ADMIN_TOKEN: ${THINKTAP_ADMIN_TOKEN:-}
  THINKTAP_ADMIN_URL: http://localhost:8641
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces # Jaeger takes no log events

services:
  proxy:
    <<: *thinktap
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: ["${THINKTAP_COMMAND:-demo}"]
    environment:
      <<: *settings
      THINKTAP_UPSTREAM: ${THINKTAP_UPSTREAM:-}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:8640:8640", "127.0.0.1:8641:8641"]
    stop_grace_period: 930s # limits.drain_seconds, and time to flush

  worker:
    <<: *thinktap
    profiles: [deep] # torch makes its image some gigabytes, so only with `--profile deep`
    build: {context: .., dockerfile: deploy/Dockerfile, args: {EXTRAS: "models,litellm"}}
    command: [worker, --deep]
    environment: *settings
    volumes: ["models:/data"]
    stop_grace_period: 45s

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
      - --web.external-url=http://localhost:9090
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    restart: unless-stopped
    volumes: ["./alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      # No account exists, so there is no default password either.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/thinktap-reasoning.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

  jaeger:
    image: jaegertracing/jaeger:2.11.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

volumes:
  models:
  prometheus:
  redis:
