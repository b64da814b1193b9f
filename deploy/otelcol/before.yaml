# An OpenTelemetry Collector in front: applications -> Collector -> collector-svc.
# It goes with config/behind-a-collector.yaml. Do not sample here, or costs and errors are undercounted.

receivers:
  otlp:
    protocols:
      # 64 MiB, as collector-svc takes. The defaults are 4 and 20, and a larger request is refused for good.
      grpc: {endpoint: "127.0.0.1:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "127.0.0.1:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}

exporters:
  otlp_grpc/collector-svc:
    endpoint: "127.0.0.1:14317"
    tls: {insecure: true}
    timeout: 30s
    # With no queue and no batch processor, a client is answered only once collector-svc has the spans on disk.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

service:
  telemetry:
    metrics: {level: none}
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc/collector-svc]}
    # Some libraries put prompts and evaluations in log records.
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc/collector-svc]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc/collector-svc]}
