# docs/deployment.md explains the parts, and docs/configuration.md what goes under each `config`.

image:
  repository: "" # required: where you have pushed the image
  tag: "" # by default the chart's version
  pullSecrets: []

# A Secret of yours. Each of its keys becomes an environment variable. It needs COLLECTOR_SECRET, and whatever the
# configs name: BACKEND_URL for the gateways as they are here, and LEDGER_TOKEN for a ledger.
secret: collector-svc

# For every part, so that they agree on prices, budgets and policies. A part's own `config` goes over it, and is
# the place for `receivers` and `exporters`.
config: {}

# The settings of the archive. With `database: ${env:DATABASE_URL}` it is in PostgreSQL, and gateways write to it
# themselves. Without, it is on the ledger's volume.
archive: {}

gateway:
  enabled: true
  # Unless this is set, one starts, and `kubectl scale` or an autoscaler has the last word.
  replicas: null
  config: {} # unless it has `exporters`, runs go to BACKEND_URL
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  storage: {size: 10Gi, className: null}
  pod: {} # more of the pod's spec, such as affinity and tolerations
  volumes: [] # for certificates, price files and the like
  volumeMounts: []

# They bring all of a trace to one gateway. Gateways that read Kafka have none.
router:
  enabled: true
  replicas: null
  image: otel/opentelemetry-collector-contrib:0.165.0
  resources:
    requests: {cpu: 200m, memory: 256Mi}
    limits: {memory: 512Mi}
  pod: {}

# Takes run summaries and spans from sidecars, and from gateways if there is no database.
ledger:
  enabled: false
  replicas: null # more than one needs a database
  config: {}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 3Gi} # the service, a merge of files, and a report
  storage: {size: 64Gi, className: null}
  pod: {}
  volumes: []
  volumeMounts: []

# It needs a database, or else the ledger, in whose pod it then runs.
console:
  enabled: false
  config: {}
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 3Gi}
  pod: {}
  volumes: []
  volumeMounts: []

# Both need the Prometheus Operator. The ServiceMonitor also finds the sidecars of this namespace.
monitoring:
  serviceMonitor: false
  rules: false
  labels: {} # by which your Prometheus selects them
