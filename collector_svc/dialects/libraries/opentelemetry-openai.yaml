name: opentelemetry-openai
title: OpenTelemetry's OpenAI instrumentation (`openai-v2`)
checked: Recording
applies_to: {scope: opentelemetry.instrumentation.openai_v2}
usage: {omits_cache: true}
