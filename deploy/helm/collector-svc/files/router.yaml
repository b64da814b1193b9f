# The routers: an OpenTelemetry Collector that sends all of a trace to the same gateway.

receivers:
  otlp:
    protocols:
      # 64 MiB, as collector-svc takes. The defaults are 4 and 20, and a larger request is refused for good.
      grpc: {endpoint: "0.0.0.0:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "0.0.0.0:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  # `routing_key: traceID` hashes a span's id and a log record's differently, and so would part them.
  # The gateways drop this attribute again.
  transform/route:
    trace_statements: ['set(span.attributes["router.trace"], span.trace_id.string)']
    log_statements: ['set(log.attributes["router.trace"], log.trace_id.string)']

exporters:
  load_balancing:
    routing_key: attributes
    routing_attributes: [router.trace]
    resolver: &gateways
      dns: {hostname: collector-svc-gateway, port: "4317"}
    # A router holds nothing. A client is answered only once a gateway has the spans on disk, and retries otherwise.
    # The queue and the timeout are each set twice: for all gateways together, and for each one.
    sending_queue: {enabled: false}
    timeout: 30s
    protocol: &protocol
      otlp:
        timeout: 30s
        tls: {insecure: true}
        sending_queue: {enabled: false}
        retry_on_failure: {enabled: false}
  # Metrics are in no trace. Those of one process go to one gateway, which then knows a request that is resent.
  load_balancing/metrics:
    routing_key: resource
    resolver: *gateways
    sending_queue: {enabled: false}
    timeout: 30s
    protocol: *protocol

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, transform/route], exporters: [load_balancing]}
    logs: {receivers: [otlp], processors: [memory_limiter, transform/route], exporters: [load_balancing]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing/metrics]}
