# The Collector, doing as much of our job as it can. The benchmark fills in the variables.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:${env:PORT}", max_recv_msg_size_mib: 64}

processors:
  tail_sampling:
    decision_wait: ${env:DECISION_WAIT}
    num_traces: 200000
    sample_on_first_match: true
    policies:
      - {name: share, type: probabilistic, probabilistic: {sampling_percentage: "${env:PERCENTAGE}"}}
      - {name: errors, type: status_code, status_code: {status_codes: [ERROR]}}
  redaction:
    allow_all_keys: true
    summary: silent
    # Structural keys are not scanned at all. We do run a pattern check on most of them.
    ignored_keys: [gen_ai.operation.name, gen_ai.provider.name, gen_ai.request.model, gen_ai.response.model,
      gen_ai.response.id, gen_ai.response.finish_reasons, gen_ai.request.temperature, gen_ai.request.max_tokens,
      gen_ai.usage.input_tokens, gen_ai.usage.output_tokens, gen_ai.usage.cache_read.input_tokens,
      gen_ai.response.time_to_first_chunk, gen_ai.agent.name, gen_ai.agent.id, gen_ai.agent.version,
      gen_ai.workflow.name, gen_ai.tool.name, gen_ai.tool.type, gen_ai.tool.call.id, prompt.version, prompt.sha,
      prompt.template, server.address, server.port, code.function.name, code.line.number, code.namespace,
      thread.name, thread.id, network.transport, rpc.system, service.name, service.version, host.name,
      deployment.environment.name, http.request.method, http.route, http.response.status_code, url.scheme,
      network.protocol.version, db.system.name, db.namespace]
    blocked_key_patterns: ['^(user\.id|session\.id|app\.feature|client\.address)$']
    url_sanitizer: {enabled: true, attributes: [url.path, url.full]}
    db_sanitizer: {sql: {enabled: true, attributes: [db.query.text]}}
    hash_function: hmac-sha256
    hmac_key: a key for benchmarks, long enough for it
    # The same seven entities as ours, each in its simplest form and with no checksum.
    blocked_values:
      - '[\w.%+-]+@[\w-]+(?:\.[\w-]+)+'
      - '\+\d{1,3}[ .-]?\(?\d{2,4}\)?[ .-]?\d{3,4}[ .-]?\d{3,4}'
      - '\b\d{4}[ -]?\d{4}[ -]?\d{4}[ -]?\d{1,7}\b'
      - '\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?\b'
      - '\b\d{3}-\d{2}-\d{4}\b'
      - '\b(?:\d{1,3}\.){3}\d{1,3}\b'
      - 'sk-[\w-]{20,}'
  batch: {send_batch_size: 2000, send_batch_max_size: 2000, timeout: 200ms}

exporters:
  otlp_http:
    endpoint: ${env:BACKEND}
    compression: none
    sending_queue: {storage: file_storage, block_on_overflow: true}

extensions:
  file_storage: {directory: "${env:STATE}", fsync: true}

service:
  extensions: [file_storage]
  telemetry:
    metrics: {level: none}
    logs: {level: warn}
  pipelines:
    traces: {receivers: [otlp], processors: [tail_sampling, redaction, batch], exporters: [otlp_http]}
    logs: {receivers: [otlp], processors: [redaction, batch], exporters: [otlp_http]}
    metrics: {receivers: [otlp], processors: [redaction, batch], exporters: [otlp_http]}
