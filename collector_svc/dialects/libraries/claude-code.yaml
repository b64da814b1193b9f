# Claude Code's spans, and the tags for all its signals. Tags apply in any application, so its most general keys
# (such as `error` and `request_id`) have none.
name: claude-code
title: Claude Code
checked: Recording of 2.1.358
applies_to: {scope: com.anthropic.claude_code.tracing}
rank: 40
fields:
  kind:
    key: span.type
    values: {interaction: agent, llm_request: model, tool: tool, "*": other}
  response_id: request_id
  finish_reason: stop_reason
  service_tier: {key: speed, values: {fast: fast}}
  first_chunk_milliseconds: ttft_ms
  # Every version writes this count, which leaves the cache out. Later ones add a standard key that includes it.
  input_tokens: {key: input_tokens, rank: 5}
  cache_write_1h_tokens: cache_creation_1h_tokens
  tool: tool_name
  tool_call_id: tool_use_id
  tool_arguments: tool_input
  request: user_prompt
  level: {key: success, values: {false: error}}
  error_code: [error_class, status_code]
  error_message: error
usage: {input_includes_cache: false, output_includes_reasoning: true}
tags:
  agent_path_count: number
  anthropic.custom_base_url: number
  anthropic.provider: checked
  attempt: number
  cache_creation_*tokens: number
  cache_outcome: token
  cache_read_tokens: number
  cache_ttl: checked
  canonical_model: checked
  command_path_count: number
  context_window_size: number
  cost_usd: number
  cost_usd_micros: number
  duration_ms: number
  enabled_via: token
  error_class: name
  error_type: name
  event.sequence: number
  event.timestamp: checked
  file_path: content
  first_content_ms: number
  has_hooks: number
  has_mcp: number
  host_owned_mcp: number
  interaction.duration_ms: number
  interaction.sequence: number
  llm_request.context: checked
  managed_settings.helper.applied: checked
  managed_settings.helper.state: checked
  managed_settings.source_behavior: checked
  managed_settings.sources: checked
  managed_settings.trigger: checked
  marketplace.name: name
  message.uuid: id
  parent.source: token
  permission_mode: token
  plugin.name: name
  plugin.scope: token
  plugin_id_hash: id
  prompt: content
  prompt_length: number
  prompt_text: content
  query_source: token
  query_source_safe: checked
  queued_sends: number
  response: messages
  response_length: number
  safe_mode: number
  skill_path_count: number
  status_code: number
  success: number
  terminal.type: checked
  tool_input: content
  tool_input_size_bytes: number
  tool_name_safe: name
  tool_parameters: content
  tool_result_size_bytes: number
  tool_source: token
  tool_use_id: id
  ttft_ms: number
  user.account_id: hash
  user.account_uuid: hash
  user_prompt: content
  user_prompt_length: number
