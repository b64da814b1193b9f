apiVersion: apps/v1
kind: Deployment # the kind and name are replaced by each target's
metadata:
  name: any
spec:
  template:
    metadata:
      labels: {collector-svc/sidecar: "true"} # for metrics.yaml
    spec:
      initContainers:
        - name: collector-svc
          image: collector-svc
          restartPolicy: Always # a native sidecar: it starts first, stops last, and lets a Job complete
          envFrom:
            - secretRef: {name: collector-svc}
          ports:
            - {name: llm-metrics, containerPort: 9464}
          # No readiness probe, and nothing asks /readyz: a backlog must not take the application out of service.
          startupProbe:
            httpGet: {path: /healthz, port: 9464}
            periodSeconds: 1
            failureThreshold: 120
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 768Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: collector-svc-config, mountPath: /etc/collector-svc, readOnly: true}
            - {name: collector-svc-state, mountPath: /var/lib/collector-svc}
      volumes:
        - name: collector-svc-config
          configMap: {name: collector-svc-sidecar}
        - name: collector-svc-state
          emptyDir: {sizeLimit: 1Gi} # passing this evicts the pod, so it is twice service.limits.disk
