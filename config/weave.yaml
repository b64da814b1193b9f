# W&B Weave over OTLP. Written from its docs and source; not run against Weave.
#   collector-svc doctor --config config/weave.yaml
# Weave finds the project in the resource, so start each application with
#   OTEL_RESOURCE_ATTRIBUTES=wandb.entity=YOUR_TEAM,wandb.project=YOUR_PROJECT

processors:
  redaction:
    fields: {wandb.entity: retain, wandb.project: retain}

exporters:
  otlp_http/weave:
    preset: weave
    endpoint: https://trace.wandb.ai # on a dedicated instance, https://NAME.wandb.io/traces
    api_key: ${env:WANDB_API_KEY}
