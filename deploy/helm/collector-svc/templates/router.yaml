{{- if include "collector-svc.routed" . }}
{{- $it := list . "router" }}
{{- $config := .Files.Get "files/router.yaml" | replace "collector-svc-gateway" (printf "%s-gateway" .Release.Name) }}
{{- if contains "auth:" (include "collector-svc.config" (list . "gateway") | fromYaml | dig "receivers" dict | toYaml) }}
{{- fail "routers pass on no token, so gateways that ask for one need router.enabled: false" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
data:
  otelcol.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "collector-svc.metadata" $it | nindent 2 }}
spec:
  {{- include "collector-svc.replicas" $it | nindent 2 }}
  selector:
    matchLabels:
      {{- include "collector-svc.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "collector-svc.selector" $it | nindent 8 }}
      annotations:
        collector-svc/restarts-for: {{ sha256sum $config }}
    spec:
      {{- include "collector-svc.pod" $it | nindent 6 }}
      containers:
        - name: otelcol
          image: {{ .Values.router.image }}
          args: [--config=/etc/otelcol/otelcol.yaml]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
          readinessProbe:
            tcpSocket: {port: 4318}
          resources: {{ toJson .Values.router.resources }}
          {{- include "collector-svc.restricted" $it | nindent 10 }}
          volumeMounts:
            - {name: router-config, mountPath: /etc/otelcol, readOnly: true}
      volumes:
        {{- include "collector-svc.volumes" $it | nindent 8 }}
---
# Spans that went round the routers would be judged apart from the rest of their run.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "collector-svc.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "collector-svc.selector" (list . "gateway") | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "collector-svc.selector" $it | nindent 14 }}
      ports: [{port: 4317}]
    - ports: [{port: 9464}]
{{- end }}
