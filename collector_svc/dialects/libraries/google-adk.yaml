name: google-adk
title: Google ADK
checked: Recording of 2.17.1
rank: 54
fields:
  session: gcp.vertex.agent.session_id
  # After parallel tool calls it adds a span of this name, which calls nothing itself.
  not_a_call: {key: gen_ai.tool.name, values: {(merged tools): "true"}}
  usage: {key: gcp.vertex.agent.llm_response, path: usage_metadata}
  # With content capture off, the arguments are `{}` whatever they were.
  tool_arguments: {key: gcp.vertex.agent.tool_call_args, ignore: "{}", rank: 80}
  output: gcp.vertex.agent.llm_response
usage:
  only_for: {has: gen_ai.usage.experimental.reasoning_tokens}
  output_includes_reasoning: false
not_providers: gcp.vertex.agent
tags:
  gcp.vertex.agent.data: content
  gcp.vertex.agent.event_id: id
  gcp.vertex.agent.invocation_id: id
  gcp.vertex.agent.llm_request: messages
  gcp.vertex.agent.llm_response: messages
  gcp.vertex.agent.session_id: hash
  gcp.vertex.agent.tool_call_args: content
  gcp.vertex.agent.tool_response: content
  gcp.vertex.agent.user_id: hash
