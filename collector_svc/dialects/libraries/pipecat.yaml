# Pipecat passes on each provider's input count as it comes, so Anthropic's and Bedrock's leave the cache out.
# Gemini's output count leaves thinking out in 1.12 and before, and includes it in 1.19. No span gives the version.
name: pipecat
title: Pipecat
checked: Source of 0.0.100 and 1.19.0
applies_to: {scope: [pipecat, pipecat.turn]}
rank: 40
fields:
  kind:
    - {key: gen_ai.operation.name, values: {llm_response: model, llm_tool_call: tool}}
    - {key: turn.number, values: {"*": agent}}
    - {key: conversation.type, values: {"*": workflow}}
  streaming: stream
  first_chunk_seconds: metrics.ttfb
  input_tokens: tokens.prompt
  output_tokens: tokens.completion
  total_tokens: tokens.total
  tool: tool.function_name
  tool_call_id: tool.call_id
  tool_definitions: [tools, tools.definitions]
  actor: user_id
  input_messages: input
  output_text: [output, text_output]
usage: {input_includes_cache: as_provider, output_includes_reasoning: varies}
tags:
  conversation.type: token
  function_calls.all_names: name
  function_calls.first_name: name
  input_modality: token
  is_final: number
  llm.interrupted: number
  metrics.audio_seconds: number
  metrics.character_count: number
  metrics.ttfb: number
  output_modality: token
  param.system_instruction: content
  service.operation: token
  stt.incomplete: number
  text: content
  text_output: content
  tokens.completion: number
  tokens.prompt: number
  tokens.total: number
  tool.all_function_names: name
  tool.call_id: id
  tool.cancelled: number
  tool.function_name: name
  tool.result_status: token
  tool_choice: token
  tools.available: number
  tools.definitions: tools
  tools.names: name
  transcript: content
  transcript.is_input: number
  tts.interrupted: number
  turn.duration_seconds: number
  turn.ended_by_conversation_end: number
  turn.number: number
  turn.type: token
  turn.user_bot_latency_seconds: number
  turn.was_interrupted: number
  vad_enabled: number
  voice_id: account   # hashed, since a cloned voice is a person's
