# What the config of every part starts from.
service:
  state_dir: /var/lib/collector-svc/state
  limits: {memory: 1GiB, disk: 8GiB}
  metrics: {endpoint: "0.0.0.0:9464"}
  logs: {format: json}
