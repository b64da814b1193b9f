# The service's config in docker-compose.yaml. Edits take effect without a restart.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  redaction:
    content: mask # so that Phoenix has messages to show; the default, redact, sends none of their text

exporters:
  otlp_http/phoenix: {preset: phoenix, endpoint: "http://phoenix:6006"}
  archive: {path: /var/lib/collector-svc/archive}

console: {endpoint: "0.0.0.0:4319"}

service:
  state_dir: /var/lib/collector-svc/state
  metrics: {endpoint: "0.0.0.0:9464"}
