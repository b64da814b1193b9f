{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {collector-svc/metrics: "true"}
  endpoints:
    - port: llm-metrics
      interval: 15s
      # The metrics have a label `service` of their own, which the target's would push aside.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: service}
        - {targetLabel: job, replacement: collector-svc}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  groups:
    {{- range $path, $_ := .Files.Glob "files/rules/*.yaml" }}
    {{- ($.Files.Get $path | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
