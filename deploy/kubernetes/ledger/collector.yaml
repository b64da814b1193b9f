processors:
  sampling: {probability: 10%}
  redaction/ledger: {content: mask} # for review; leave it out to keep every prompt inside its pod

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
  otlp_grpc/ledger:
    endpoint: http://collector-svc-ledger:4317
    headers: {authorization: "Bearer ${env:LEDGER_TOKEN}"}
    signals: [traces, logs, runs]
    redaction: redaction/ledger

service:
  state_dir: /var/lib/collector-svc/state
  runs: {at_shutdown: decide} # the store goes with the pod, so no run can wait in it
  limits: {memory: 512MiB, disk: 512MiB}
  metrics: {endpoint: "0.0.0.0:9464"}
  logs: {format: json}
