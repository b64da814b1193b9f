apiVersion: batch/v1
kind: Job
metadata:
  name: agent-batch
  labels: {collector-svc/sidecar: "true"}
spec:
  template:
    spec:
      restartPolicy: Never
      # Shared: the application stops first (30s), and only then does the sidecar drain (20s).
      terminationGracePeriodSeconds: 60
      containers:
        # When this ends, the sidecar decides its open runs, delivers them and exits.
        - name: agent
          image: collector-svc
          args: [demo, --scenario, normal, --duration, 1m]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
