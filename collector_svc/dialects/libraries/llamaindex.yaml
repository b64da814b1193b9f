# llama-index-observability-otel puts nearly everything in span events, flattened. `chunks` has no tag, because
# other applications keep a count there.
name: llamaindex
title: LlamaIndex
checked: Recording of 0.14.26
applies_to: {scope: llamaindex.opentelemetry.tracer}
rank: 40
fields:
  kind:
    - {event: LLMChatStartEvent, key: class_name, values: {"*": model}}
    - {event: LLMCompletionStartEvent, key: class_name, values: {"*": text_completion}}
    - {event: EmbeddingStartEvent, key: class_name, values: {"*": embedding}}
    - {event: RetrievalStartEvent, key: class_name, values: {"*": retrieval}}
    # Every span beneath a step repeats the step's attributes, but only the step has this event.
    - {event: step.output, key: tags.llamaindex.step.input_event, values: {ToolCall: tool, "*": other}}
    - {event: workflow.output, key: class_name, values: {"*": workflow}}
  request_model:
    - {event: LLMChatStartEvent, key: model_dict.model_name}
    - {event: LLMCompletionStartEvent, key: model_dict.model_name}
    - {event: EmbeddingStartEvent, key: model_dict.model_name}
  response_model: {event: LLMChatEndEvent, key: response.raw.model}
  response_id: {event: LLMChatEndEvent, key: response.raw.id}
  service_tier: {event: LLMChatEndEvent, key: response.raw.service_tier}
  finish_reason: {event: LLMChatEndEvent, key: response.raw.choices, path: 0.finish_reason}
  input_tokens: {event: LLMChatEndEvent, key: response.raw.usage.prompt_tokens}
  output_tokens: {event: LLMChatEndEvent, key: response.raw.usage.completion_tokens}
  cache_read_tokens: {event: LLMChatEndEvent, key: response.raw.usage.prompt_tokens_details.cached_tokens}
  reasoning_tokens: {event: LLMChatEndEvent, key: response.raw.usage.completion_tokens_details.reasoning_tokens}
  total_tokens: {event: LLMChatEndEvent, key: response.raw.usage.total_tokens}
  tool: {event: step.output, key: tags.llamaindex.step.input_summary, path: tool_name}
  tool_call_id: {event: step.output, key: tags.llamaindex.step.input_summary, path: tool_id}
  tool_arguments: {event: step.output, key: tags.llamaindex.step.input_summary, path: tool_kwargs}
  tool_definitions: {event: LLMChatStartEvent, key: additional_kwargs.tools}
  input_messages: {event: LLMChatStartEvent, key: messages}
  output_messages: {event: LLMChatEndEvent, key: response.raw.choices}
  error_message: {event: SpanDropEvent, key: err_str}
not_providers: llama*index
tags:
  additional_kwargs.parallel_tool_calls: number
  additional_kwargs.tool_choice: token
  additional_kwargs.tools: tools
  err_str: error_text
  llamaindex.run_id: id
  llamaindex.step.input_event: name
  llamaindex.step.input_summary: content
  messages: messages
  model_dict.class_name: name
  model_dict.context_window: number
  model_dict.embed_batch_size: number
  model_dict.is_chat_model: number
  model_dict.is_function_calling_model: number
  model_dict.model_name: checked
  model_dict.num_output: number
  model_dict.system_role: checked
  response.additional_kwargs.*_tokens: number
  response.delta: redact   # no detector can read a value that is split between chunks
  response.logprobs: redact   # the answer, a token at a time
  response.message.additional_kwargs.tool_calls: tools
  response.message.blocks: messages
  response.message.role: checked
  response.raw.choices: messages
  response.raw.created: number
  response.raw.id: id
  response.raw.metadata: bag
  response.raw.model: checked
  response.raw.moderation: redact
  response.raw.object: checked
  response.raw.service_tier: checked
  response.raw.system_fingerprint: checked
  response.raw.usage.*: number
  span_id: id
  tags.llamaindex.run_id: id
  tags.llamaindex.step.input_event: name
  tags.llamaindex.step.input_summary: content
