{{- if .Values.console.enabled }}
{{- $it := list . "console" }}
{{ include "collector-svc.configMap" $it }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "collector-svc.selector" (list . (.Values.archive.database | empty | ternary "ledger" "console")) | nindent 4 }}
  ports:
    - {name: console, port: 4319}
{{- if .Values.archive.database }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "collector-svc.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "collector-svc.selector" $it | nindent 8 }}
      annotations:
        collector-svc/restarts-for: {{ include "collector-svc.config" $it | sha256sum }}
    spec:
      {{- include "collector-svc.pod" $it | nindent 6 }}
      containers:
        {{- include "collector-svc.container" $it | nindent 8 }}
      volumes:
        {{- include "collector-svc.volumes" $it | nindent 8 }}
        - {name: state, emptyDir: {}} # for the rows that a page is reading
{{- end }}
{{- end }}
