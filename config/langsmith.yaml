# LangSmith over OTLP. Written from its docs; not run against LangSmith.
#   collector-svc doctor --config config/langsmith.yaml

exporters:
  otlp_http/langsmith:
    endpoint: https://api.smith.langchain.com/otel # in the EU, eu.api.smith.langchain.com
    signals: [traces]
    headers:
      x-api-key: ${env:LANGSMITH_API_KEY}
      langsmith-project: ${env:LANGSMITH_PROJECT:-default}
