name: pydantic-ai
title: pydantic-ai
checked: Recording of 2.85.0
rank: 60
fields:
  parameters: model_request_parameters
  input_tokens: {key: gen_ai.aggregated_usage.input_tokens, rank: 90}
  output_tokens: {key: gen_ai.aggregated_usage.output_tokens, rank: 90}
  cache_read_tokens:
    - key:
        - gen_ai.usage.details.cache_read_tokens
        - gen_ai.usage.details.cache_read_input_tokens
        - gen_ai.usage.details.cached_content_tokens
      rank: 16
    - {key: gen_ai.aggregated_usage.cache_read.input_tokens, rank: 90}
  cache_write_tokens:
    - {key: [gen_ai.usage.details.cache_write_tokens, gen_ai.usage.details.cache_creation_input_tokens], rank: 16}
    - {key: gen_ai.aggregated_usage.cache_creation.input_tokens, rank: 90}
  reasoning_tokens:
    - {key: [gen_ai.usage.details.thinking_tokens, gen_ai.usage.details.thoughts_tokens], rank: 16}
    - {key: gen_ai.aggregated_usage.reasoning.output_tokens, rank: 90}
  cost: operation.cost
  agent: agent_name
not_providers: pydantic
tags:
  agent_name: name
  all_messages_events: messages
  embeddings: redact
  events: messages
  final_result: content
  gen_ai.aggregated_usage.*: number
  input_type: checked
  inputs: content
  inputs_count: number
  model_name: checked
  model_request_parameters: bag
  operation.cost: number
  pydantic_ai.active_capabilities: checked
  pydantic_ai.all_messages: messages
  pydantic_ai.cache.*: number
  pydantic_ai.capabilities: bag
  pydantic_ai.instructions: content
  pydantic_ai.new_message_index: number
  pydantic_ai.toolsets: bag
  tool_response: content
