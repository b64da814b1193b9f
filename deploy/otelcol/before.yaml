# An OpenTelemetry Collector in front: applications -> Collector -> collector-svc.
# It goes with config/behind-a-collector.yaml. Do not sample here, or costs and errors are undercounted.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  batch: {timeout: 200ms} # far below service.runs.root_grace, so that a run arrives together

exporters:
  otlp_grpc/collector-svc:
    endpoint: "127.0.0.1:14317"
    tls: {insecure: true}

service:
  telemetry:
    metrics: {level: none}
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_grpc/collector-svc]}
    # Some libraries put prompts and evaluations in log records.
    logs: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [otlp_grpc/collector-svc]}
