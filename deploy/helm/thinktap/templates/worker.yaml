{{- if .Values.worker.enabled }}
{{- if not (include "thinktap.hasRedis" .) }}
{{- fail "worker.enabled needs a queue; set redis.url or redis.secret" }}
{{- end }}
{{- $name := printf "%s-worker" (include "thinktap.name" .) }}
{{- include "thinktap.deployment" (dict "root" . "name" $name "component" "worker" "graceSeconds" 45) }}
          args: [worker]
          ports:
            - {name: admin, containerPort: 8641}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "thinktap.labels" . | nindent 4 }}
    thinktap/job: {{ $name }}
spec:
  clusterIP: None
  selector:
    {{- include "thinktap.selector" . | nindent 4 }}
    app.kubernetes.io/component: worker
  ports:
    - {name: admin, port: 8641, targetPort: admin}
{{- with .Values.worker.autoscaling }}
{{- if .enabled }}
---
{{ include "thinktap.autoscaler" (dict "root" $ "name" $name "scaling" .) }}
    {{- if .queuedJobs }}
    - type: External
      external:
        metric:
          name: thinktap_queue_depth
        target:
          type: AverageValue
          averageValue: {{ .queuedJobs | quote }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
