receivers:
  otlp:
    protocols:
      grpc:
        endpoint: "0.0.0.0:4317"
        auth: {bearer_token: "${env:LEDGER_TOKEN}"}

processors:
  redaction/archive: {content: mask} # for review; the sidecars have masked it already

exporters:
  archive:
    path: /var/lib/collector-svc/archive
    redaction: redaction/archive

service:
  state_dir: /var/lib/collector-svc/state
  limits: {memory: 1GiB, disk: 8GiB}
  metrics: {endpoint: "0.0.0.0:9464"}
  logs: {format: json}
