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
weave:
  transports: [http]
  base_path: /otel
  credentials: [api_key]
  key_header: wandb-api-key
  needs_credentials: true
  encodings: [proto]
  compressions: [gzip, deflate, none]
  added_to:
    gen_ai.usage.prompt_tokens: gen_ai.usage.input_tokens
    llm.token_count.prompt: gen_ai.usage.input_tokens
    ai.usage.promptTokens: gen_ai.usage.input_tokens
    gen_ai.usage.completion_tokens: gen_ai.usage.output_tokens
    llm.token_count.completion: gen_ai.usage.output_tokens
    ai.usage.completionTokens: gen_ai.usage.output_tokens
