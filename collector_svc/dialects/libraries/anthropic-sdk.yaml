# The spans that Anthropic's own SDK makes.
name: anthropic-sdk
title: Anthropic's SDK
checked: Recording of 2.25.0
rank: 30
fields:
  finish_reason: anthropic.message.stop_reason
  service_tier: anthropic.response.service_tier
  cache_write_1h_tokens: anthropic.usage.cache_creation.ephemeral_1h_input_tokens
tags:
  anthropic.beta: checked
  anthropic.message.stop_reason: checked
  anthropic.response.service_tier: checked
  anthropic.thinking.budget_tokens: number
  anthropic.thinking.type: checked
  anthropic.usage.*: number
