apiVersion: 1

datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
      # The links on an exemplar's dot. `$$` keeps Grafana from reading an environment variable.
      exemplarTraceIdDestinations:
        - name: exchange_id
          url: http://localhost:8641/?id=$${__value.raw}
          urlDisplayLabel: Review the evidence
        - name: trace_id
          url: http://localhost:16686/trace/$${__value.raw}
          urlDisplayLabel: Open the trace
