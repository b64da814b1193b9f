name: openai-agents
not_providers: openai?agents
tags:
  gen_ai.guardrail.name: name
  gen_ai.guardrail.triggered: number
  gen_ai.handoff.from_agent: name
  gen_ai.handoff.to_agent: name
