# The log records in which Codex reports a model call. It logs each request and each streamed event, but only the
# record with the counts, or with an error, stands for a call.
name: codex-logs
title: Codex's log records
checked: Recording of 0.177.4
applies_to: {scope: codex_otel*, has: [input_token_count, error.message]}
rank: 40
fields:
  kind:
    key: event.name
    values: {codex.sse_event: model, codex.api_request: model, codex.websocket_request: model}
  request_model: model
  duration_milliseconds: duration_ms
  first_chunk_milliseconds: ttft_ms
  input_tokens: input_token_count
  output_tokens: output_token_count
  cache_read_tokens: cached_token_count
  cache_write_tokens: cache_write_token_count
  reasoning_tokens: reasoning_token_count
  total_tokens: tool_token_count   # despite its name
  actor: user.account_id
  level: {key: error.message, values: {"*": error}}
usage: {input_includes_cache: true, output_includes_reasoning: true}
