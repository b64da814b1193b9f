name: strands
title: Strands
checked: Recording of 1.72.0
rank: 62
fields:
  kind: {key: gen_ai.operation.name, values: {execute_event_loop_cycle: other}}
  level: tool.status
usage:
  only_for: {scope: strands.*, has: gen_ai.agent.name}
  may_be_cumulative: true
not_providers: strands
tags:
  event_loop.cycle_id: id
  event_loop.parent_cycle_id: id
  gen_ai.agent.tools: name
  gen_ai.event.end_time: checked
  gen_ai.event.start_time: checked
  gen_ai.tool.status: checked
  tool.result: content
  tool.status: checked
