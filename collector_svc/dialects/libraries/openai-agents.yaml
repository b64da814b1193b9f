name: openai-agents
title: OpenAI Agents SDK
checked: Recording of 0.30.0
not_providers: openai?agents
tags:
  gen_ai.guardrail.name: name
  gen_ai.guardrail.triggered: number
  gen_ai.handoff.from_agent: name
  gen_ai.handoff.to_agent: name
