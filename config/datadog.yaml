# Datadog LLM Observability over OTLP, with no Agent. Written from its docs; not run against Datadog.
#   collector-svc doctor --config config/datadog.yaml

exporters:
  otlp_http/datadog:
    endpoint: https://otlp.${env:DD_SITE:-datadoghq.com}
    signals: [traces]
    headers:
      dd-api-key: ${env:DD_API_KEY}
      dd-otlp-source: llmobs
