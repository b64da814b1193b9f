# An application can rename this library's scope, so its keys are read under any.
name: microsoft-extensions-ai
title: Microsoft.Extensions.AI
checked: Source
rank: 40
fields:
  kind: {key: gen_ai.operation.name, values: {orchestrate_tools: other}}
  input_tokens: gen_ai.response.input_tokens
  output_tokens: gen_ai.response.output_tokens
  input_audio_tokens: gen_ai.usage.input_audio_tokens
  output_audio_tokens: gen_ai.usage.output_audio_tokens
tags:
  gen_ai.realtime.output_modalities: checked
  gen_ai.realtime.received_modalities: checked
  gen_ai.realtime.session_kind: checked
  gen_ai.realtime.voice: checked
  gen_ai.response.input_tokens: number
  gen_ai.response.output_tokens: number
