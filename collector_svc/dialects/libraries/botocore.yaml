# OpenTelemetry's instrumentation of the AWS SDK passes on Bedrock's input count as it comes.
name: botocore
title: AWS SDK (botocore)
checked: No recording
applies_to: {scope: opentelemetry.instrumentation.botocore*}
usage: {input_includes_cache: false}
tags:
  aws.bedrock.guardrail.id: checked
  aws.bedrock.knowledge_base.id: checked
