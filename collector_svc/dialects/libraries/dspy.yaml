# OpenInference's DSPy instrumentor writes no counts. They are only in the repr of the response, in `output.value`.
name: dspy
title: DSPy
checked: Recording of 3.5.1
applies_to: {scope: openinference.instrumentation.dspy, has: llm.model_name}
rank: 18
fields:
  request_model: llm.model_name
  server_address: {key: llm.invocation_parameters, path: api_base}
not_providers: dspy
