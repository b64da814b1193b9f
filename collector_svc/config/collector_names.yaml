# What to say of the OpenTelemetry Collector's components and keys that this service lacks.
# A pattern is a key's path, with each component's type in place of its id. The first match counts.

extensions.headers_setter: "give the exporter `tenant_header`, and the listener `auth.tenants`; fixed ones go under its `headers`"
extensions.bearertokenauth: &token "a listener takes `auth: {bearer_token: ...}` or `auth.tenants`, and an exporter takes `headers`"
extensions.basicauth: *token
extensions.health_check: not needed; /healthz and /readyz are at service.metrics.endpoint
extensions.file_storage: not needed; everything that was acknowledged is kept in service.state_dir
extensions.pprof: &live not needed; `collector-svc status` and `tail` show the running service
extensions.zpages: *live
extensions.*: &in_front this service has no such component; keep it in a Collector beside this one
extensions: &no_extensions there are no extensions; remove this
service.extensions: *no_extensions

connectors.spanmetrics: &metrics metrics of GenAI spans are served at service.metrics.endpoint; for other spans keep it in a Collector in front
connectors.span_metrics: *metrics
connectors.count: *metrics
connectors.routing: &routing give each exporter a `when` rule, and one of them the word otherwise
connectors.forward: not needed; each exporter names its own `redaction` and `sampling`
connectors.*: *in_front
connectors: there are no connectors; remove this

service.pipelines: not needed; every receiver feeds every exporter, which chooses with `signals` and `when`
service.telemetry: write service.logs and service.metrics

receivers.otlp/*: there is one otlp receiver; name it otlp
receivers.*.protocols.*.auth.authenticator: write bearer_token or tenants here
receivers.*.protocols.*.include_metadata: not needed; `auth.tenants` says whose a request is
receivers.*.protocols.grpc.keepalive: not needed; pings are accepted at any rate
receivers.*.protocols.grpc.max_recv_msg_size_mib: &size write max_request_size, such as 64MiB
receivers.*.protocols.http.max_request_body_size: *size
receivers.*.protocols.grpc.{max_concurrent_streams,read_buffer_size,write_buffer_size}: &memory not needed; buffers are sized from service.limits.memory, and senders are asked to retry when they are full
receivers.{prometheus,jaeger,zipkin,filelog,file_log,hostmetrics,host_metrics,kubeletstats,k8s_cluster,statsd,fluentforward}: this service takes only OTLP and Kafka; keep this receiver in a Collector in front

processors.memory_limiter: *memory
processors.batch: not needed; each exporter sends what is waiting, up to its max_request_size
processors.groupbytrace: not needed; spans always wait for the rest of their run, as service.runs says
processors.tail_sampling: "write `sampling`, with `probability`, `keep` and `drop` rules and `max_runs_per_second`; runs with errors are kept already"
processors.probabilistic_sampler: "write `sampling: {probability: 10%}`"
processors.filter: an exporter's `drop_spans` leaves out spans, and `sampling.drop` whole runs; filter logs and metrics in a Collector
processors.transform: "`resource` and `attributes` set, copy and delete keys, and `redaction.fields` hides or hashes them; keep other OTTL in a Collector"
processors.routing: *routing
processors.{k8sattributes,k8s_attributes,resourcedetection,resource_detection}: "keep it in a Collector in front, or set the values with `resource` and ${env:...}"
processors.{span,metricstransform,metrics_transform,cumulativetodelta,deltatocumulative,groupbyattrs,interval}: *in_front
processors.attributes.{include,exclude}: actions apply to every item; keep conditional edits in a Collector
processors.*.*.from_context: "`auth.tenants` sets collector.tenant, and an exporter's `tenant_header` passes it on"
processors.*.*.converted_type: there is no convert
processors.redaction.{allowed_keys,ignored_keys}: tag these keys `retain` under `fields`
processors.redaction.allow_all_keys: "write `unknown: retain`"
processors.redaction.blocked_key_patterns: tag these keys `redact` under `fields`, which takes globs
processors.redaction.blocked_values: cards, emails and the like are found already; your own go under `recognizers`
processors.redaction.hash_function: tag the keys `hash` under `fields`
processors.redaction.summary: not needed; collector_redactions_total counts what was hidden

receivers.kafka.{message_marking,autocommit}: not needed; an offset is committed once its message is in the store
receivers.kafka.group_rebalance_strategy: not needed; it is always range, which brings a run's spans and logs together
'*.kafka.{protocol_version,metadata,resolve_canonical_bootstrap_servers_only}': not needed
'*.kafka.{topic,encoding}': "write it for each signal, as in `traces: {topic: spans}`"
'*.kafka.*.topics': each signal has one topic
exporters.kafka.{partition_traces_by_id,partition_logs_by_trace_id,partition_metrics_by_resource_attributes}: not needed; it is always so
exporters.kafka.producer.required_acks: not needed; every replica that is in sync must have a message
'*.*.{tls,protocols.grpc.tls,protocols.http.tls}.reload_interval': not needed; a certificate is read again when it changes
'*.*.{tls,protocols.grpc.tls,protocols.http.tls}.{min_version,max_version,cipher_suites}': it cannot be set; TLS 1.2 is the oldest that is used
receivers.otlp.protocols.http.{traces,logs,metrics}_url_path: the paths are fixed; a proxy in front can map others to them
exporters.file.rotation: write max_size and max_files
exporters.file.format: the file is always JSON Lines
exporters.nop: remove it; what no exporter takes is counted and discarded
exporters.*.sending_queue: not needed; each exporter has a queue on disk, with `outbox_size` and `on_full`
exporters.*.retry_on_failure: not needed; data is retried until the backend takes it
exporters.*.auth: put credentials under `headers`; `tenant_header` passes the tenant on
exporters.*.tls.insecure_skip_verify: certificates are always checked; name the authority in ca_file
exporters.*.{keepalive,balancer_name,read_buffer_size,write_buffer_size,wait_for_ready,max_idle_conns}: not needed
exporters.{debug,logging}: write `file`, whose path can be /dev/stdout, or use `collector-svc tail`
exporters.{loadbalancing,load_balancing}: keep it in a Collector in front, to bring each trace to one instance
exporters.{prometheus,prometheusremotewrite,prometheus_remote_write,clickhouse,datadog,elasticsearch,zipkin,awsxray,googlecloud}: send to a Collector with otlp_grpc, and keep this exporter there
