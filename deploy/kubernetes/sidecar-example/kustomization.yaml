# A Deployment and a Job with the sidecar. Their application is the demo agent; put yours in its place.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, job.yaml]
components: [../sidecar]

images:
  - {name: collector-svc, newName: registry.example.com/collector-svc, newTag: 0.2.0}
