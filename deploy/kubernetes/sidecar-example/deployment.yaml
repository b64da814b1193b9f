apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels: {collector-svc/sidecar: "true"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
    spec:
      # Shared: the application stops first (30s), and only then does the sidecar drain (20s).
      terminationGracePeriodSeconds: 60
      containers:
        # An SDK's default endpoint, localhost, is the sidecar.
        - name: agent
          image: collector-svc
          args: [demo, --scenario, normal, --duration, 24h]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
