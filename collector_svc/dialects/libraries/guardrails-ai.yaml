name: guardrails-ai
title: Guardrails AI
checked: Recording of 0.11.0
applies_to: {scope: guardrails-ai}
fields:
  guardrail_triggered: {key: validation_passed, values: {"false": "yes"}}
tags:
  validation_passed: number
