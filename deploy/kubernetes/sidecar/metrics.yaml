# A pod has one prometheus.io/port, which is the application's. So the sidecars are scraped through this Service.
apiVersion: v1
kind: Service
metadata:
  name: collector-svc-sidecars
  labels: {collector-svc/metrics: "true"} # for the Helm chart's ServiceMonitor
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9464"
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the sidecar works while its application is not ready
  selector: {collector-svc/sidecar: "true"}
  ports:
    - {name: llm-metrics, port: 9464}
