# The tags of keys that belong to no one library; each library's own are in its file under dialects/libraries.
# genai/tags.py says what each tag does, and a key with no tag is untagged.
# Raise the version whenever a tag changes, here or there: it goes out on each resource.
# Under `checked`, name keys exactly, since a glob would also let out keys that nobody has looked at.
version: "1"

fields:
  checked:
    # Places that are not attributes
    - [scope:name, scope:version, schema:url, entity:type, log:severity_text]
    # Ours
    - [collector.schema.version, collector.sampling.rule, collector.sampling.decision, collector.truncated,
       collector.cost.source, collector.cost.price_version, collector.cost.unpriced, collector.cost.skipped,
       collector.error.category, collector.error.reason, collector.run.error_category, collector.run.error_reason,
       collector.output.outcome, collector.run.violations]
    # RPC
    - [jsonrpc.protocol.version, jsonrpc.request.id, rpc.system, rpc.system.name, rpc.service, rpc.method,
       rpc.response.status_code, rpc.grpc.status_code, rpc.jsonrpc.version, rpc.jsonrpc.request_id,
       rpc.message.type, graphql.operation.name, graphql.operation.type]
    # HTTP and network
    - [http.request.method, http.request.method_original, http.method, http.route, http.scheme, http.flavor,
       http.status_text, http.request.header.content-type, http.response.header.content-type,
       http.request.header.content_type, http.response.header.content_type, url.scheme, url.template,
       network.protocol.name, network.protocol.version, network.transport, network.type, net.transport,
       net.protocol.name, net.protocol.version, user_agent.original, user_agent.name, user_agent.version,
       http.user_agent, asgi.event.type, peer.service, service.peer.name, tls.protocol.version, tls.cipher]
    # Databases and messaging
    - [db.system, db.system.name, db.name, db.namespace, db.operation, db.operation.name, db.collection.name,
       db.sql.table, db.mongodb.collection, db.query.summary, db.response.status_code, db.stored_procedure.name,
       messaging.system, messaging.operation, messaging.operation.name, messaging.operation.type,
       messaging.destination, messaging.destination.name, messaging.destination.template,
       messaging.destination.partition.id, messaging.destination.subscription.name, messaging.consumer.group.name,
       messaging.client.id]
    # Errors and code
    - [event.name, error.type, error.code, exception.type, exception.escaped, otel.status_code, otel.scope.name,
       otel.scope.version, otel.library.name, otel.library.version, code.function, code.function.name,
       code.namespace, thread.name, feature_flag.key, feature_flag.provider.name, feature_flag.result.variant,
       feature_flag.result.reason]
    # Service, process, host, container, k8s, cloud
    - [service.name, service.namespace, service.version, service.instance.id, deployment.environment,
       deployment.environment.name, deployment.id, deployment.name, telemetry.sdk.name, telemetry.sdk.language,
       telemetry.sdk.version, telemetry.distro.name, telemetry.distro.version, telemetry.auto.version,
       process.executable.name, process.runtime.name, process.runtime.version, process.runtime.description,
       host.name, host.id, host.type, host.arch, host.image.id, host.image.name, host.image.version, os.type,
       os.name, os.version, os.description, container.name, container.id, container.runtime, container.runtime.name,
       container.image.name, container.image.id, container.image.tag, container.image.tags, k8s.cluster.name,
       k8s.cluster.uid, k8s.node.name, k8s.node.uid, k8s.namespace.name, k8s.pod.name, k8s.pod.uid,
       k8s.pod.start_time, k8s.container.name, k8s.deployment.name, k8s.deployment.uid, k8s.replicaset.name,
       k8s.replicaset.uid, k8s.statefulset.name, k8s.statefulset.uid, k8s.daemonset.name, k8s.daemonset.uid,
       k8s.job.name, k8s.job.uid, k8s.cronjob.name, k8s.cronjob.uid, cloud.provider, cloud.platform, cloud.region,
       cloud.availability_zone, cloud.account.id, cloud.resource_id, faas.name, faas.version, faas.instance,
       faas.trigger, aws.region, vcs.ref.head.revision]
  id: [faas.invocation_id, aws.request_id, messaging.message.id, collector.tool.args_hash]
  host:
    - [server.address, http.host, http.server_name, net.host.name, net.peer.name, network.local.address,
       net.sock.host.addr, url.domain, k8s.pod.ip, host.ip]
  number:
    - [collector.*, server.port, client.port, net.*.port, network.*.port, http.status_code,
       http.response.status_code, http.request.resend_count, http.*.size, http.*_content_length,
       db.response.returned_rows, db.operation.batch.size, messaging.batch.message_count, messaging.message.*.size,
       messaging.kafka.offset, process.pid, process.parent_pid, thread.id, code.lineno, code.line.number,
       code.column.number, k8s.container.restart_count, faas.coldstart]
  hash:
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
  messages: [log:body]
  content: [graphql.document]
  error_text:
    - [span:status_message, exception.message, error.message, otel.status_description, rpc.jsonrpc.error_message]
  stack: [exception.stacktrace, error.stack, error.stack_trace, code.stacktrace]
  title: [span:name, event:name, log:event_name]
  text: [span:trace_state, code.filepath, code.file.path, process.command, process.executable.path]
  url: [url.full, url.original, url.path, http.url, http.target]
  query: [url.query, url.fragment]
  sql: [db.statement, db.query.text]

# A user who happens to share a name with one of these does not get it masked.
never_personal:
  - [service.name, service.namespace, k8s.namespace.name, deployment.environment.name, gen_ai.operation.name,
     gen_ai.provider.name, collector.sampling.rule]

# Members that providers' requests have, in any value that is tagged `bag`.
bag_keys:
  checked:
    - [model, model_name, model_id, provider, service_tier, tool_choice, reasoning_effort, effort, encoding_format,
       response_mime_type, output_mode, truncation, finish_reason, stop_reason, object, system_fingerprint,
       prompt_version, prompt.version, user_agent]
  id: [tool_call_id]
  number: [temperature, top_p, top_k, max_tokens, stream, created, seed, parallel_tool_calls]
  hash:
    - [user, user_id, userId, actor, session_id, sessionId, thread_id, conversation_id, safety_identifier]
  redact: [headers, extra_headers, default_headers, additional_headers]
  messages: [messages, contents]
  tools: [tools, functions, function_tools]
  content: [input, prompt, system, instructions, system_instruction, content, stop, stop_sequences]
  bag: [usage, stream_options, extra_body]
  url: [api_base, base_url]

# What the `schema` command says beside the outcome of each of these tags.
notes:
  pattern check: [checked, id, name, host]
  numbers only: [number]
  content: [content]
  content, shape stays: [messages, tools]
  content; masked outside LLM runs: [error_text]
  content, frames stay: [stack]
  a sentence is content: [title]
  no query values: [text, url]
  no values: [query]
  no literals: [sql]
  known keys stay: [bag]
  numbers stay: [untagged]
