# LangSmith's exporter, and the metadata that LangChain and LangGraph give to any tracer.
name: langsmith
title: LangSmith
checked: Recording of 0.18.4
applies_to:
  has: [langsmith.span.kind, langsmith.metadata.*, gen_ai.usage.input_token_details, gen_ai.usage.output_token_details]
rank: 52
fields:
  session: [langsmith.metadata.session_id, langsmith.metadata.thread_id]
  # The exporter gives a retriever the operation `embeddings`, and a prompt template `chat`.
  kind: [{key: langsmith.span.kind, values: {retriever: retrieval}, rank: 5}, langsmith.span.kind]
  not_a_call: {key: langsmith.span.kind, values: {prompt: true}}
  provider: langsmith.metadata.ls_provider
  request_model: langsmith.metadata.ls_model_name
  usage:
    key: [langsmith.metadata.usage_metadata, gen_ai.usage.input_token_details, gen_ai.usage.output_token_details]
    rank: 90
  streaming: langsmith.request.streaming
  agent: langsmith.metadata.lc_agent_name
  actor: langsmith.metadata.user_id
  # A run that failed can still end with the status OK.
  level: {event: exception, key: exception.type, values: {"*": error}}
usage:
  only_for: {has: langsmith.metadata.usage_metadata}
  input_includes_cache: true
  output_includes_reasoning: true
first_chunk_events: new_token
not_providers: [langchain, langgraph, langsmith]
bag_prefixes: langsmith.metadata.
tags:
  gen_ai.request.extra_body: bag
  gen_ai.request.extra_query: redact
  gen_ai.response.system_fingerprint: checked
  gen_ai.serialized.doc: content
  gen_ai.serialized.name: name
  gen_ai.serialized.signature: content
  langsmith.metadata.LANGSMITH_ENDPOINT: url
  langsmith.metadata.LANGSMITH_TRACING: number
  langsmith.metadata.LANGSMITH_TRACING_MODE: checked
  langsmith.metadata._type: checked
  langsmith.metadata.max_retries: number
  langsmith.metadata.model_kwargs: bag
  langsmith.metadata.streaming: number
  langsmith.metadata.usage_metadata: number
  langsmith.request.headers: redact
  langsmith.request.streaming: number
  langsmith.is_root: number
  langsmith.span.dotted_order: id
  langsmith.span.id: id
  langsmith.span.is_root: number
  langsmith.span.kind: checked
  langsmith.span.parent_id: id
  langsmith.span.tags: label
  langsmith.trace.id: id
  langsmith.trace.name: name
  langsmith.trace.session_id: id   # a project, which LangSmith routes by; not a user's session
  langsmith.trace.session_name: setting
  langsmith.usage_metadata: number
bag_tags:
  checkpoint_ns: id
  is_langchain_root: number
  langgraph_checkpoint_ns: id
  langgraph_node: name
  langgraph_path: checked
  langgraph_step: number
  langgraph_triggers: checked
  lc_agent_name: name
  lc_tool_call_id: id
  lc_versions: bag
  ls_integration: checked
  ls_max_tokens: number
  ls_model_name: checked
  ls_model_type: checked
  ls_provider: checked
  ls_temperature: number
