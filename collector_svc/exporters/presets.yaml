# What each backend expects of an OTLP exporter. `presets.Preset` explains the keys.
phoenix:
  transports: [grpc, http]
  base_path: ""
  credentials: [api_key]
  needs_credentials: false
  encodings: [proto]
  compressions: [gzip, deflate, none]
langfuse:
  transports: [http]
  base_path: /api/public/otel
  credentials: [public_key, secret_key]
  needs_credentials: true
  encodings: [proto, json]
  compressions: [gzip, none]
  headers: {x-langfuse-ingestion-version: "4"}   # without it, traces can show ten minutes late
