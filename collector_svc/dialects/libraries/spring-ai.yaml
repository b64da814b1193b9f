name: spring-ai
not_providers: spring?ai
tags:
  spring.ai.advisor.name: name
  spring.ai.chat.client.conversation.id: hash
  spring.ai.kind: checked
  spring.ai.tool.call.arguments: content
  spring.ai.tool.call.result: content
  spring.ai.tool.definition.name: name
