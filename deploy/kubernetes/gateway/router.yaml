apiVersion: apps/v1
kind: Deployment
metadata:
  name: collector-svc-router
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: collector-svc-router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collector-svc-router}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: otelcol
          image: otel/opentelemetry-collector-contrib:0.165.0
          args: [--config=/etc/otelcol/otelcol.yaml]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
          readinessProbe:
            tcpSocket: {port: 4318}
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/otelcol, readOnly: true}
      volumes:
        - name: config
          configMap: {name: collector-svc-router}
---
apiVersion: v1
kind: Service
metadata:
  name: collector-svc
spec:
  selector: {app.kubernetes.io/name: collector-svc-router}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
