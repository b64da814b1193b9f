# What OpenInference's CrewAI instrumentor adds to the OpenInference keys. A crew's output repeats the sum of its
# calls' usage, so the crew must not be taken for a call.
name: crewai
title: CrewAI
checked: Recording of 1.15.44
applies_to: {scope: openinference.instrumentation.crewai}
rank: 18
fields:
  kind: {key: [crew_key, flow_id], values: {"*": workflow}}
  agent: graph.node.id
not_providers: crew*ai
tags:
  agent.backstory: content
  agent.goal: content
  crew_agents: content
  crew_inputs: content
  crew_key: id
  crew_tasks: content
  flow.node.name: name
  flow.node.type: token
  flow_inputs: content
  formatted_description: content
  formatted_expected_output: content
  kickoff_id: id
  task_id: account   # hashed, since elsewhere it may be a person's record
  task_key: account
  task_name: content   # a task with no name goes by its description
  tool.cache_function: name
  tool.current_usage_count: number
  tool.description_updated: number
  tool.max_usage_count: number
  tool.result_as_answer: number
