# Semantic Kernel for Python. Its messages go to log records, as GenAI events.
name: semantic-kernel
title: Semantic Kernel
checked: Recording of 1.45.0
applies_to: {scope: semantic_kernel.*}
rank: 60
not_providers: semantic*kernel
tags:
  CHAT_MESSAGE_INDEX: number
  semantic_kernel.function.name: name
  sk.available_functions: name
