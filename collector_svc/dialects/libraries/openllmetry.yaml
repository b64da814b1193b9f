name: openllmetry
title: OpenLLMetry
checked: Recordings of 0.47.5 and 0.62.4
rank: 25
fields:
  session: traceloop.association.properties.session_id
  server_address: gen_ai.openai.api_base
  kind: {key: [llm.request.type, traceloop.span.kind], rank: 42}
  provider: {key: llm.vendor, rank: 43}
  request_model: llm.request.model
  response_model: llm.response.model
  finish_reason: [llm.response.finish_reason, llm.response.stop_reason]
  streaming: llm.is_streaming
  input_tokens: llm.usage.prompt_tokens
  output_tokens: llm.usage.completion_tokens
  cache_read_tokens: llm.usage.cache_read_input_tokens
  cache_write_tokens: llm.usage.cache_creation_input_tokens
  reasoning_tokens: {key: llm.usage.reasoning_tokens, rank: 15}
  total_tokens: llm.usage.total_tokens
  entity: traceloop.entity.name
  tool_definitions: {key: llm.request.functions, flattened: true, rank: 80}
  actor: [llm.user, traceloop.association.properties.user_id]
  prompt_version: {key: traceloop.prompt.version, rank: 55}
  prompt_template: {key: traceloop.prompt.key, rank: 55}
  request: traceloop.entity.input
  input: traceloop.entity.input
  output_schema: llm.request.structured_output_schema
usage:
  only_for: {scope: opentelemetry.instrumentation.bedrock}
  input_includes_cache: false
first_chunk_events: llm.content.completion.chunk
bag_prefixes: traceloop.association.properties.
tags:
  gen_ai.openai.api_base: url
  llm.headers: redact
  llm.is_streaming: number
  llm.request.functions.*: content
  llm.request.functions.*.name: name
  llm.request.type: checked
  llm.response.finish_reason: checked
  llm.response.stop_reason: checked
  llm.usage.*: number
  llm.user: hash
  traceloop.entity.input: messages
  traceloop.entity.name: name
  traceloop.entity.output: messages
  traceloop.entity.path: name
  traceloop.entity.version: checked
  traceloop.prompt.key: name
  traceloop.prompt.template: content
  traceloop.prompt.template_variables.*: content
  traceloop.prompt.version: checked
  traceloop.prompt.version_hash: checked
  traceloop.prompt.version_name: checked
  traceloop.span.kind: checked
  traceloop.workflow.name: name
