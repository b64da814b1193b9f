"""Where each instrumentation keeps each fact. Earlier keys win; `*` stands for one part of a key."""


def _keys(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Values that repeat from span to span, so that their reading can be cached.
TRAITS = {
    "kind": _keys("""
        kind gen_ai.operation.name openinference.span.kind ai.operationId llm.request.type
        traceloop.span.kind langfuse.observation.type langsmith.span.kind mlflow.spanType
        gen_ai.span.kind mcp.method.name litellm.call_type"""),
    "provider": _keys("""
        gen_ai.provider.name llm.provider gen_ai.system ai.model.provider llm.system llm.vendor
        langfuse.observation.metadata.ls_provider langsmith.metadata.ls_provider mlflow.llm.provider"""),
    "request_model": _keys("""
        gen_ai.request.model llm.request.model_name llm.request.model ai.model.id
        langfuse.observation.metadata.ls_model_name langsmith.metadata.ls_model_name"""),
    "response_model": _keys("""
        gen_ai.response.model llm.response.model_name llm.response.model ai.response.model llm.model_name
        embedding.model_name langfuse.observation.model.name mlflow.llm.model llm.*.model"""),
    # Keys that other software uses too, and so do not make a span a model or tool call.
    "plain_model": _keys("model model_name"),
    "entity": _keys("traceloop.entity.name"),
    "finish_reason": _keys("""
        gen_ai.response.finish_reasons gen_ai.response.finish_reason gen_ai.response.stop_reason
        gen_ai.completion.*.finish_reason llm.finish_reason llm.response.finish_reason
        llm.response.stop_reason ai.response.finishReason ai.finishReason anthropic.message.stop_reason
        langfuse.observation.metadata.finish_reason llm.*.stop_reason"""),
    "service_tier": _keys("""
        openai.response.service_tier gen_ai.openai.response.service_tier anthropic.response.service_tier
        gen_ai.response.service_tier langfuse.observation.metadata.service_tier llm.*.service_tier
        openai.request.service_tier gen_ai.openai.request.service_tier gen_ai.request.service_tier"""),
    "tool": _keys("gen_ai.tool.name tool.name ai.toolCall.name mcp.tool.name tool"),
    "agent": _keys("gen_ai.agent.name agent.name agent_name langfuse.observation.metadata.lc_agent_name"),
    "prompt_version": _keys("""
        prompt.version gen_ai.prompt.version llm.prompt_template.version
        langfuse.observation.prompt.version traceloop.prompt.version"""),
    "prompt_template": _keys("""
        prompt.template gen_ai.prompt.name langfuse.observation.prompt.name traceloop.prompt.key"""),
    "policy_decision": _keys("policy_decision"),
    "policy_rule": _keys("policy_rule"),
    "cache_hit": _keys("litellm.cache_hit"),
    "streaming": _keys("""
        gen_ai.request.stream gen_ai.request.is_stream gen_ai.is_streaming llm.is_streaming"""),
    "output_type": _keys("gen_ai.output.type"),
}

# In the order of `facts.Usage`, with the total last.
COUNTS = {
    "input_tokens": _keys("""
        gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt llm.usage.prompt_tokens
        ai.usage.inputTokens ai.usage.promptTokens ai.usage.tokens input_tokens
        gen_ai.aggregated_usage.input_tokens"""),
    "output_tokens": _keys("""
        gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion
        llm.usage.completion_tokens ai.usage.outputTokens ai.usage.completionTokens output_tokens
        gen_ai.aggregated_usage.output_tokens"""),
    "cache_read_tokens": _keys("""
        gen_ai.usage.cache_read.input_tokens gen_ai.usage.cache_read_input_tokens
        gen_ai.usage.cache_read_tokens gen_ai.usage.cached_tokens gen_ai.usage.cached_input_tokens
        gen_ai.usage.input_tokens.cached gen_ai.usage.input_tokens.cache_read
        gen_ai.usage.*.cached_tokens gen_ai.usage.details.cache_read_tokens
        gen_ai.usage.details.cache_read_input_tokens gen_ai.usage.details.cached_content_tokens
        llm.token_count.prompt_details.cache_read llm.usage.cache_read_input_tokens
        ai.usage.inputTokenDetails.cacheReadTokens ai.usage.cachedInputTokens cache_read_tokens
        gen_ai.aggregated_usage.cache_read.input_tokens"""),
    "cache_write_tokens": _keys("""
        gen_ai.usage.cache_creation.input_tokens gen_ai.usage.cache_write.input_tokens
        gen_ai.usage.cache_creation_input_tokens gen_ai.usage.cache_write_input_tokens
        gen_ai.usage.cache_write_tokens gen_ai.usage.cache_creation_tokens
        gen_ai.usage.input_tokens.cache_write gen_ai.usage.details.cache_write_tokens
        gen_ai.usage.details.cache_creation_input_tokens llm.token_count.prompt_details.cache_write
        llm.usage.cache_creation_input_tokens ai.usage.inputTokenDetails.cacheWriteTokens
        cache_write_tokens cache_creation_tokens gen_ai.aggregated_usage.cache_creation.input_tokens"""),
    "reasoning_tokens": _keys("""
        gen_ai.usage.reasoning.output_tokens gen_ai.usage.reasoning_tokens llm.usage.reasoning_tokens
        gen_ai.usage.output_tokens.reasoning gen_ai.usage.*.reasoning_tokens
        gen_ai.usage.details.thinking_tokens gen_ai.usage.details.thoughts_tokens
        gen_ai.usage.thoughts_tokens llm.token_count.completion_details.reasoning
        ai.usage.outputTokenDetails.reasoningTokens ai.usage.reasoningTokens reasoning_tokens
        gen_ai.aggregated_usage.reasoning.output_tokens"""),
    "cache_write_1h_tokens": _keys("anthropic.usage.cache_creation.ephemeral_1h_input_tokens"),
    "input_audio_tokens": _keys("gen_ai.usage.audio.input_tokens llm.token_count.prompt_details.audio"),
    "output_audio_tokens": _keys("gen_ai.usage.audio.output_tokens llm.token_count.completion_details.audio"),
    "total_tokens": _keys("""
        gen_ai.usage.total_tokens llm.token_count.total llm.usage.total_tokens ai.usage.totalTokens
        total_tokens"""),
}

# The standard keys for the fields of `facts.Usage`. The first is added to a span that has none.
STANDARD_COUNTS = {
    "input": ("gen_ai.usage.input_tokens",),
    "output": ("gen_ai.usage.output_tokens",),
    "cache_read": ("gen_ai.usage.cache_read.input_tokens",),
    "cache_write": ("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
    "reasoning": ("gen_ai.usage.reasoning.output_tokens",),
}

# Names inside a usage object that is kept as JSON or a Python repr, in lower case without underscores.
NESTED_COUNTS = {
    "input_tokens": _keys("input inputtokens prompttokens prompttokencount"),
    "output_tokens": _keys("output outputtokens completiontokens candidatestokencount"),
    "cache_read_tokens": _keys("""
        cachedtokens cachereadinputtokens inputcacheread inputcachedtokens cachedcontenttokencount
        cacheread cachereadtokens promptcachehittokens inputprioritycacheread inputflexcacheread"""),
    "cache_write_tokens": _keys("""
        cachecreationinputtokens cachewriteinputtokens cachewritetokens cachecreationtokens
        inputcachecreation inputcachewrite cachecreation"""),
    "reasoning_tokens": _keys("""
        reasoningtokens thinkingtokens outputreasoning outputreasoningtokens thoughtstokencount reasoning"""),
    "cache_write_1h_tokens": _keys("ephemeral1hinputtokens inputcachecreation1h"),
    "cache_write_5m_tokens": _keys("ephemeral5minputtokens inputcachecreation5m"),
    "input_audio_tokens": _keys("inputaudio inputaudiotokens promptaudiotokens"),
    "output_audio_tokens": _keys("outputaudio outputaudiotokens completionaudiotokens"),
    "total_tokens": _keys("total totaltokens totaltokencount"),
}

# Prefixes of scopes whose input count leaves out the cache, though their keys say otherwise.
SCOPES_WITHOUT_CACHE_IN_INPUT = (
    "openlit.instrumentation.anthropic",
    "openlit.instrumentation.bedrock",
    "opentelemetry.instrumentation.botocore",
)

# Where this key is, the output count leaves out reasoning.
KEY_OF_REASONING_APART = "gen_ai.usage.experimental.reasoning_tokens"
# Where content capture is off, this key holds `{}` whatever the arguments were.
KEY_OF_BLANKED_ARGUMENTS = "gcp.vertex.agent.tool_call_args"

# Signs of an error that a span can carry though its operation succeeded.
SIGNALS = {
    "schema_valid": _keys("schema_valid"),
    "guardrail_triggered": _keys("guardrail_triggered guardrail.triggered gen_ai.guardrail.triggered"),
    "injection_detected": _keys("injection_detected prompt_injection_detected"),
    "refusal": _keys("gen_ai.completion.*.refusal collector.output.refused"),
    "eval_score": _keys("eval_score gen_ai.evaluation.score.value"),
    "eval_label": _keys("gen_ai.evaluation.score.label"),
    "user_feedback": _keys("user_feedback"),
}

# Content, which is parsed only when something asks for it.
CONTENT = {
    "tool_arguments": _keys("""
        gen_ai.tool.call.arguments ai.toolCall.args ai.toolCall.input tool_arguments gen_ai.tool.arguments
        gen_ai.tool.args gcp.vertex.agent.tool_call_args tool.arguments"""),
    "input": _keys("""
        input.value traceloop.entity.input langfuse.observation.input mlflow.spanInputs gen_ai.tool.input"""),
    "output": _keys("""
        gen_ai.output.messages output.value langfuse.observation.output gcp.vertex.agent.llm_response
        llm.*.choices mlflow.spanOutputs gen_ai.completion"""),
    "output_text": _keys("""
        gen_ai.completion.0.content llm.output_messages.0.message.content
        llm.output_messages.0.message.contents.*.message_content.text ai.response.object ai.response.text"""),
    "output_tool_calls": _keys("ai.response.toolCalls"),
    "output_tool_name": _keys("""
        gen_ai.completion.*.tool_calls.*.name gen_ai.completion.*.function_call.name
        llm.output_messages.*.message.tool_calls.*.tool_call.function.name"""),
    "tool_definitions": _keys("gen_ai.tool.definitions ai.prompt.tools llm.tools.*.tool.json_schema"),
    "defined_tool_name": _keys("llm.request.functions.*.name gen_ai.tool.*.name"),
    "tool_schema": _keys("gen_ai.tool.json_schema tool.json_schema tool.parameters"),
    "output_schema": _keys("""
        gen_ai.request.structured_output_schema llm.request.structured_output_schema ai.schema
        gen_ai.request.response_format gen_ai.openai.request.response_format llm.*.response_format"""),
    "parameters": _keys("""
        llm.invocation_parameters embedding.invocation_parameters langfuse.observation.model.parameters
        model_request_parameters"""),
}

OTHERS = {
    "usage": _keys("""
        langfuse.observation.usage_details metadata.usage_object llm.*.usage mlflow.chat.tokenUsage
        gen_ai.usage.input_token_details gen_ai.usage.output_token_details"""),
    "response_with_usage": _keys("gcp.vertex.agent.llm_response"),
    "cost": _keys("""
        collector.cost.reported gen_ai.usage.cost llm.cost.total gen_ai.cost.total_cost litellm.cost.total
        operation.cost gen_ai.usage.total_cost cost_units langfuse.observation.cost_details"""),
    "response_id": _keys("gen_ai.response.id ai.response.id langfuse.observation.metadata.id llm.*.id"),
    "tool_call_id": _keys("""
        gen_ai.tool.call.id ai.toolCall.id tool.id tool_call.id
        langfuse.observation.metadata.tool_call_id"""),
    "actor": _keys("""
        actor user.id enduser.id langfuse.user.id gen_ai.user gen_ai.request.user llm.user
        traceloop.association.properties.user_id ai.telemetry.metadata.userId ai.telemetry.metadata.user_id
        langfuse.trace.metadata.user_id langfuse.observation.metadata.user_id langsmith.metadata.user_id
        metadata.user_api_key_end_user_id llm.*.user metadata.user_api_key_user_id user.email
        enduser.pseudo.id"""),
    "metadata": _keys("metadata"),
    "first_chunk_seconds": _keys("""
        gen_ai.response.time_to_first_chunk gen_ai.client.operation.time_to_first_chunk
        gen_ai.latency.time_to_first_token gen_ai.server.time_to_first_token"""),
    "first_chunk_milliseconds": _keys("ai.response.msToFirstChunk ai.stream.msToFirstChunk"),
    "first_chunk_time": _keys("langfuse.observation.completion_start_time"),
    "chunk_seconds": _keys("gen_ai.client.operation.time_per_output_chunk"),
    "error_type": _keys("error.type exception.type"),
    "error_code": _keys("""
        error.code litellm.provider.error.code rpc.response.status_code http.response.status_code
        http.status_code"""),
    "error_message": _keys("error.message exception.message langfuse.observation.status_message"),
    "level": _keys("langfuse.observation.level gen_ai.tool.status tool.status"),
    "eval_name": _keys("gen_ai.evaluation.name eval_name"),
    "token_budget": _keys("token_budget"),
    "cost_budget": _keys("cost_budget"),
}

KEYS = TRAITS | COUNTS | SIGNALS | CONTENT | OTHERS

FIRST_CHUNK_EVENTS = frozenset(
    {
        "First Token Stream Event",
        "ai.stream.firstChunk",
        "gen_ai.content.completion.chunk",
        "llm.content.completion.chunk",
        "new_token",
    }
)
