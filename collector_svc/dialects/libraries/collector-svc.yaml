# What an earlier instance of this service wrote.
name: collector-svc
rank: 0
fields:
  cost: collector.cost.reported
  refusal: collector.output.refused
  tool_arguments_hash: collector.tool.args_hash
