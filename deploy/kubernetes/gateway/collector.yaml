receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}

processors:
  redaction:
    fields: {router.trace: drop} # the routers add it

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
    # headers: {authorization: "Bearer ${env:BACKEND_TOKEN}"}

service:
  state_dir: /var/lib/collector-svc/state
  limits: {memory: 1GiB, disk: 8GiB}
  metrics: {endpoint: "0.0.0.0:9464"}
  logs: {format: json}
