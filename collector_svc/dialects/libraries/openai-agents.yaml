name: openai-agents
not_providers: openai?agents
tags:
  gen_ai.guardrail.name: checked
  gen_ai.guardrail.triggered: number
  gen_ai.handoff.from_agent: checked
  gen_ai.handoff.to_agent: checked
