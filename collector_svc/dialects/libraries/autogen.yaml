# AutoGen traces agents and tools with the standard keys. Model calls need an instrumentor of the provider's SDK.
name: autogen
title: AutoGen
checked: Recording of 0.7.5
not_providers: autogen
tags:
  messaging.message.type: name
  recipient_agent_class: name
  recipient_agent_type: name
  sender_agent_class: name
  sender_agent_type: name
