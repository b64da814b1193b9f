name: opentelemetry-openai
title: OpenTelemetry `openai-v2`
checked: Recording of 2.4b0
applies_to: {scope: opentelemetry.instrumentation.openai_v2}
usage: {omits_cache: true}
