# A Secret, since webhook and Redis URLs are credentials.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "thinktap.name" . }}-config
  labels:
    {{- include "thinktap.labels" . | nindent 4 }}
stringData:
  thinktap.toml: |
    {{- include "thinktap.config" . | nindent 4 }}
