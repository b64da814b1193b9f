# The receivers keep their default, loopback, which only this pod can reach.

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_URL}
    # headers: {authorization: "Bearer ${env:BACKEND_TOKEN}"}

service:
  state_dir: /var/lib/collector-svc/state
  runs: {at_shutdown: decide} # the store goes with the pod, so no run can wait in it
  limits: {memory: 512MiB, disk: 512MiB}
  metrics: {endpoint: "0.0.0.0:9464"} # for the kubelet and Prometheus
  logs: {format: json}
