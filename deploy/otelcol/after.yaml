# An OpenTelemetry Collector behind: applications -> collector-svc -> Collector -> your backends.
# It goes with config/to-a-collector.yaml, and sees only redacted data.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:24317", max_recv_msg_size_mib: 64}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
    # With no queue here, collector-svc keeps each batch on disk until the backend has taken it.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

service:
  telemetry:
    metrics: {level: none}
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_http/backend]}
    logs: {receivers: [otlp], exporters: [otlp_http/backend]}
    metrics: {receivers: [otlp], exporters: [otlp_http/backend]}
