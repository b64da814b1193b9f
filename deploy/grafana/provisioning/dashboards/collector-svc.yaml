apiVersion: 1
providers:
  - name: collector-svc
    type: file
    options: {path: /etc/grafana/dashboards}
