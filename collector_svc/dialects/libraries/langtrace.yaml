# Langtrace passes on each provider's input count as it comes, and has no cache count for streams or the Responses API.
name: langtrace
title: Langtrace
checked: Recording of 3.8.21
applies_to: {has: langtrace.sdk.name}
rank: 40
fields:
  kind: {key: gen_ai.operation.name, values: {openai.responses.create: model}}
  response_id: gen_ai.response_id
usage: {input_includes_cache: as_provider}
tags:
  gen_ai.response_id: id
  langtrace.sdk.name: checked
  langtrace.service.name: checked
  langtrace.service.type: checked
  langtrace.service.version: checked
  langtrace.version: checked
