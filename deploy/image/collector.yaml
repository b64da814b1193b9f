# The image's config. Copy it, change the exporters, and mount your copy's directory at /etc/collector-svc.

receivers:
  otlp:
    protocols: # every interface of the container; publishing a port decides who can reach it
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

exporters:
  file: {path: /var/lib/collector-svc/collector-out.jsonl}

service:
  state_dir: /var/lib/collector-svc/state
  metrics: {endpoint: "0.0.0.0:9464"} # the health check uses this port
