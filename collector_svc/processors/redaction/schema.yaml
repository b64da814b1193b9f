# The built-in field schema: keys and globs, listed under their tag. tags.py says what each tag does.
# A key that is not here is untagged. Raise the version with every change; it goes out on each resource.
# Under `checked`, name keys exactly: a glob there would let tomorrow's keys out unseen.
version: "1"

fields:
  checked:
    # Places that are not attributes
    - [scope:name, scope:version, schema:url, entity:type, log:severity_text]
    # Ours, and what applications write for us
    - [collector.schema.version, collector.sampling.rule, collector.sampling.decision, collector.truncated,
       collector.cost.source, collector.cost.price_version, collector.cost.unpriced, collector.cost.skipped,
       collector.error.category, collector.error.reason, collector.run.error_category,
       collector.run.error_reason, collector.output.outcome, collector.run.violations]
    - [kind, model, tool, policy_decision, policy_rule, schema_valid, guardrail_triggered, eval_score,
       input_tokens, output_tokens, cost_units, token_budget, cost_budget, prompt.version, prompt.sha, decision.id]
    # GenAI
    - [gen_ai.operation.name, gen_ai.provider.name, gen_ai.system, gen_ai.request.model, gen_ai.response.model,
       gen_ai.output.type, gen_ai.response.finish_reasons, gen_ai.response.finish_reason, gen_ai.response.status,
       gen_ai.request.encoding_formats, gen_ai.request.reasoning_effort, gen_ai.request.reasoning.level,
       gen_ai.request.reasoning_summary, gen_ai.response.reasoning_effort, gen_ai.request.service_tier,
       gen_ai.response.service_tier, gen_ai.agent.name, gen_ai.agent.id, gen_ai.agent.version,
       gen_ai.workflow.name, gen_ai.tool.name, gen_ai.tool.type, gen_ai.tool.status, gen_ai.data_source.id,
       gen_ai.prompt.name, gen_ai.prompt.version, gen_ai.evaluation.name, gen_ai.evaluation.score.label,
       gen_ai.token.type, gen_ai.sdk.version, gen_ai.endpoint, gen_ai.environment, gen_ai.application_name,
       gen_ai.openai.request.service_tier, gen_ai.openai.request.response_format,
       gen_ai.openai.response.service_tier, gen_ai.openai.response.system_fingerprint,
       gen_ai.openai.system_fingerprint, openai.api.type, openai.request.service_tier,
       openai.response.service_tier, openai.response.system_fingerprint, anthropic.message.stop_reason,
       anthropic.response.service_tier, anthropic.thinking.type, aws.bedrock.guardrail.id,
       aws.bedrock.knowledge_base.id, azure.resource_provider.namespace, event.name, finish_reason]
    - [gen_ai.prompt.*.role, gen_ai.prompt.*.tool_calls.*.name, gen_ai.completion.*.role,
       gen_ai.completion.*.finish_reason, gen_ai.completion.*.function_call.name,
       gen_ai.completion.*.tool_calls.*.name, gen_ai.tool.*.name]
    # MCP and RPC
    - [mcp.method.name, mcp.protocol.version, jsonrpc.protocol.version, jsonrpc.request.id, rpc.system,
       rpc.system.name, rpc.service, rpc.method, rpc.response.status_code, rpc.grpc.status_code,
       rpc.jsonrpc.version, rpc.jsonrpc.request_id, rpc.message.type, graphql.operation.name,
       graphql.operation.type]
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
       messaging.destination.partition.id, messaging.destination.subscription.name,
       messaging.consumer.group.name, messaging.client.id]
    # Errors and code
    - [error.type, error.code, exception.type, exception.escaped, otel.status_code, otel.scope.name,
       otel.scope.version, otel.library.name, otel.library.version, code.function, code.function.name,
       code.namespace, thread.name, feature_flag.key, feature_flag.provider.name, feature_flag.result.variant,
       feature_flag.result.reason]
    # Service, process, host, container, k8s, cloud
    - [service.name, service.namespace, service.version, service.instance.id, deployment.environment,
       deployment.environment.name, deployment.id, deployment.name, telemetry.sdk.name, telemetry.sdk.language,
       telemetry.sdk.version, telemetry.distro.name, telemetry.distro.version, telemetry.auto.version,
       process.executable.name, process.runtime.name, process.runtime.version, process.runtime.description,
       host.name, host.id, host.type, host.arch, host.image.id, host.image.name, host.image.version, os.type,
       os.name, os.version, os.description, container.name, container.id, container.runtime,
       container.runtime.name, container.image.name, container.image.id, container.image.tag,
       container.image.tags, k8s.cluster.name, k8s.cluster.uid, k8s.node.name, k8s.node.uid, k8s.namespace.name,
       k8s.pod.name, k8s.pod.uid, k8s.pod.start_time, k8s.container.name, k8s.deployment.name,
       k8s.deployment.uid, k8s.replicaset.name, k8s.replicaset.uid, k8s.statefulset.name, k8s.statefulset.uid,
       k8s.daemonset.name, k8s.daemonset.uid, k8s.job.name, k8s.job.uid, k8s.cronjob.name, k8s.cronjob.uid,
       cloud.provider, cloud.platform, cloud.region, cloud.availability_zone, cloud.account.id,
       cloud.resource_id, faas.name, faas.version, faas.instance, faas.trigger, aws.region,
       vcs.ref.head.revision]
    # OpenInference
    - [openinference.span.kind, openinference.project.name, llm.model_name, llm.request.model_name,
       llm.response.model_name, llm.provider, llm.system, llm.finish_reason, llm.prompt_template.version,
       embedding.model_name, reranker.model_name, input.mime_type, output.mime_type, tool.name, agent.name,
       graph.node.id, graph.node.name, graph.node.parent_id, prompt.id, prompt.vendor,
       llm.*_messages.*.message.role, llm.*_messages.*.message_content.type,
       llm.*_messages.*.tool_call.function.name, llm.*_messages.*.message.function_call_name]
    # OpenLLMetry
    - [traceloop.span.kind, traceloop.workflow.name,
       traceloop.entity.version, traceloop.prompt.key, traceloop.prompt.version, traceloop.prompt.version_name,
       traceloop.prompt.version_hash, llm.request.type, llm.response.finish_reason, llm.response.stop_reason,
       llm.request.functions.*.name]
    # Vercel AI
    - [ai.model.id, ai.model.provider, ai.operationId, ai.response.model, ai.response.finishReason,
       ai.response.timestamp, ai.telemetry.functionId, ai.toolCall.name, ai.schema.name, ai.settings.mode,
       ai.settings.output, ai.request.headers.user-agent]
    # LiteLLM
    - [litellm.call_type, litellm.provider.model, litellm.provider.error.code,
       litellm.provider.error.llm_provider, litellm.usage.provider_status, error.llm_provider]
    # Langfuse and LangSmith
    - [langfuse.observation.type, langfuse.observation.level, langfuse.observation.model.name,
       langfuse.observation.completion_start_time, langfuse.observation.prompt.name,
       langfuse.observation.prompt.version, langfuse.environment, langfuse.release, langfuse.version,
       langsmith.span.kind]
    # Spring AI and MLflow
    - [spring.ai.kind, spring.ai.advisor.name, spring.ai.tool.definition.name, mlflow.spanType,
       mlflow.spanFunctionName]
    # pydantic-ai, OpenLIT, Strands, OpenAI Agents
    - [agent_name, model_name, input_type, pydantic_ai.active_capabilities, logfire.span_type,
       openlit.agent.version_hash, gen_ai.event.start_time, gen_ai.event.end_time, gen_ai.agent.tools,
       tool.status, gen_ai.handoff.from_agent, gen_ai.handoff.to_agent, gen_ai.guardrail.name]

  id:
    - [gen_ai.response.id, gen_ai.tool.call.id, gen_ai.agent.call.id, gen_ai.prompt.*.tool_call_id,
       gen_ai.prompt.*.tool_calls.*.id, gen_ai.completion.*.tool_calls.*.id, llm.*_messages.*.tool_call.id,
       llm.*_messages.*.message.tool_call_id, tool.id, tool_call.id, ai.response.id, ai.toolCall.id,
       litellm.call_id, gcp.vertex.agent.invocation_id, gcp.vertex.agent.event_id, event_loop.cycle_id,
       event_loop.parent_cycle_id, faas.invocation_id, aws.request_id, messaging.message.id,
       collector.tool.args_hash]

  name: [prompt.template, user_feedback]

  host:
    - [server.address, http.host, http.server_name, net.host.name, net.peer.name, network.local.address,
       net.sock.host.addr, url.domain, k8s.pod.ip, host.ip]

  number:
    - [collector.*, gen_ai.usage.*, gen_ai.aggregated_usage.*, gen_ai.cost.*, gen_ai.client.*, gen_ai.server.*,
       gen_ai.latency.*, gen_ai.request.*, gen_ai.response.time_to_first_chunk, gen_ai.is_streaming,
       gen_ai.embeddings.dimension.count, gen_ai.evaluation.score.value, gen_ai.execute_tool.duration,
       gen_ai.guardrail.triggered, anthropic.usage.*, anthropic.thinking.budget_tokens, llm.token_count.*,
       llm.cost.*, llm.usage.*, llm.is_streaming, ai.usage.*, ai.settings.*, ai.response.ms*,
       ai.response.avg*, litellm.cost.*, litellm.request.*, litellm.usage.*, litellm.cache_hit,
       langfuse.internal.*, pydantic_ai.cache.*, pydantic_ai.new_message_index, operation.cost, inputs_count,
       logfire.level_num, retrieval.documents.*.document.score, reranker.top_k, server.port,
       client.port, net.*.port, network.*.port, http.status_code, http.response.status_code,
       http.request.resend_count, http.*.size, http.*_content_length, db.response.returned_rows,
       db.operation.batch.size, messaging.batch.message_count, messaging.message.*.size, messaging.kafka.offset,
       process.pid, process.parent_pid, thread.id, code.lineno, code.line.number, code.column.number,
       k8s.container.restart_count, faas.coldstart]

  hash:
    - [actor, user.id, user.name, user.full_name, user.email, user.hash, user_id, enduser.id, enduser.pseudo.id,
       session.id, session.previous_id, session_id, gen_ai.conversation.id, mcp.session.id, gen_ai.user,
       gen_ai.user.id, gen_ai.request.user, llm.user, langfuse.user.id, langfuse.session.id,
       langsmith.trace.session_id, gcp.vertex.agent.session_id, gcp.vertex.agent.user_id, client.address,
       source.address, network.peer.address, net.peer.ip, net.sock.peer.addr, http.client_ip, device.id,
       http.request.header.x?forwarded?for, http.request.header.x?real?ip,
       spring.ai.chat.client.conversation.id, mlflow.trace.user, mlflow.trace.session]

  account:
    - [host.mac, process.owner, process.user.name, db.user, messaging.message.conversation_id,
       messaging.kafka.message.key]

  redact:
    # Credentials, and headers that carry them
    - [http.request.header.authorization, http.request.header.proxy*authorization, http.request.header.cookie,
       http.response.header.set*cookie, db.connection_string, llm.headers, public_key, process.command_line,
       process.command_args, process.environment_variable.*, container.command_line, container.command_args]
    # Numbers and media that no detector can read: an embedding gives its text away
    - [embedding.embeddings.*.embedding.vector, ai.embedding, ai.embeddings, embeddings, llm.*.data,
       llm.*_messages.*.image.url, llm.*_messages.*.audio.url, llm.*_messages.*.message_content.signature,
       geo.location.*, db.query.parameter.*, db.operation.parameter.*, db.statement.parameters]

  messages:
    - [log:body, gen_ai.input.messages, gen_ai.output.messages, gen_ai.system_instructions, gen_ai.prompt,
       gen_ai.completion, gen_ai.content.prompt, gen_ai.content.completion, gen_ai.event.content, input.value,
       output.value, ai.prompt, ai.prompt.messages, langfuse.observation.input, langfuse.observation.output,
       langfuse.trace.input, langfuse.trace.output, traceloop.entity.input, traceloop.entity.output,
       pydantic_ai.all_messages, all_messages_events, events, llm.*.messages, llm.*.choices,
       gcp.vertex.agent.llm_request, gcp.vertex.agent.llm_response, content, message, request_data,
       response_data, mlflow.spanInputs, mlflow.spanOutputs]

  tools:
    - [gen_ai.tool.definitions, ai.prompt.tools, ai.response.toolCalls, llm.tools.*.tool.json_schema,
       llm.*.tools, tool_calls]

  content:
    - [gen_ai.tool.call.arguments, gen_ai.tool.call.result, gen_ai.tool.args,
       gen_ai.tool.description, gen_ai.tool.json_schema, gen_ai.tool.*.description, gen_ai.tool.*.parameters,
       gen_ai.agent.description, gen_ai.retrieval.query.text, gen_ai.retrieval.documents,
       gen_ai.prompt.variables, gen_ai.prompt.variable.*, gen_ai.prompt.*, gen_ai.completion.*,
       gen_ai.evaluation.explanation, gen_ai.request.stop_sequences, gen_ai.request.structured_output_schema,
       gen_ai.user.message, gen_ai.choice]
    - [llm.input_messages.*, llm.output_messages.*, llm.prompts, llm.prompts.*, llm.choices.*,
       llm.function_call, llm.prompt_template.template, llm.prompt_template.variables,
       llm.request.functions.*, embedding.embeddings.*, retrieval.documents.*, reranker.query,
       reranker.*_documents.*, tool.description, tool.parameters, tool.json_schema, tool.arguments,
       tool.result, tool_call.function.arguments, traceloop.prompt.template,
       traceloop.prompt.template_variables.*]
    - [ai.response.text, ai.response.reasoning, ai.response.object, ai.toolCall.args, ai.toolCall.input,
       ai.toolCall.result, ai.toolCall.output, ai.value, ai.values, ai.schema, ai.schema.description,
       final_result, inputs, tool_arguments, tool_response, pydantic_ai.instructions, logfire.msg,
       system_prompt, gcp.vertex.agent.tool_call_args, gcp.vertex.agent.tool_response, gcp.vertex.agent.data,
       spring.ai.tool.call.arguments, spring.ai.tool.call.result, graphql.document]

  error_text:
    - [span:status_message, exception.message, error.message, otel.status_description,
       rpc.jsonrpc.error_message, langfuse.observation.status_message]

  stack:
    - [exception.stacktrace, error.stack, error.stack_trace, code.stacktrace,
       litellm.provider.error.stack_trace]

  title:
    - [span:name, event:name, log:event_name, langfuse.trace.name, langsmith.trace.name, traceloop.entity.name,
       traceloop.entity.path, operation.name, resource.name]

  text:
    - [span:trace_state, langfuse.trace.tags, tag.tags, code.filepath, code.file.path, process.command, process.executable.path,
       logfire.msg_template, belief.scope, fallback.retained, rejected.path]

  url:
    - [url.full, url.original, url.path, http.url, http.target, mcp.resource.uri, gen_ai.openai.api_base,
       prompt.url]

  query: [url.query, url.fragment]

  sql: [db.statement, db.query.text]

  bag:
    - [metadata, hidden_params, llm.invocation_parameters, embedding.invocation_parameters,
       langfuse.observation.model.parameters, langfuse.observation.usage_details,
       langfuse.observation.cost_details, langfuse.observation.metadata, langfuse.trace.metadata,
       model_request_parameters, ai.prompt.toolChoice, ai.response.providerMetadata, logfire.json_schema,
       pydantic_ai.capabilities, pydantic_ai.toolsets]

# A user who happens to share a name with one of these does not get it masked.
never_personal:
  - [service.name, service.namespace, k8s.namespace.name, deployment.environment.name, gen_ai.operation.name,
     gen_ai.provider.name, collector.sampling.rule]

# Bags that a library flattens into attributes: what follows the prefix is looked up in `bag_keys`.
bag_prefixes:
  - [metadata.*, langfuse.observation.metadata.*, langfuse.trace.metadata.*, langsmith.metadata.*,
     traceloop.association.properties.*, ai.telemetry.metadata.*, llm.openai.*, llm.anthropic.*, llm.azure.*,
     llm.bedrock.*, llm.gemini.*, llm.vertex_ai.*]

bag_keys:
  checked:
    - [model, model_name, model_id, provider, service_tier, tool_choice, reasoning_effort, effort,
       encoding_format, response_mime_type, output_mode, truncation, finish_reason, stop_reason, object,
       system_fingerprint, ls_provider, ls_model_name, ls_model_type, ls_integration, lc_agent_name,
       langgraph_node, langgraph_path, langgraph_triggers, prompt_version, prompt.version, team_alias, team_id,
       user_api_key_team_alias, user_api_key_team_id, user_api_key_org_alias, user_api_key_org_id,
       user_api_key_project_alias, user_api_key_project_id, user_api_key_request_route, user_agent,
       applied_guardrails]
  id: [checkpoint_ns, langgraph_checkpoint_ns, tool_call_id, lc_tool_call_id, litellm_call_id]
  number:
    - [temperature, top_p, top_k, max_tokens, ls_max_tokens, ls_temperature, stream, created, seed,
       parallel_tool_calls, langgraph_step, is_langchain_root]
  hash:
    - [user, user_id, userId, actor, session_id, sessionId, thread_id, conversation_id, safety_identifier,
       langfuse_user_id, langfuse_session_id, requester_ip_address, user_api_key_user_id,
       user_api_key_user_email, user_api_key_end_user_id, user_api_key_alias,
       user_api_key_hash, user_api_key_customer_member_id]
  redact: [headers, extra_headers, default_headers, additional_headers, requester_custom_headers]
  messages: [messages, contents]
  tools: [tools, functions, function_tools]
  content: [input, prompt, system, instructions, system_instruction, content, stop, stop_sequences]
  bag: [usage, usage_object, stream_options, lc_versions, extra_body]
  url: [api_base, base_url]
