{{- $name := include "thinktap.name" . }}
{{- $reviewUrl := include "thinktap.reviewUrl" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- merge (include "thinktap.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: thinktap/job
  selector:
    matchLabels:
      {{- include "thinktap.selector" . | nindent 6 }}
    matchExpressions:
      - {key: thinktap/job, operator: Exists}
  endpoints:
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- if or (le (float64 .runawayBudget) 0.0) (gt (float64 .runawayBudget) 0.15) }}
{{- fail "prometheusRule.runawayBudget is a share; give one above 0, at most 0.15" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels:
    {{- merge (include "thinktap.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "files/rules.yml"
    | replace "http://localhost:8641" $reviewUrl
    | replace "docs/alerts.md#" (printf "%s#" .runbookUrl)
    | replace "vector(0.01)" (printf "vector(%v)" .runawayBudget)
    | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  labels:
    {{- merge (include "thinktap.labels" . | fromYaml) .Values.dashboards.labels | toYaml | nindent 4 }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  {{ base $path }}: {{ $.Files.Get $path | replace "http://localhost:8641" $reviewUrl | fromJson | toJson | quote }}
  {{- end }}
{{- end }}
