# OpenLIT writes the standard keys, but passes on these two providers' input counts as they come.
name: openlit
title: OpenLIT
checked: Recording of 1.45.0
usage:
  - only_for: {scope: [openlit.instrumentation.anthropic*, openlit.instrumentation.bedrock*]}
    input_includes_cache: false
  - only_for: {scope: openlit.instrumentation.openai*}
    counts_streams_itself: true
tags:
  gen_ai.application_name: setting
  gen_ai.endpoint: checked
  gen_ai.environment: setting
  gen_ai.sdk.version: checked
  openlit.agent.version_hash: checked
