# Microsoft Agent Framework writes the standard keys, and keys of its own for workflows.
name: ms-agent-framework
title: Microsoft Agent Framework
checked: Recording of 1.26.0
applies_to: {scope: agent_framework}
rank: 60
fields:
  kind: {key: [executor.id, edge_group.type], values: {"*": other}}
  error_type: build.error.type
  error_message: build.error.message
usage: {input_includes_cache: true, output_includes_reasoning: true}
not_providers: microsoft.agent
tags:
  agent_framework.function.invocation.duration: number
  agent_framework.function.name: name
  build.error.message: error_text
  build.error.type: name
  edge_group.delivered: number
  edge_group.delivery_status: name
  edge_group.id: id
  edge_group.type: name
  executor.id: name
  executor.type: name
  message.destination_executor_id: name
  message.payload_type: name
  microsoft.agent-framework: number
  workflow.definition: content
  workflow.description: content
  workflow.id: id
  workflow_builder.description: content
  workflow_builder.name: name
