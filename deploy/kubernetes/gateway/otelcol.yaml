# The routers: an OpenTelemetry Collector that sends all of a trace to the same gateway.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}

exporters:
  load_balancing:
    routing_key: traceID
    resolver:
      dns: {hostname: collector-svc-gateway, port: "4317"}
    # A router holds nothing. A client is answered only once a gateway has the spans on disk, and retries otherwise.
    protocol:
      otlp:
        tls: {insecure: true}
        sending_queue: {enabled: false}
        retry_on_failure: {enabled: false}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing]}
