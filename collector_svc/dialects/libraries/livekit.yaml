# Later versions keep what was said under `lk.pii.`, and earlier ones under the same names without it.
name: livekit
title: LiveKit Agents
checked: Source of 1.2.15 and 1.9.0, and a recording of 1.8.10
applies_to: {scope: livekit-agents}
rank: 40
fields:
  kind:
    - {key: [lk.llm_metrics, lk.realtime_model_metrics], values: {"*": model}}
    - {key: lk.function_tool.name, values: {"*": tool}}
    # Speech, transcription and each attempt at a call also name a model.
    - {key: gen_ai.request.model, values: {"*": other}}
  response_id: {key: [lk.llm_metrics, lk.realtime_model_metrics], path: request_id}
  first_chunk_seconds: {key: [lk.llm_metrics, lk.realtime_model_metrics], path: ttft}
  cache_read_tokens: [gen_ai.usage.input_cached_tokens, {key: lk.llm_metrics, path: prompt_cached_tokens}]
  input_audio_tokens: gen_ai.usage.input_audio_tokens
  output_audio_tokens: gen_ai.usage.output_audio_tokens
  # Gemini's thinking is in the total alone.
  total_tokens: {key: lk.llm_metrics, path: total_tokens}
  tool: lk.function_tool.name
  tool_call_id: lk.function_tool.id
  tool_arguments: [lk.pii.function_tool.arguments, lk.function_tool.arguments]
  agent: lk.agent_label
  actor: [lk.pii.participant_identity, lk.participant_identity]
  output_text: [lk.pii.response.text, lk.response.text]
  level: {key: lk.function_tool.is_error, values: {true: error}}
usage: {input_includes_cache: true}
tags:
  lk.*: number   # delays, probabilities and counts
  lk.agent_label: name
  lk.agent_name: name
  lk.amd.category: checked
  lk.amd.reason: token
  lk.blocking.import: name
  lk.blocking.severity: checked
  lk.blocking.stack: stack
  lk.blocking.task: name
  lk.callback.name: name
  lk.chat_ctx: content
  lk.close_reason: checked
  lk.cloud_agent_id: id
  lk.connection_state: checked
  lk.deployment_id: id
  lk.disconnect_reason: checked
  lk.dispatch_id: id
  lk.eou.language: checked
  lk.eou.model: checked
  lk.eou.outcome: checked
  lk.eou.provider: checked
  lk.eou.source: checked
  lk.fallback.label: name
  lk.function_tool.arguments: content
  lk.function_tool.id: id
  lk.function_tool.name: name
  lk.function_tool.output: content
  lk.function_tools: name
  lk.generation_id: id
  lk.input.base_span_id: id
  lk.input_text: content
  lk.instructions: content
  lk.interruption.source: checked
  lk.job.agent_id: id
  lk.job.worker_id: id
  lk.job_id: id
  lk.new_state: checked
  lk.old_state: checked
  lk.parent_generation_id: id
  lk.participant_id: hash
  lk.participant_identity: hash
  lk.participant_kind: checked
  lk.pii.*: content
  lk.pii.participant_identity: hash
  lk.pii.response.function_calls: tools
  lk.pii.room_name: hash   # a telephone call's room is named after the caller's number
  lk.pii.sip.*: hash
  lk.provider_request_ids: id
  lk.provider_tools: name
  lk.response.function_calls: tools
  lk.response.text: content
  lk.room_name: hash
  lk.room_sid: id
  lk.rpc.caller_identity: hash
  lk.rpc.destination_identity: hash
  lk.rpc.request_id: id
  lk.session_options: bag
  lk.shutdown.reason: log_text
  lk.sip.*: redact   # telephone numbers and headers
  lk.speech_id: id
  lk.tool_sets: name
  lk.track_sid: id
  lk.track_source: checked
  lk.tts.label: name
  lk.user_input: content
  lk.user_transcript: content
