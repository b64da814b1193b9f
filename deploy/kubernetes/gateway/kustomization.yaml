# Applications -> the Service collector-svc -> routers, by trace id -> a StatefulSet of gateways -> the backend.
# It needs the Secret that docs/deployment.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [gateway.yaml, router.yaml]

configMapGenerator:
  - name: collector-svc-gateway
    files: [collector.yaml]
    options: {disableNameSuffixHash: true} # the service reloads by itself
  - name: collector-svc-router
    files: [otelcol.yaml]

images:
  - {name: collector-svc, newName: registry.example.com/collector-svc, newTag: 0.1.0}
