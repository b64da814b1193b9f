# Arize Phoenix, with messages that can be read.
#   collector-svc doctor --config config/phoenix.yaml
# A Phoenix on this machine also wants port 4317: start it with PHOENIX_GRPC_PORT=14317.

processors:
  redaction:
    content: mask # keeps the text and hides what it detects; leave this out to send no text

exporters:
  otlp_http/phoenix:
    preset: phoenix
    endpoint: ${env:PHOENIX_URL:-http://127.0.0.1:6006}
    api_key: ${env:PHOENIX_API_KEY:-} # only where Phoenix has authentication on
