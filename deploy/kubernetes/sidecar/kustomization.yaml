# Adds the sidecar to each workload that has the label collector-svc/sidecar: "true".
# It needs Kubernetes 1.29 or newer, and the Secret that docs/deployment.md describes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [metrics.yaml]

patches:
  - path: sidecar.yaml
    target: {kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job, labelSelector: collector-svc/sidecar=true}
  - path: sidecar-in-cronjob.yaml
    target: {kind: CronJob, labelSelector: collector-svc/sidecar=true}

configMapGenerator:
  - name: collector-svc-sidecar
    files: [collector.yaml]
    options: {disableNameSuffixHash: true} # the service reloads, so a change need not restart the application
