# The sidecar example, with every sidecar sending its runs to the Helm chart's ledger. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../sidecar-example]

configMapGenerator:
  - name: collector-svc-sidecar
    behavior: replace
    files: [collector.yaml]
    options: {disableNameSuffixHash: true}
