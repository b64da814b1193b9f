"""The values that dialects use, and their standard spellings. Lookups are in lower case."""

import re

from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL, OTHER, POLICY, RETRIEVAL, TOOL, Kind

_OPERATIONS: dict[tuple[Kind, str], str] = {
    (MODEL, "chat"): """
        chat llm model.invoke generation chat_model acompletion responses aresponses anthropic_messages
        ai.generatetext.dogenerate ai.streamtext.dostream ai.generateobject.dogenerate
        ai.streamobject.dostream""",
    (MODEL, "text_completion"): "text_completion atext_completion completion",
    (MODEL, "generate_content"): "generate_content agenerate_content",
    (EMBEDDING, "embeddings"): "embeddings embedding aembedding embed ai.embed.doembed ai.embedmany.doembed",
    (TOOL, "execute_tool"): "execute_tool tool tool.call tools/call ai.toolcall call_mcp_tool",
    (RETRIEVAL, "retrieval"): "retrieval retriever retrieve vectordb",
    (AGENT, "invoke_agent"): """
        invoke_agent agent ai.generatetext ai.streamtext ai.generateobject ai.streamobject""",
    (AGENT, "create_agent"): "create_agent",
    (AGENT, "invoke_workflow"): "invoke_workflow workflow",
    (POLICY, ""): "policy.check guardrail",
    # Steps of a framework, which may name a model and repeat usage but call nothing themselves.
    (OTHER, ""): """
        chain task step agent_step execute_event_loop_cycle prompt parser evaluator reranker
        ai.embed ai.embedmany""",
}
OPERATIONS = {word: meaning for meaning, words in _OPERATIONS.items() for word in words.split()}

_PROVIDERS = {
    "openai": "openai text-completion-openai",
    "anthropic": "anthropic",
    "aws.bedrock": "aws amazon bedrock aws_bedrock amazon_bedrock amazon-bedrock bedrock_converse",
    "azure.ai.openai": "azure azure_openai azure-openai azureopenai az.ai.openai",
    "azure.ai.inference": "az.ai.inference azure_ai",
    "gcp.gemini": "gemini google_genai google-gla google.generative-ai",
    "gcp.vertex_ai": "vertex vertex_ai vertexai vertex_ai_beta google_vertexai google-vertex google.vertex",
    "gcp.gen_ai": "google",
    "mistral_ai": "mistral mistralai",
    "x_ai": "xai x-ai",
    "cohere": "cohere cohere_chat",
    "deepseek": "",
    "groq": "",
    "perplexity": "",
    "openrouter": "",
    "together": "together_ai togetherai",
    "fireworks": "fireworks_ai",
    "ibm.watsonx.ai": "watsonx",
    "ollama": "ollama_chat",
    "vllm": "hosted_vllm",
}
PROVIDERS = {word: name for name, words in _PROVIDERS.items() for word in (name, *words.split())}

# What some libraries write in place of the provider.
FRAMEWORKS = re.compile(
    r"lang(chain|graph|smith)|litellm|strands|gcp\.vertex\.agent|crew_?ai|llama.?index|autogen|haystack"
    r"|pydantic|openai.agents|semantic.kernel|microsoft\.agent|agno|dspy|smolagents|spring.ai|mastra|vercel"
    r"|unknown|_other"
)

BEDROCK_MODEL = re.compile(
    r"arn:aws[\w-]*:bedrock:|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\.\w"
)
MAKERS = {
    "aws.bedrock": BEDROCK_MODEL,
    "openai": re.compile(r"gpt-(?!oss)|chatgpt|o\d\b|text-embedding-(3|ada)"),
    "anthropic": re.compile(r"claude"),
    "gcp.gen_ai": re.compile(r"(models/)?gemini"),
    "x_ai": re.compile(r"grok"),
}

# The gravest first: of several choices, it is the one that the span is known by.
_FINISH_REASONS = {
    "length": """
        length max_tokens max_output_tokens maxtokens max_completion_tokens model_length token_limit
        token_limit_reached max_tokens_reached incomplete""",
    "context_overflow": "model_context_window_exceeded",
    "content_filter": """
        content_filter content_filtered contentfilter safety recitation blocklist prohibited_content spii
        image_safety image_prohibited_content model_armor error_toxic""",
    "guardrail": "guardrail_intervened",
    "malformed_tool_call": "malformed_function_call malformed_tool_use malformed_model_output",
    "refusal": "refusal",
    "error": "error failed",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    "stop": "stop end_turn stop_sequence complete completed eos eos_token",
}
FINISH_REASONS = {word: name for name, words in _FINISH_REASONS.items() for word in words.split()}
FINISH_ORDER = tuple(_FINISH_REASONS)

_DECISIONS = {
    "allow": "allow allowed permit",
    "deny": "deny denied block blocked reject rejected",
    "approve": "approve approved",
}
DECISIONS = {word: name for name, words in _DECISIONS.items() for word in words.split()}

NEGATIVE_FEEDBACK = frozenset(
    {"negative", "thumbs_down", "thumbsdown", "down", "downvote", "bad", "dislike", "unhelpful", "👎"}
)
FAILING_LABELS = frozenset(
    {"fail", "failed", "incorrect", "irrelevant", "not_relevant", "hallucinated", "unfaithful", "toxic"}
)
PASSING_LABELS = frozenset({"pass", "passed", "correct", "relevant", "factual", "faithful", "non_toxic"})

# Response ids that a framework made up, and which so cannot tell two spans' calls apart.
INVENTED_ID = re.compile(rb"(lc_)?run-|aitxt-|aiobj-|chatcmpl-[0-9a-f]{8}-[0-9a-f]{4}-")

MERGED_TOOLS = "(merged tools)"  # a span that Google ADK adds after parallel tool calls

REDACTED = "<REDACTED>"  # what an earlier instance of this service leaves of content
