# Applications -> this service -> an OpenTelemetry Collector, for the backends that only it can reach.
# This service takes the usual ports. The Collector's config is deploy/otelcol/after.yaml.

exporters:
  otlp_grpc/collector: {endpoint: "http://127.0.0.1:24317"}
