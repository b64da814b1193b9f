# The OpenTelemetry conventions for GenAI, and the general ones for errors and users.
name: opentelemetry
title: OpenTelemetry GenAI
checked: Recording of 1.3b0
rank: 10
fields:
  kind: gen_ai.operation.name
  operation: gen_ai.operation.name
  provider: gen_ai.provider.name
  request_model: gen_ai.request.model
  response_model: gen_ai.response.model
  response_id: gen_ai.response.id
  finish_reason: gen_ai.response.finish_reasons
  service_tier:
    - openai.response.service_tier
    - {key: openai.request.service_tier, rank: 90}   # what was asked for may not be what was served
  server_address: server.address
  server_port: server.port
  url: [url.full, http.url]
  streaming: gen_ai.request.stream
  output_type: gen_ai.output.type
  first_chunk_seconds: gen_ai.response.time_to_first_chunk
  input_tokens: gen_ai.usage.input_tokens
  output_tokens: gen_ai.usage.output_tokens
  cache_read_tokens: gen_ai.usage.cache_read.input_tokens
  cache_write_tokens: [gen_ai.usage.cache_creation.input_tokens, gen_ai.usage.cache_write.input_tokens]
  reasoning_tokens: gen_ai.usage.reasoning.output_tokens
  input_audio_tokens: gen_ai.usage.audio.input_tokens
  output_audio_tokens: gen_ai.usage.audio.output_tokens
  tool: gen_ai.tool.name
  tool_call_id: gen_ai.tool.call.id
  tool_arguments: gen_ai.tool.call.arguments
  tool_result: gen_ai.tool.call.result
  tool_definitions: gen_ai.tool.definitions
  agent: gen_ai.agent.name
  session: [session.id, gen_ai.conversation.id]
  actor: [user.id, enduser.id, {key: [user.email, enduser.pseudo.id], rank: 90}]
  prompt_version: gen_ai.prompt.version
  prompt_template: gen_ai.prompt.name
  system_instructions: gen_ai.system_instructions
  input_messages: gen_ai.input.messages
  output_messages: {key: gen_ai.output.messages, rank: 50}
  output: gen_ai.output.messages
  error_type: [error.type, exception.type]
  error_code: [error.code, {key: [rpc.response.status_code, http.response.status_code, http.status_code], rank: 90}]
  database: [db.system.name, db.system]
  http_method: [http.request.method, http.method]
  error_message: [error.message, exception.message]
  eval_name: gen_ai.evaluation.name
  eval_score: gen_ai.evaluation.score.value
  eval_label: gen_ai.evaluation.score.label
usage:
  # The conventions define both counts as whole. A library's own file wins where it is known to differ.
  - only_for:
      has: [gen_ai.usage.cache_read.input_tokens, gen_ai.usage.cache_creation.input_tokens,
            gen_ai.usage.cache_write.input_tokens, gen_ai.usage.reasoning.output_tokens]
    input_includes_cache: true
    output_includes_reasoning: true
    rank: 99
  # Recordings show that these report the cache, and leave the count out when it is zero.
  - only_for:
      scope: [opentelemetry.instrumentation.genai.openai, opentelemetry.instrumentation.google_genai,
              opentelemetry.instrumentation.anthropic, opentelemetry.instrumentation.ag2,
              openinference.instrumentation.openai, pydantic-ai, gcp.vertex.agent]
    omits_cache: false
    rank: 99
tags:
  azure.resource_provider.namespace: checked
  gen_ai.agent.description: content
  gen_ai.agent.id: checked
  gen_ai.agent.name: name
  gen_ai.agent.version: checked
  gen_ai.client.*: number
  gen_ai.conversation.id: hash
  gen_ai.data_source.id: host
  gen_ai.embeddings.dimension.count: number
  gen_ai.evaluation.explanation: content
  gen_ai.evaluation.name: name
  gen_ai.evaluation.score.label: name
  gen_ai.evaluation.score.value: number
  gen_ai.input.messages: messages
  gen_ai.operation.name: checked
  gen_ai.output.messages: messages
  gen_ai.output.type: checked
  gen_ai.prompt.name: name
  gen_ai.prompt.variable.*: content
  gen_ai.prompt.variables: content
  gen_ai.prompt.version: checked
  gen_ai.provider.name: checked
  gen_ai.request.*: number
  gen_ai.request.encoding_formats: checked
  gen_ai.request.model: checked
  gen_ai.request.reasoning.level: checked
  gen_ai.request.stop_sequences: content
  gen_ai.response.finish_reasons: checked
  gen_ai.response.id: id
  gen_ai.response.model: checked
  gen_ai.response.status: checked
  gen_ai.response.time_to_first_chunk: number
  gen_ai.retrieval.documents: content
  gen_ai.retrieval.query.text: content
  gen_ai.server.*: number
  gen_ai.system_instructions: messages
  gen_ai.token.type: checked
  gen_ai.tool.call.arguments: content
  gen_ai.tool.call.id: id
  gen_ai.tool.call.result: content
  gen_ai.tool.definitions: tools
  gen_ai.tool.description: content
  gen_ai.tool.name: name
  gen_ai.tool.type: checked
  gen_ai.usage.*: number
  gen_ai.workflow.name: name
  openai.api.type: checked
  openai.request.service_tier: checked
  openai.response.service_tier: checked
  openai.response.system_fingerprint: checked
