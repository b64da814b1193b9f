{{- /* Gateways and the ledger: each keeps its store on a volume of its own. */ -}}
{{- range $part := list "gateway" "ledger" }}
{{- $own := get $.Values $part }}
{{- $it := list $ $part }}
{{- $console := list $ "console" }}
{{- $hasConsole := and (eq $part "ledger") $.Values.console.enabled (not $.Values.archive.database) }}
{{- if $own.enabled }}
{{- $config := include "collector-svc.config" $it | fromYaml }}
---
{{ include "collector-svc.configMap" $it }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
spec:
  {{- include "collector-svc.replicas" $it | nindent 2 }}
  serviceName: {{ $.Release.Name }}-{{ $part }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "collector-svc.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "collector-svc.selector" $it | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        # The service reloads the rest of its config by itself.
        collector-svc/restarts-for: {{ list (pick $config.service "workers" "limits") (keys $config.receivers | sortAlpha) $config.receivers.otlp | toJson | sha256sum }}
        {{- if $hasConsole }}
        collector-svc/console-config: {{ include "collector-svc.config" $console | sha256sum }}
        {{- end }}
    spec:
      {{- include "collector-svc.pod" $it | nindent 6 }}
      containers:
        {{- include "collector-svc.container" $it | nindent 8 }}
        {{- if $hasConsole }}{{ include "collector-svc.container" $console | nindent 8 }}{{ end }}
      volumes:
        {{- include "collector-svc.volumes" $it | nindent 8 }}
        {{- if $hasConsole }}{{ include "collector-svc.volumes" $console | nindent 8 }}{{ end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
    collector-svc/metrics: "true"
spec:
  clusterIP: None # the routers look up every gateway's address
  selector:
    {{- include "collector-svc.selector" $it | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: llm-metrics, port: 9464}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "collector-svc.selector" $it | nindent 6 }}
{{- if and (eq $part "gateway") $config.receivers.otlp }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    {{- include "collector-svc.selector" (list $ (include "collector-svc.routed" $ | empty | ternary "gateway" "router")) | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
{{- end }}
{{- end }}
{{- end }}
