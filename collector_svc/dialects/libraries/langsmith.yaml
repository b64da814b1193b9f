# LangSmith's exporter, and the metadata that LangChain and LangGraph give to any tracer.
name: langsmith
rank: 52
fields:
  kind: langsmith.span.kind
  provider: langsmith.metadata.ls_provider
  request_model: langsmith.metadata.ls_model_name
  usage: {key: [gen_ai.usage.input_token_details, gen_ai.usage.output_token_details], rank: 90}
  actor: langsmith.metadata.user_id
first_chunk_events: new_token
not_providers: [langchain, langgraph, langsmith]
bag_prefixes: langsmith.metadata.
tags:
  langsmith.span.kind: checked
  langsmith.span.tags: label
  langsmith.trace.name: name
  langsmith.trace.session_id: hash
  langsmith.trace.session_name: setting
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
