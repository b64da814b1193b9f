# Langfuse, with no message text. Written from its source and docs; not run against Langfuse.
#   collector-svc doctor --config config/langfuse.yaml

exporters:
  otlp_http/langfuse:
    preset: langfuse
    endpoint: ${env:LANGFUSE_BASE_URL} # such as https://cloud.langfuse.com, or your own server
    public_key: ${env:LANGFUSE_PUBLIC_KEY}
    secret_key: ${env:LANGFUSE_SECRET_KEY}
