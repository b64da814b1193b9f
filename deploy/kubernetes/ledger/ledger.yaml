apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: collector-svc-ledger
spec:
  replicas: 1 # an archive belongs to one host
  serviceName: collector-svc-ledger
  selector:
    matchLabels: {app.kubernetes.io/name: collector-svc-ledger}
  template:
    metadata:
      labels: {app.kubernetes.io/name: collector-svc-ledger}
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
          livenessProbe:
            httpGet: {path: /healthz, port: 9464}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi} # the service, a merge of files, and a report
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/collector-svc, readOnly: true}
            - {name: state, mountPath: /var/lib/collector-svc}
      volumes:
        - name: config
          configMap: {name: collector-svc-ledger}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 64Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: collector-svc-ledger
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: collector-svc-ledger}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
