# Metadata to the backend that everyone can read, and masked content to one that few can.
#   collector-svc explain FILE --config config/two-backends.yaml --exporter otlp_http/phoenix

processors:
  redaction/debug: {content: mask}

exporters:
  otlp_http/apm: # the default policy: no prompts, answers or tool data
    endpoint: ${env:BACKEND_URL}
  otlp_http/phoenix:
    preset: phoenix
    endpoint: ${env:PHOENIX_URL:-http://127.0.0.1:6006}
    redaction: redaction/debug
    on_full: drop_oldest # an outage of the debugging backend must not hold up the other
