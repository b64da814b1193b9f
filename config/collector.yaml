# A starting point. Every section is optional; docs/configuration.md lists every key.
#   collector-svc validate --config config/collector.yaml
#   collector-svc run --config config/collector.yaml

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}

processors:
  cost:
    group_by: [service.name]       # labels on the spend metrics
    # prices: prices.yaml          # your negotiated rates; they go before the built-in list
  sampling:
    probability: 100%              # of routine runs; errors, violations and dear runs are always kept
  redaction:
    content: redact                # prompts and answers; `mask` keeps the text and hides what it detects
    fields:                        # text under any other key of your own is redacted
      app.feature: retain
      customer.id: hash

exporters:
  file: {path: collector-out.jsonl}
  # otlp_http/backend:
  #   endpoint: https://otlp.example.com
  #   headers: {authorization: "Bearer ${env:BACKEND_TOKEN}"}

service:
  state_dir: ./state
  # Replicas must share a secret for their hashes to agree. The default is $COLLECTOR_SECRET, else a generated one.
  # secret: ${env:COLLECTOR_SECRET}
  metrics: {endpoint: "127.0.0.1:9464"}
