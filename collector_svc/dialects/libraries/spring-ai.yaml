# Spring AI, through Micrometer, which sends every value as text.
name: spring-ai
title: Spring AI
checked: Source of 1.1.8 and 2.0.1
rank: 40
fields:
  session: spring.ai.chat.client.conversation.id
  kind:
    - {key: spring.ai.kind, values: {tool_call: tool, "*": other}}
    - {key: db.vector.query.top_k, values: {"*": retrieval}}
  provider: {key: gen_ai.system, values: {openai_sdk: openai}, rank: 12}
  tool: spring.ai.tool.definition.name
  tool_call_id: spring.ai.tool.call.id
  tool_arguments: spring.ai.tool.call.arguments
  tool_schema: spring.ai.tool.definition.schema
# 1.x has no keys for the cache, and adds a tool loop's earlier rounds to each later call. 2.0 does neither, but no
# attribute says which version wrote a span.
usage:
  only_for: {scope: org.springframework.boot}
  input_includes_cache: as_provider
  may_be_cumulative: true
not_providers: spring?ai
tags:
  db.search.similarity_metric: checked
  db.vector.dimension_count: number
  db.vector.field_name: name
  db.vector.query.content: content
  db.vector.query.filter: content
  db.vector.query.response.documents: content
  db.vector.query.similarity_threshold: number
  db.vector.query.top_k: number
  gen_ai.request.image.response_format: checked
  gen_ai.request.image.size: checked
  gen_ai.request.image.style: checked
  spring.ai.advisor.name: name
  spring.ai.advisor.order: number
  spring.ai.chat.client.advisors: name
  spring.ai.chat.client.conversation.id: hash
  spring.ai.chat.client.stream: number
  spring.ai.chat.client.tool.names: name
  spring.ai.kind: checked
  spring.ai.model.request.tool.names: name
  spring.ai.tool.call.arguments: content
  spring.ai.tool.call.id: id
  spring.ai.tool.call.result: content
  spring.ai.tool.definition.description: content
  spring.ai.tool.definition.name: name
  spring.ai.tool.definition.schema: content
  spring.ai.tool.type: checked
