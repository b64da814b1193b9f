# Short keys that an application with no instrumentation library can write itself.
name: plain
rank: 70
fields:
  session: session_id
  kind: {key: kind, rank: 5}
  plain_model: [model, model_name]
  input_tokens: input_tokens
  output_tokens: output_tokens
  cache_read_tokens: cache_read_tokens
  cache_write_tokens: [cache_write_tokens, cache_creation_tokens]
  reasoning_tokens: reasoning_tokens
  total_tokens: total_tokens
  cost: cost_units
  tool: tool
  tool_arguments: tool_arguments
  policy_decision: policy_decision
  policy_rule: policy_rule
  actor: {key: actor, rank: 5}
  prompt_version: {key: prompt.version, rank: 5}
  prompt_template: {key: prompt.template, rank: 5}
  schema_valid: schema_valid
  guardrail_triggered: {key: guardrail_triggered, rank: 5}
  injection_detected: [injection_detected, prompt_injection_detected]
  eval_name: eval_name
  eval_score: {key: eval_score, rank: 5}
  user_feedback: user_feedback
  token_budget: token_budget
  cost_budget: cost_budget
tags:
  actor: hash
  belief.scope: name
  cost_budget: checked
  cost_units: checked
  decision.id: checked
  eval_name: name
  eval_score: checked
  fallback.retained: name
  guardrail_triggered: checked
  injection_detected: number
  input_tokens: checked
  kind: checked
  model: checked
  output_tokens: checked
  policy_decision: name
  policy_rule: name
  prompt.sha: checked
  prompt.template: token
  prompt.version: checked
  prompt_injection_detected: number
  rejected.path: name
  schema_valid: checked
  session_id: hash
  span.type: checked
  system_prompt: content
  token_budget: checked
  tool: name
  tool_arguments: content
  tool_name: name
  user_feedback: token
  user_id: hash
