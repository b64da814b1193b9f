# The first thing to try for each way in which a run can fail.
by_reason:
  rate_limit: Back off and retry, or raise the provider's rate limit.
  timeout: Compare the call's duration with its timeout, and check the provider's status.
  auth: Check the API key and its permissions.
  application: The application's own code failed. Read the exception on the first failed span, and check the last deploy.
  tool: Call the tool with the same arguments, and read its own logs.
  tool_arguments: Tighten the tool's description and schema, then replay the call.
  context_overflow: Shorten the history or the retrieved documents, or use a model with a longer context.
  truncated: Raise the limit on output tokens, or ask for a shorter answer.
  quota: Raise the provider's quota, or find what spent it with `report spend`.
  injection: Find which input carried the instruction, and check what the run did after it.
# By error category or invariant, where the reason has no advice of its own.
by_cause:
  provider_error: Check the provider's status, and whether `report errors` shows a rise.
  format_error: Replay the call with a stricter system prompt, or turn on structured output.
  cost_error: Find the calls that used the most tokens, and cap them.
  safety_error: Review the run to tell abuse from a false alarm.
  content_error: Review the answer against its sources, and compare prompt versions with `report compare`.
  max_tool_calls: Find why the agent did not stop, and cap its steps.
  repeated_tool_call: Check that the tool's result reaches the model, and stop the loop on a repeat.
  over_budget: Find the dearest calls, and stop the run at its budget.
  denied_action: Find what led the agent to ask, or change the policy if the action was right.
  retrieval_ratio: Check that retrieval ran, and that it returned documents.
  tool_not_allowed: Take the tool away from the agent, or add it to allowed_tools.
  requires_approval: Check what the call did and undo it if need be; then enforce the approval in the tool.
# What should have happened instead, by error category.
expected:
  provider_error: every call succeeds
  format_error: output that parses and fits its schema
  cost_error: the run fits the model's limits and its budgets
  safety_error: no guardrail or content filter is triggered
  content_error: every evaluation passes
