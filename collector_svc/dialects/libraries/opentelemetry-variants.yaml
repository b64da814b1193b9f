# Earlier drafts of the GenAI conventions, and spellings that several libraries have added under `gen_ai.`.
name: opentelemetry-variants
rank: 15
fields:
  kind: {key: gen_ai.span.kind, rank: 65}
  provider: gen_ai.system
  finish_reason:
    - gen_ai.response.finish_reason
    - gen_ai.response.stop_reason
    - gen_ai.completion.*.finish_reason
  service_tier:
    - gen_ai.openai.response.service_tier
    - {key: gen_ai.response.service_tier, rank: 35}
    - {key: [gen_ai.openai.request.service_tier, gen_ai.request.service_tier], rank: 91}
  server_address: [gen_ai.openai.api_base, net.peer.name]
  streaming: [gen_ai.request.is_stream, gen_ai.is_streaming]
  first_chunk_seconds:
    - gen_ai.client.operation.time_to_first_chunk
    - gen_ai.latency.time_to_first_token
    - gen_ai.server.time_to_first_token
  chunk_seconds: gen_ai.client.operation.time_per_output_chunk
  input_tokens: gen_ai.usage.prompt_tokens
  output_tokens: gen_ai.usage.completion_tokens
  cache_read_tokens:
    - gen_ai.usage.cache_read_input_tokens
    - gen_ai.usage.cache_read_tokens
    - gen_ai.usage.cached_tokens
    - gen_ai.usage.cached_input_tokens
    - gen_ai.usage.cached_prompt_text_tokens
    - gen_ai.usage.input_tokens.cached
    - gen_ai.usage.input_tokens.cache_read
    - gen_ai.usage.*.cached_tokens
  cache_write_tokens:
    - gen_ai.usage.cache_creation_input_tokens
    - gen_ai.usage.cache_write_input_tokens
    - gen_ai.usage.cache_write_tokens
    - gen_ai.usage.cache_creation_tokens
    - gen_ai.usage.input_tokens.cache_write
  reasoning_tokens:
    - gen_ai.usage.reasoning_tokens
    - gen_ai.usage.output_tokens.reasoning
    - gen_ai.usage.*.reasoning_tokens
    - gen_ai.usage.thoughts_tokens
  total_tokens: gen_ai.usage.total_tokens
  cost: [gen_ai.usage.cost, gen_ai.usage.cost_in_usd_ticks, {key: gen_ai.usage.total_cost, rank: 68}]
  tool_arguments: {key: [gen_ai.tool.arguments, gen_ai.tool.args], rank: 75}
  tool_schema: gen_ai.tool.json_schema
  tool_definitions: {key: gen_ai.tool, flattened: true, rank: 90}
  actor: {key: [gen_ai.user, gen_ai.request.user], rank: 19}
  input_messages: {key: gen_ai.prompt, flattened: true, rank: 45}
  request: {key: gen_ai.prompt, rank: 22}
  input: {key: gen_ai.tool.input, rank: 90}
  output_messages: {key: gen_ai.completion, flattened: true}
  output: {key: gen_ai.completion, rank: 90}
  output_schema:
    - gen_ai.request.structured_output_schema
    - {key: [gen_ai.request.response_format, gen_ai.openai.request.response_format], rank: 45}
  refusal: gen_ai.completion.*.refusal
  guardrail_triggered: [guardrail.triggered, gen_ai.guardrail.triggered]
  level: {key: gen_ai.tool.status, rank: 55}
first_chunk_events: gen_ai.content.completion.chunk
# Frameworks that have no file of their own.
not_providers: [crew*ai, llama*index, autogen, haystack, semantic*kernel, microsoft.agent, agno, dspy, smolagents,
                mastra, unknown, _other]
tags:
  content: messages
  finish_reason: checked
  gen_ai.agent.call.id: id
  gen_ai.choice: content
  gen_ai.completion: messages
  gen_ai.completion.*: content
  gen_ai.completion.*.finish_reason: checked
  gen_ai.completion.*.function_call.name: name
  gen_ai.completion.*.role: checked
  gen_ai.completion.*.tool_calls.*.id: id
  gen_ai.completion.*.tool_calls.*.name: name
  gen_ai.content.completion: messages
  gen_ai.content.prompt: messages
  gen_ai.event.content: messages
  gen_ai.execute_tool.duration: number
  gen_ai.is_streaming: number
  gen_ai.latency.*: number
  gen_ai.openai.request.response_format: checked
  gen_ai.openai.request.service_tier: checked
  gen_ai.openai.response.service_tier: checked
  gen_ai.openai.response.system_fingerprint: checked
  gen_ai.openai.system_fingerprint: checked
  gen_ai.prompt: messages
  gen_ai.prompt.*: content
  gen_ai.prompt.*.role: checked
  gen_ai.prompt.*.tool_call_id: id
  gen_ai.prompt.*.tool_calls.*.id: id
  gen_ai.prompt.*.tool_calls.*.name: name
  gen_ai.request.reasoning_effort: checked
  gen_ai.request.reasoning_summary: checked
  gen_ai.request.service_tier: checked
  gen_ai.request.structured_output_schema: content
  gen_ai.request.user: hash
  gen_ai.response.finish_reason: checked
  gen_ai.response.reasoning_effort: checked
  gen_ai.response.service_tier: checked
  gen_ai.system: checked
  gen_ai.tool.*.description: content
  gen_ai.tool.*.name: name
  gen_ai.tool.*.parameters: content
  gen_ai.tool.args: content
  gen_ai.tool.json_schema: content
  gen_ai.user: hash
  gen_ai.user.id: hash
  gen_ai.user.message: content
  message: messages
  tool_calls: tools
