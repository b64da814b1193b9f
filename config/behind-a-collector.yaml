# Applications -> an OpenTelemetry Collector -> this service -> a backend.
# The Collector keeps the usual ports. Its config is deploy/otelcol/before.yaml.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:14317"}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
