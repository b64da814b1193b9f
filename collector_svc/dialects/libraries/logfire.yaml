# A streamed call is two spans: the request, and a later one with the answer and the counts. A traced function's
# arguments go under their own names, and so have no tags.
name: logfire
title: Logfire
checked: Recording of 6.2.0
applies_to: {scope: [logfire.openai, logfire.anthropic]}
rank: 60
fields:
  is_log: {key: logfire.span_type, values: {log: "true"}}
  usage: gen_ai.usage.raw
usage:
  only_for: {has: gen_ai.usage.cache_read.input_tokens}
  input_includes_cache: true
  output_includes_reasoning: true
captions: logfire.msg
tags:
  async: number
  duration: number
  logfire.exception.fingerprint: id
  logfire.json_schema: bag
  logfire.level_num: number
  logfire.msg: content
  logfire.msg_template: name
  logfire.scrubbed: redact   # quotes what it matched, and the path to it
  logfire.span_type: checked
  logfire.tags: label
  logfire.version: checked
  request_data: messages
  response_data: messages
  return: content
