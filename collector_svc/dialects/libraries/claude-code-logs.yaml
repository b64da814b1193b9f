# The log records in which Claude Code reports a model call. Its other records have `model` and `duration_ms` too, but
# neither counts nor an attempt. `cost_usd` is its own estimate, not a bill, and so is not read.
name: claude-code-logs
title: Claude Code's log records
checked: Recording of 2.1.358
applies_to: {scope: com.anthropic.claude_code.events, has: [input_tokens, attempt]}
rank: 40
fields:
  kind: {key: event.name, values: {api_request: model, api_error: model}}
  provider: {key: anthropic.provider, values: {firstparty: anthropic, bedrock: aws.bedrock, vertex: gcp.vertex_ai}}
  request_model: model
  response_id: request_id
  service_tier: {key: speed, values: {fast: fast}}
  duration_milliseconds: duration_ms
  first_chunk_milliseconds: ttft_ms
  cache_write_1h_tokens: cache_creation_1h_tokens
  level: {key: event.name, values: {api_error: error}}
  error_code: status_code
  error_message: error
usage: {input_includes_cache: false, output_includes_reasoning: true}
