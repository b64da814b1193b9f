# Codex's spans, and the tags for all its signals. Tags apply in any application, so its most general keys
# (`decision`, `provider_name`, `scope`, `slug`, `source`, `stage`) have none.
name: codex
title: Codex
checked: Source
# The scope is the name of the program that ran.
applies_to: {scope: [codex_exec, codex_cli*, "codex?tui", "codex?app?server", "codex?mcp?server"]}
rank: 40
fields:
  # The span that has a call's counts does not name the model. Those above it do, and call nothing themselves.
  kind:
    - {key: [gen_ai.usage.input_tokens, codex.usage.total_tokens], values: {"*": model}}
    - {key: codex.turn.token_usage.input_tokens, values: {"*": agent}}
    - {key: model, values: {"*": other}}
  request_model: model
  reasoning_tokens: codex.usage.reasoning_output_tokens
  total_tokens: codex.usage.total_tokens
usage: {input_includes_cache: true, output_includes_reasoning: true}
tags:
  app.version: checked
  approval_policy: token
  arguments: content
  auth.env_codex_api_key_enabled: number
  auth.env_codex_api_key_present: number
  auth.env_openai_api_key_present: number
  auth.env_provider_key_name: token
  auth.env_provider_key_present: number
  auth.env_refresh_token_url_override_present: number
  auth.header_attached: number
  auth.header_name: token
  auth.retry_after_unauthorized: number
  cache_write_token_count: number
  cached_token_count: number
  call_id: account   # hashed, since elsewhere it is a telephone call's; a tool's records still join
  codex.turn.token_usage.*: number
  codex.usage.*: number
  config.legacy_multi_agent_disabled_sources: checked
  conversation.id: hash
  endpoint: url
  env: token
  event.kind: token
  guardian_context_mode: checked
  input_token_count: number
  mcp_server: name
  mcp_server_origin: url
  mcp_servers: name
  originator: account   # hashed, since elsewhere it is whoever sent a payment or a message
  output: messages
  output_token_count: number
  output_truncated: number
  probe_review: token
  reasoning_effort: token
  reasoning_summary: token
  reasoning_token_count: number
  sandbox_policy: token
  startup.phase: token
  startup.status: token
  thread_id: account
  tool_namespace: name
  tool_result_seq: number
  tool_token_count: number
  turn_id: id
