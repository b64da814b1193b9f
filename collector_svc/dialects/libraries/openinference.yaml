name: openinference
title: OpenInference
checked: Recording of the OpenAI instrumentor 0.1.81
rank: 20
fields:
  kind: openinference.span.kind
  provider: [{key: llm.provider, rank: 12}, {key: llm.system, rank: 42}]
  request_model: llm.request.model_name
  response_model: [llm.response.model_name, {key: [llm.model_name, embedding.model_name], rank: 42}]
  finish_reason: llm.finish_reason
  parameters: [llm.invocation_parameters, embedding.invocation_parameters]
  metadata: metadata
  input_tokens: llm.token_count.prompt
  output_tokens: llm.token_count.completion
  cache_read_tokens: llm.token_count.prompt_details.cache_read
  cache_write_tokens: llm.token_count.prompt_details.cache_write
  reasoning_tokens: llm.token_count.completion_details.reasoning
  input_audio_tokens: llm.token_count.prompt_details.audio
  output_audio_tokens: llm.token_count.completion_details.audio
  total_tokens: llm.token_count.total
  cost: llm.cost.total
  tool: tool.name
  tool_call_id: {key: [tool.id, tool_call.id], rank: 42}
  tool_arguments: {key: tool.arguments, rank: 90}
  tool_definitions: {key: llm.tools.*.tool.json_schema, rank: 42}
  tool_schema: [tool.json_schema, tool.parameters]
  agent: agent.name
  prompt_version: llm.prompt_template.version
  input_messages: {key: llm.input_messages, flattened: true, rank: 42}
  request: input.value
  input: input.value
  output_messages: {key: llm.output_messages, flattened: true}
  output: output.value
first_chunk_events: First Token Stream Event
tags:
  agent.name: name
  embedding.embeddings.*: content
  embedding.embeddings.*.embedding.vector: redact
  embedding.invocation_parameters: bag
  embedding.model_name: checked
  graph.node.id: name
  graph.node.name: name
  graph.node.parent_id: name
  input.mime_type: checked
  input.value: messages
  llm.*_messages.*.audio.url: redact
  llm.*_messages.*.image.url: redact
  llm.*_messages.*.message.function_call_name: name
  llm.*_messages.*.message.role: checked
  llm.*_messages.*.message.tool_call_id: id
  llm.*_messages.*.message_content.signature: redact
  llm.*_messages.*.message_content.type: checked
  llm.*_messages.*.tool_call.function.name: name
  llm.*_messages.*.tool_call.id: id
  llm.choices.*: content
  llm.cost.*: number
  llm.finish_reason: checked
  llm.function_call: content
  llm.input_messages.*: content
  llm.invocation_parameters: bag
  llm.model_name: checked
  llm.output_messages.*: content
  llm.prompt_template.template: content
  llm.prompt_template.variables: content
  llm.prompt_template.version: checked
  llm.prompts: content
  llm.prompts.*: content
  llm.provider: checked
  llm.request.model_name: checked
  llm.response.model_name: checked
  llm.system: checked
  llm.token_count.*: number
  llm.tools.*.tool.json_schema: tools
  metadata: bag
  openinference.project.name: setting
  openinference.span.kind: checked
  output.mime_type: checked
  output.value: messages
  prompt.id: checked
  prompt.url: url
  prompt.vendor: checked
  reranker.*_documents.*: content
  reranker.model_name: checked
  reranker.query: content
  reranker.top_k: number
  retrieval.documents.*: content
  retrieval.documents.*.document.score: number
  tag.tags: label
  tool.arguments: content
  tool.description: content
  tool.id: id
  tool.json_schema: content
  tool.name: name
  tool.parameters: content
  tool_call.function.arguments: content
  tool_call.id: id
