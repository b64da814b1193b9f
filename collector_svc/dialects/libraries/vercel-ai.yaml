name: vercel-ai
title: Vercel AI SDK
checked: Recording of 7.0.185
rank: 40
fields:
  session: [ai.telemetry.metadata.sessionId, ai.telemetry.metadata.session_id]
  kind:
    key: [ai.operationId, gen_ai.operation.name]
    values:
      ai.generateText.doGenerate: model
      ai.streamText.doStream: model
      ai.generateObject.doGenerate: model
      ai.streamObject.doStream: model
      ai.embed.doEmbed: embedding
      ai.embedMany.doEmbed: embedding
      ai.toolCall: tool
      ai.generateText: agent
      ai.streamText: agent
      ai.generateObject: agent
      ai.streamObject: agent
      ai.embed: other
      ai.embedMany: other
  provider: ai.model.provider
  request_model: ai.model.id
  response_model: ai.response.model
  response_id: ai.response.id
  finish_reason: [ai.response.finishReason, ai.finishReason]
  first_chunk_milliseconds: [ai.response.msToFirstChunk, ai.stream.msToFirstChunk]
  input_tokens: [ai.usage.inputTokens, ai.usage.promptTokens, ai.usage.tokens]
  output_tokens: [ai.usage.outputTokens, ai.usage.completionTokens]
  cache_read_tokens: [ai.usage.inputTokenDetails.cacheReadTokens, ai.usage.cachedInputTokens]
  cache_write_tokens: ai.usage.inputTokenDetails.cacheWriteTokens
  reasoning_tokens: [ai.usage.outputTokenDetails.reasoningTokens, ai.usage.reasoningTokens]
  total_tokens: ai.usage.totalTokens
  tool: ai.toolCall.name
  tool_call_id: ai.toolCall.id
  tool_arguments: [ai.toolCall.args, ai.toolCall.input]
  tool_definitions: ai.prompt.tools
  actor: [ai.telemetry.metadata.userId, ai.telemetry.metadata.user_id]
  input_messages: ai.prompt.messages
  request: ai.prompt
  output_json: ai.response.object
  output_text: ai.response.text
  output_tool_calls: ai.response.toolCalls
  output_schema: ai.schema
first_chunk_events: ai.stream.firstChunk
not_providers: vercel
bag_prefixes: ai.telemetry.metadata.
tags:
  ai.embedding: redact
  ai.embeddings: redact
  ai.model.id: checked
  ai.model.provider: checked
  ai.operationId: checked
  ai.prompt: messages
  ai.prompt.messages: messages
  ai.prompt.toolChoice: bag
  ai.prompt.tools: tools
  ai.telemetry.metadata.langfusePrompt: bag
  ai.request.headers.user-agent: setting
  ai.response.avg*: number
  ai.response.finishReason: checked
  ai.response.id: id
  ai.response.model: checked
  ai.response.ms*: number
  ai.response.object: content
  ai.response.providerMetadata: bag
  ai.response.reasoning: content
  ai.response.text: content
  ai.response.timestamp: checked
  ai.response.toolCalls: tools
  ai.schema: content
  ai.schema.description: content
  ai.schema.name: name
  ai.settings.*: number
  ai.settings.mode: checked
  ai.settings.output: checked
  ai.telemetry.functionId: name
  ai.toolCall.args: content
  ai.toolCall.id: id
  ai.toolCall.input: content
  ai.toolCall.name: name
  ai.toolCall.output: content
  ai.toolCall.result: content
  ai.usage.*: number
  ai.value: content
  ai.values: content
  operation.name: name
  resource.name: name
