# The tags of keys that belong to no one library; each library's own are in its file under dialects/libraries.
# genai/tags.py says what each tag does, and a key with no tag is untagged.
# Raise the version whenever a tag changes, here or there: it goes out on each resource.
# Under `checked`, name keys exactly, since a glob would also let out keys that nobody has looked at.
version: "4"

fields:
  retain: [collector.tenant]  # only the config can name one
  checked:
    # Places that are not attributes
    - [scope:version, schema:url, entity:type, log:severity_text, metric:standard_label]
    # Ours
    - [collector.schema.version, collector.sampling.decision, collector.score.found_by, collector.truncated,
       collector.cost.source, collector.cost.price_version, collector.cost.unpriced, collector.cost.estimated,
       collector.cost.skipped, collector.error.category, collector.error.reason, collector.run.error_category, collector.run.error_reason, collector.output.outcome]
    # RPC
    - [jsonrpc.protocol.version, jsonrpc.request.id, rpc.system, rpc.system.name, rpc.service, rpc.method,
       rpc.status_code, rpc.response.status_code, rpc.grpc.status_code, rpc.jsonrpc.version, rpc.jsonrpc.request_id, rpc.message.type,
       graphql.operation.type]
    # What backends build their traces by
    - [weave.span.kind, langfuse.prompt.version]
    # HTTP and network
    - [http.request.method, http.request.method_original, http.method, http.scheme, http.flavor, http.status_text,
       url.scheme, network.protocol.name, network.protocol.version, network.transport, network.type, net.transport,
       net.protocol.name, net.protocol.version, user_agent.version, asgi.event.type, tls.protocol.version, tls.cipher]
    # Databases and messaging
    - [db.system, db.system.name, db.name, db.namespace, db.operation, db.operation.name, db.response.status_code,
       db.stored_procedure.name, messaging.system, messaging.operation, messaging.operation.name,
       messaging.operation.type, messaging.destination.partition.id, messaging.consumer.group.name,
       messaging.client.id,
       messaging.kafka.consumer.group]
    # Errors and code
    - [error.code, exception.escaped, otel.status_code, otel.scope.name, otel.scope.version, otel.library.name,
       otel.library.version, code.function, code.function.name, code.namespace, feature_flag.provider.name,
       feature_flag.result.reason]
    # Labels of runtime, system and client metrics
    - [cpu.mode, system.cpu.state, system.memory.state, system.paging.state, system.paging.type, system.paging.direction,
       system.paging.fault.type, system.device, system.filesystem.state, system.filesystem.type, system.filesystem.mode,
       system.network.state, system.process.status, disk.io.direction, network.io.direction, network.interface.name,
       network.connection.state, process.state, process.cpu.state, process.context_switch.type,
       process.context_switch_type, process.paging.fault_type, jvm.memory.type, jvm.thread.state, jvm.buffer.pool.name,
       go.memory.type, nodejs.eventloop.state, v8js.gc.type, v8js.heap.space.name, dotnet.gc.heap.generation,
       gc.heap.generation, http.connection.state, db.client.connection.state, aspnetcore.routing.match_status,
       otel.component.type, otel.component.name, otel.span.parent.origin, otel.span.sampling_result, prometheus.type,
       gen_ai.token.type]
    # Service, process, host, container, k8s, cloud
    - [service.version, service.instance.id, deployment.id, telemetry.sdk.name, telemetry.sdk.language,
       telemetry.sdk.version, telemetry.distro.name, telemetry.distro.version, telemetry.auto.version,
       process.executable.name, process.runtime.version, host.id, host.type, host.arch, host.image.id,
       host.image.name, host.image.version, os.type, os.version, container.name, container.id, container.runtime,
       container.runtime.name, container.image.name, container.image.id, container.image.tag, container.image.tags,
       k8s.cluster.name, k8s.cluster.uid, k8s.node.name, k8s.node.uid, k8s.namespace.name, k8s.pod.name, k8s.pod.uid,
       k8s.pod.start_time, k8s.container.name, k8s.deployment.name, k8s.deployment.uid, k8s.replicaset.name,
       k8s.replicaset.uid, k8s.statefulset.name, k8s.statefulset.uid, k8s.daemonset.name, k8s.daemonset.uid,
       k8s.job.name, k8s.job.uid, k8s.cronjob.name, k8s.cronjob.uid, cloud.provider, cloud.platform, cloud.region,
       cloud.availability_zone, cloud.account.id, cloud.resource_id, faas.name, faas.version, faas.instance,
       faas.trigger, aws.region, vcs.ref.head.revision]
  setting:
    - [ml_app]
    - [jvm.memory.pool.name, jvm.gc.name, jvm.gc.action, jvm.gc.cause, system.filesystem.mountpoint]
    - [code.filepath, code.file.path, process.command, process.executable.path, otelServiceName]
    - [scope:name, service.name, service.namespace, deployment.environment, deployment.environment.name,
       deployment.name, collector.sampling.rule, collector.run.violations, user_agent.original, user_agent.name,
       http.user_agent, http.request.header.content-type, http.response.header.content-type,
       http.request.header.content_type, http.response.header.content_type, process.runtime.name,
       process.runtime.description, os.name, os.description, thread.name, peer.service, service.peer.name]
  name:
    - [span:name, event:name, log:event_name, metric:name, metric:unit]
    - [wandb.display_name, langfuse.prompt.name]
    - [event.name, error.type, exception.type, db.collection.name, db.sql.table, db.mongodb.collection,
       db.query.summary, graphql.operation.name, feature_flag.key, feature_flag.result.variant]
  label: [ai.telemetry.metadata.tags]
  route:
    - [http.route, url.template, messaging.destination.template]
  topic:
    - [messaging.destination, messaging.destination.name, messaging.destination.subscription.name]
  id: [faas.invocation_id, aws.request_id, messaging.message.id, collector.tool.args_hash,
       otelTraceID, otelSpanID]
  host:
    - [host.name, server.address, http.host, http.server_name, net.host.name, net.peer.name, network.local.address,
       net.sock.host.addr, url.domain, k8s.pod.ip, host.ip]
  number:
    - [dd_llmobs_enabled]
    - [collector.*, server.port, client.port, net.*.port, network.*.port, http.status_code, http.response.status_code,
       http.request.resend_count, http.*.size, http.*_content_length, db.response.returned_rows,
       db.operation.batch.size, messaging.batch.message_count, messaging.message.*.size, messaging.kafka.offset,
       process.pid, process.parent_pid, thread.id, code.lineno, code.line.number, code.column.number,
       k8s.container.restart_count, faas.coldstart, cpu.logical_number, system.cpu.logical_number, cpython.gc.generation,
       jvm.thread.daemon, otel.metric.overflow, otelTraceSampled]
  hash:
    - [wandb.thread_id]
    - [user.id, user.name, user.full_name, user.email, user.hash, enduser.id, enduser.pseudo.id, session.id,
       session.previous_id, client.address, source.address, network.peer.address, net.peer.ip, net.sock.peer.addr,
       http.client_ip, device.id, "http.request.header.x?forwarded?for", "http.request.header.x?real?ip"]
  account:
    - [host.mac, process.owner, process.user.name, db.user, messaging.message.conversation_id,
       messaging.kafka.message.key]
  redact:
    # Credentials, and headers that carry them
    - [http.request.header.authorization, http.request.header.proxy*authorization, http.request.header.cookie,
       http.response.header.set*cookie, db.connection_string, process.command_line, process.command_args,
       process.environment_variable.*, container.command_line, container.command_args]
    # Values that no detector can read
    - [geo.location.*, db.query.parameter.*, db.operation.parameter.*, db.statement.parameters]
  outline: [metric:description]
  log_text: [log:body]
  content: [graphql.document]
  error_text:
    - [span:status_message, exception.message, error.message, otel.status_description, rpc.jsonrpc.error_message]
  stack: [exception.stacktrace, error.stack, error.stack_trace, code.stacktrace]
  state: [span:trace_state]
  url: [url.full, url.original, url.path, http.url, http.target]
  query: [url.query, url.fragment]
  sql: [db.statement, db.query.text]

# A user who happens to share a name with one of these does not get it masked.
never_personal:
  - [service.name, service.namespace, k8s.namespace.name, deployment.environment.name, gen_ai.operation.name,
     gen_ai.provider.name, collector.sampling.rule]
  # Software names these itself, as in `G1 Eden Space`.
  - [jvm.memory.pool.name, jvm.gc.name, process.runtime.name, process.runtime.description, os.name,
     os.description, scope:name]

# Keys too general to have a tag everywhere. As labels of these metrics they follow `metric:standard_label`.
metric_labels:
  - metrics: [system.cpu.*, system.memory.*, system.swap.*, system.paging.*, system.disk.*, system.filesystem.*,
              system.network.*, system.processes.*, process.cpu.*, process.memory.*, process.disk.*, process.network.*,
              process.paging.*, process.context_switches, process.runtime.*, cpython.gc.*]
    keys: [state, cpu, device, direction, protocol, family, type, mode, count, generation]
  - metrics: [db.client.connections.*]
    keys: [state]
  - metrics: [claude_code.*]
    keys: [type, model, canonical_model, query_source, start_type]
  - metrics: [codex.*]
    keys: [model, token_type, tool, status, success, outcome]

# Members that providers' requests have, in any value that is tagged `bag`.
bag_keys:
  checked:
    - [model, model_name, model_id, provider, service_tier, tool_choice, reasoning_effort, effort, encoding_format,
       response_mime_type, output_mode, truncation, finish_reason, stop_reason, object, system_fingerprint,
       prompt_version, prompt.version]
  setting: [user_agent]
  id: [tool_call_id]
  number:
    - [usage, temperature, top_p, top_k, max_tokens, stream, created, seed, parallel_tool_calls, presence_penalty,
       frequency_penalty, repetition_penalty, logprobs, top_logprobs, store, include_usage, strict]
  hash:
    - [user, user_id, userId, actor, session_id, sessionId, thread_id, conversation_id, safety_identifier]
  redact: [headers, extra_headers, default_headers, additional_headers]
  messages: [messages, contents]
  tools: [tools, functions, function_tools, response_format]
  content: [input, prompt, system, instructions, system_instruction, content, stop, stop_sequences]
  bag: [stream_options, extra_body]
  url: [api_base, base_url]

# Members of a JSON value. Langfuse links a call to its prompt by these.
members:
  ai.telemetry.metadata.langfusePrompt#name: name
  ai.telemetry.metadata.langfusePrompt#version: number
  ai.telemetry.metadata.langfusePrompt#isFallback: number
