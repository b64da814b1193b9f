# The sidecar example, with every sidecar sending its runs to one archive. See docs/ledger.md.
# It needs the Secret that docs/deployment.md describes, with LEDGER_TOKEN too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../sidecar-example, ledger.yaml]

configMapGenerator:
  - name: collector-svc-ledger
    files: [collector.yaml]
    options: {disableNameSuffixHash: true} # the service reloads by itself
  - name: collector-svc-sidecar
    behavior: replace
    files: [sidecar/collector.yaml]
    options: {disableNameSuffixHash: true}

images:
  - {name: collector-svc, newName: registry.example.com/collector-svc, newTag: 0.1.0}
