apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: collector-svc-gateway
spec:
  replicas: 2
  serviceName: collector-svc-gateway
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: collector-svc-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collector-svc-gateway}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 30 # over service.drain_timeout
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector-svc
          image: collector-svc
          envFrom:
            - secretRef: {name: collector-svc}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: llm-metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: 9464}
            periodSeconds: 1
            failureThreshold: 300
          # Not /readyz: a busy gateway that left the ring would have its open runs split. It asks for retries instead.
          livenessProbe:
            httpGet: {path: /healthz, port: 9464}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1536Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/collector-svc, readOnly: true}
            - {name: state, mountPath: /var/lib/collector-svc}
      volumes:
        - name: config
          configMap: {name: collector-svc-gateway}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: collector-svc-gateway
spec:
  clusterIP: None # the routers look up every gateway's address
  selector: {app.kubernetes.io/name: collector-svc-gateway}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: collector-svc-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: collector-svc-gateway}
---
# Spans that went round the routers would be judged apart from the rest of their run.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: collector-svc-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: collector-svc-gateway}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: collector-svc-router}
      ports: [{port: 4317}]
    - ports: [{port: 9464}]
