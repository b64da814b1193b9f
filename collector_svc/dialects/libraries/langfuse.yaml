name: langfuse
title: Langfuse
checked: Recording of 5.4.0
rank: 50
fields:
  session: langfuse.session.id
  kind: langfuse.observation.type
  provider: langfuse.observation.metadata.ls_provider
  request_model: langfuse.observation.metadata.ls_model_name
  response_model: langfuse.observation.model.name
  response_id: langfuse.observation.metadata.id
  finish_reason: langfuse.observation.metadata.finish_reason
  service_tier: langfuse.observation.metadata.service_tier
  first_chunk_time: langfuse.observation.completion_start_time
  parameters: langfuse.observation.model.parameters
  usage: langfuse.observation.usage_details
  cost: {key: langfuse.observation.cost_details, rank: 90}
  tool_call_id: langfuse.observation.metadata.tool_call_id
  agent: {key: langfuse.observation.metadata.lc_agent_name, rank: 90}
  actor:
    - {key: langfuse.user.id, rank: 18}
    - langfuse.trace.metadata.user_id
    - langfuse.observation.metadata.user_id
  prompt_version: langfuse.observation.prompt.version
  prompt_template: langfuse.observation.prompt.name
  request: {key: langfuse.observation.input, rank: 18}
  input: langfuse.observation.input
  output: langfuse.observation.output
  error_message: langfuse.observation.status_message
  level: langfuse.observation.level
bag_prefixes: [langfuse.observation.metadata., langfuse.trace.metadata.]
tags:
  langfuse.environment: setting
  langfuse.experiment.dataset.id: id
  langfuse.experiment.id: id
  langfuse.experiment.item.id: id
  langfuse.experiment.item.root_observation_id: id
  langfuse.experiment.name: name
  langfuse.internal.*: number
  langfuse.observation.completion_start_time: checked
  langfuse.observation.cost_details: number
  langfuse.observation.input: messages
  langfuse.observation.level: checked
  langfuse.observation.metadata: bag
  langfuse.observation.model.name: checked
  langfuse.observation.model.parameters: bag
  langfuse.observation.output: messages
  langfuse.observation.prompt.name: name
  langfuse.observation.prompt.version: checked
  langfuse.observation.status_message: error_text
  langfuse.observation.type: checked
  langfuse.observation.usage_details: number
  langfuse.release: checked
  langfuse.session.id: hash
  langfuse.tags: label
  langfuse.trace.input: messages
  langfuse.trace.metadata: bag
  langfuse.trace.name: name
  langfuse.trace.output: messages
  langfuse.trace.tags: label
  langfuse.user.id: hash
  langfuse.version: checked
  public_key: redact
bag_tags:
  langfuse_session_id: hash
  langfuse_user_id: hash
