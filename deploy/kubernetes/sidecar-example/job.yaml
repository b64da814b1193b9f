apiVersion: batch/v1
kind: Job
metadata:
  name: agent-batch
  labels: {collector-svc/sidecar: "true"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        # When this ends, the sidecar decides its open runs, delivers them and exits.
        - name: agent
          image: collector-svc
          args: [demo, --scenario, normal, --duration, 1m]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 256Mi}
