# MLflow writes every value as JSON, and copies some of a request's parameters to attributes of their own.
name: mlflow
title: MLflow
checked: Recording of 3.19.0
applies_to: {has: [mlflow.*, mlflow.*.*]}
rank: 58
fields:
  session: mlflow.trace.session
  kind: mlflow.spanType
  provider: mlflow.llm.provider
  request_model: model
  response_model: mlflow.llm.model
  response_id: {key: mlflow.spanOutputs, path: id}
  streaming: stream
  usage: mlflow.chat.tokenUsage
  cache_write_1h_tokens: {key: mlflow.chat.tokenUsage, path: cache_creation_input_tokens_above_1hr}
  entity: mlflow.spanFunctionName
  tool_definitions: mlflow.chat.tools
  actor: [mlflow.trace.user, user]
  request: mlflow.spanInputs
  input: mlflow.spanInputs
  output: mlflow.spanOutputs
# Its usage object has Anthropic's names, but not Anthropic's way of counting.
usage: {input_includes_cache: true}
first_chunk_events: mlflow.chunk.item.0
tags:
  instructions: content
  metadata.mlflow.trace.session: hash
  metadata.mlflow.trace.user: hash
  mlflow.chat.tokenUsage: number
  mlflow.chat.tools: tools
  mlflow.chunk.value: redact   # no detector can read a value that is split between chunks
  mlflow.llm.model: checked
  mlflow.llm.provider: checked
  mlflow.message.format: checked
  mlflow.spanFunctionName: name
  mlflow.spanInputs: messages
  mlflow.spanLogLevel: number
  mlflow.spanOutputs: messages
  mlflow.spanType: checked
  mlflow.trace.session: hash
  mlflow.trace.user: hash
  mlflow.traceRequestId: id
  stream: number
  stream_options: bag
  tools: tools
  user: hash
bag_tags:
  cache_creation_input_tokens_above_1hr: number
