# By default LiteLLM keeps each provider's raw reply, as Python reprs, under `llm.<provider>.`.
name: litellm
title: LiteLLM
checked: Recording of 1.115.1
rank: 56
fields:
  kind:
    - {key: litellm.call_type, rank: 67}
    - key: [gen_ai.operation.name, llm.request.type, litellm.call_type]
      rank: 11
      values:
        acompletion: model
        responses: model
        aresponses: model
        anthropic_messages: model
        atext_completion: text_completion
        agenerate_content: generate_content
        aembedding: embedding
        call_mcp_tool: tool
  response_model: {key: llm.*.model, rank: 90}
  response_id: llm.*.id
  finish_reason: llm.*.stop_reason
  service_tier: llm.*.service_tier
  streaming: litellm.request.streaming
  cache_hit: litellm.cache_hit
  guardrail_triggered: {key: guardrail_status, values: {guardrail_intervened: "yes", blocked: "yes"}}
  usage: [metadata.usage_object, llm.*.usage]
  cost: [gen_ai.cost.total_cost, litellm.cost.total]
  actor: [metadata.user_api_key_end_user_id, llm.*.user, metadata.user_api_key_user_id]
  output: llm.*.choices
  output_schema: llm.*.response_format
  error_code: litellm.provider.error.code
usage:
  only_for: {has: litellm.provider.model}
  counts_streams_itself: true
not_providers: litellm
bag_prefixes: [metadata., llm.openai., llm.anthropic., llm.azure., llm.bedrock., llm.gemini., llm.vertex_ai.]
tags:
  error.llm_provider: checked
  gen_ai.cost.*: number
  hidden_params: bag
  litellm.cache_hit: number
  litellm.call_id: id
  litellm.call_type: checked
  litellm.cost.*: number
  litellm.provider.error.code: checked
  litellm.provider.error.llm_provider: checked
  litellm.provider.error.stack_trace: stack
  litellm.provider.model: checked
  litellm.request.*: number
  litellm.usage.*: number
  litellm.usage.provider_status: checked
  llm.*.choices: messages
  llm.*.data: redact
  llm.*.messages: messages
  llm.*.tools: tools
bag_tags:
  applied_guardrails: checked
  litellm_call_id: id
  requester_custom_headers: redact
  requester_ip_address: hash
  team_alias: name
  team_id: checked
  usage_object: number
  user_api_key_alias: hash
  user_api_key_customer_member_id: hash
  user_api_key_end_user_id: hash
  user_api_key_hash: hash
  user_api_key_org_alias: name
  user_api_key_org_id: checked
  user_api_key_project_alias: name
  user_api_key_project_id: checked
  user_api_key_request_route: url
  user_api_key_team_alias: name
  user_api_key_team_id: checked
  user_api_key_user_email: hash
  user_api_key_user_id: hash
