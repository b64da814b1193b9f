# Monocle numbers the things that a span involves, and puts the rest in three span events. It passes on each
# provider's input count as it comes, and leaves out what Anthropic wrote to the cache.
name: monocle
title: Monocle
checked: Recording of 0.8.15
applies_to: {has: [monocle_apptrace.version, entity.1.type, entity.2.type]}
rank: 40
fields:
  kind:
    key: span.type
    values: {inference: model, inference.framework: model, embedding: embedding, retrieval: retrieval,
             agentic.invocation: agent, agentic.tool.invocation: tool, agentic.mcp.invocation: tool, "*": other}
  provider:
    key: entity.1.type
    values: {inference.openai: openai, inference.anthropic: anthropic, inference.azure_openai: azure.ai.openai,
             inference.gemini: gcp.gemini, inference.vertexai: gcp.vertex_ai, inference.mistral: mistral_ai,
             inference.deepseek: deepseek}
  # A chat names its provider first and its model second. An embedding names only the model.
  plain_model: [entity.2.name, entity.1.name]
  server_address: entity.1.inference_endpoint
  finish_reason:
    - {event: metadata, key: finish_reason}
    - {event: data.output, key: error_code, values: {incomplete: length}}
  input_tokens: {event: metadata, key: prompt_tokens}
  output_tokens: {event: metadata, key: completion_tokens}
  cache_read_tokens: {event: metadata, key: cache_read_input_tokens}
  total_tokens: {event: metadata, key: total_tokens}
  tool: entity.1.name
  input: {event: data.input, key: input}
  input_messages: {event: data.input, key: input}
  output_messages: {event: data.output, key: response}
  error_code: {event: data.output, key: error_code}
usage: {input_includes_cache: as_provider}
tags:
  cache_read_input_tokens: number
  completion_tokens: number
  entity.?.description: content
  entity.?.inference_endpoint: url
  entity.?.name: name
  entity.?.provider_name: host
  entity.?.type: name
  entity.count: number
  error_code: name
  finish_type: token
  input: messages
  last.inference: checked
  monocle_apptrace.language: checked
  monocle_apptrace.version: checked
  prompt_tokens: number
  span.subtype: token
  total_tokens: number
  workflow.name: name
