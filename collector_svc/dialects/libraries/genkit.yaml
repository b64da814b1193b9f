# Only actions have a subtype. The `generate` span around a model's action has none, and repeats its usage.
name: genkit
title: Genkit
checked: Recording of 1.42.0
applies_to: {has: "genkit:metadata:subtype"}
rank: 40
fields:
  session: genkit:sessionId
  kind:
    key: genkit:metadata:subtype
    values: {flow: workflow, model: model, embedder: embedding, tool: tool, tool.v2: tool, retriever: retrieval,
             "*": other}
  request_model: genkit:name
  response_model: {key: "genkit:output", path: raw.model}
  response_id: {key: "genkit:output", path: raw.id}
  service_tier: {key: "genkit:output", path: raw.service_tier}
  finish_reason:
    key: genkit:output
    path: finishReason
    values: {stop: stop, length: length, blocked: content_filter}
  input_tokens: {key: "genkit:output", path: usage.inputTokens}
  output_tokens: {key: "genkit:output", path: usage.outputTokens}
  # The plugin for OpenAI's API leaves these two in the provider's own response.
  cache_read_tokens:
    - {key: "genkit:output", path: usage.cachedContentTokens}
    - {key: "genkit:output", path: raw.usage.prompt_tokens_details.cached_tokens}
  reasoning_tokens:
    - {key: "genkit:output", path: usage.thoughtsTokens}
    - {key: "genkit:output", path: raw.usage.completion_tokens_details.reasoning_tokens}
  total_tokens: {key: "genkit:output", path: usage.totalTokens}
  tool: genkit:name
  tool_definitions: {key: "genkit:input", path: tools}
  request: genkit:input
  input: genkit:input
  output: genkit:output
  level: genkit:state
tags:
  genkit:input: messages
  genkit:isFailureSource: number
  genkit:isRoot: number
  genkit:key: name
  genkit:metadata:context: redact   # the caller's authentication
  genkit:metadata:subtype: checked
  genkit:name: name
  genkit:output: messages
  genkit:path: name
  genkit:sessionId: hash
  genkit:state: checked
  genkit:type: checked
