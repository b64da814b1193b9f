import pytest

from collector_svc.processors.errors.signatures import Signature, Signatures
from tests.support.offline import Processed, processed
from tests.support.spans import chat, request, span
from tests.support.trace import tool

PLAN = "You exceeded your current quota, please check your plan and billing details."

# By what an error is: who words it so, its type if that matters, and its message.
WORDINGS = {
    ("provider_error", "rate_limit"): [
        ("OpenAI", "", "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 41000."),
        ("Azure", "", "Requests to the ChatCompletions_Create Operation have exceeded token rate limit"),
        ("Anthropic", "", "This request would exceed the rate limit for your organization"),
        ("Gemini", "ClientError", f"429 RESOURCE_EXHAUSTED. {PLAN} 'quotaId': 'GenerateRequestsPerMinute'"),
        ("Gemini by its link", "", f"{PLAN} See https://ai.google.dev/gemini-api/docs/rate-limits."),
        ("Gemini by its type", "google.api_core.exceptions.ResourceExhausted", f"429 {PLAN}"),
        ("Gemini by its advice", "", f"{PLAN} Please retry in 9.2s."),
        ("Vertex", "", "Quota exceeded for aiplatform.googleapis.com/generate_content_requests_per_minute"),
        ("Vertex, shared", "", "Resource has been exhausted (e.g. check quota)."),
        ("Bedrock", "", "Too many tokens, please wait before trying again."),
        ("Mistral", "", "Service tier capacity exceeded for this model."),
        ("Cohere", "", "You are using a Trial key, which is limited to 10 API calls / minute."),
        ("Groq", "413", "Request too large for model `llama` on tokens per minute (TPM): Limit 6000"),
        ("OpenRouter", "", "Rate limit exceeded: free-models-per-day. Add 10 credits to unlock more"),
    ],
    ("cost_error", "context_overflow"): [
        ("OpenAI", "", "Your input exceeds the context window of this model."),
        ("OpenAI, by limit", "", "Input tokens exceed the configured limit of 272000 tokens."),
        ("Anthropic", "", "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
        ("Gemini", "", "The input token count (1196265) exceeds the maximum number of tokens allowed"),
        ("Vertex", "", "the input token count is 40000 but model only supports up to 32768"),
        ("Bedrock", "ValidationException", "Input is too long for requested model."),
        (
            "Mistral",
            "",
            "Prompt contains 140000 tokens, too large for model with 131072 maximum context length",
        ),
        ("Cohere", "", "too many tokens: total number of tokens in the prompt cannot exceed 4081"),
        ("Groq", "", "Please reduce the length of the messages or completion."),
        ("xAI", "", "This model's maximum prompt length is 131072 but the request contains 537812 tokens."),
        ("Together", "", "Input length 140000 exceeds the maximum allowed input length of 131072 tokens."),
        ("Together, other", "", "The input (40000 tokens) is longer than the model's context length (32768"),
        ("Fireworks", "", "The prompt is too long: 140000, model maximum context length: 131071"),
        ("OpenRouter", "", "This endpoint's maximum context length is 131072 tokens."),
        ("vLLM", "", "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        ("TGI", "", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."),
        ("TGI, input alone", "", "Input validation error: `inputs` must have less than 1024 tokens."),
        ("Ollama", "", "the input length exceeds the context length"),
        ("llama.cpp", "", "the request exceeds the available context size, try increasing it"),
    ],
    ("cost_error", "quota"): [
        ("OpenAI", "openai.RateLimitError", f"Error code: 429 - {PLAN}"),
        ("OpenAI by its code", "insufficient_quota", PLAN),
        ("OpenAI beside Gemini", "", f"{PLAN} 'code': 'insufficient_quota'. Fallbacks: gemini-2.5-flash"),
        ("Anthropic", "", "Your credit balance is too low to access the Anthropic API."),
        ("Gemini, for the day", "", f"429 RESOURCE_EXHAUSTED. {PLAN} 'quotaId': 'GenerateRequestsPerDay'"),
        ("Cohere", "429", "You are using a Trial key, which is limited to 1000 API calls / month."),
        (
            "xAI",
            "429",
            "Your team has either used all available credits or reached its monthly spending limit.",
        ),
        ("DeepSeek", "", "Insufficient Balance"),
        ("Together", "", "Error code: 402 - Credit limit exceeded."),
        ("Fireworks", "412", "Account x is suspended, possibly due to reaching the monthly spending limit"),
        ("OpenRouter", "", "This request requires more credits, or fewer max_tokens."),
    ],
    ("provider_error", "auth"): [
        ("OpenAI and xAI", "", "Incorrect API key provided: sk-***"),
        ("Azure", "", "Access denied due to invalid subscription key or wrong API endpoint."),
        ("Anthropic", "", "invalid x-api-key"),
        ("Gemini", "400", "API key expired. Please renew the API key."),
        ("Vertex", "google.auth.exceptions.DefaultCredentialsError", ""),
        ("Bedrock", "", "The security token included in the request is invalid."),
        ("Cohere", "", "invalid api token"),
        ("DeepSeek", "", "Authentication Fails, Your api key: ****abcd is invalid"),
        ("Fireworks", "", "The API key you provided is invalid."),
        ("OpenRouter", "", "No auth credentials found"),
    ],
    ("none", "cancelled"): [
        ("asyncio", "asyncio.exceptions.CancelledError", ""),
        ("trio", "trio.Cancelled", ""),
        ("JavaScript", "AbortError", ""),
        ("JavaScript, by a numeric code", "20", "This operation was aborted"),
        ("OpenAI's and Anthropic's SDKs", "APIUserAbortError", ""),
        ("The same, as a plain error", "Error", "Request was aborted."),
        (".NET", "System.OperationCanceledException", ""),
        (".NET task", "System.Threading.Tasks.TaskCanceledException", "A task was canceled."),
        ("Java", "java.util.concurrent.CancellationException", ""),
        ("Go", "*url.Error", 'Post "https://llm.example/v1/chat": context canceled'),
        ("gRPC", "CANCELLED", ""),
        ("gRPC in Go", "", "rpc error: code = Canceled desc = grpc: the client is closing"),
        ("gRPC in Java", "io.grpc.StatusRuntimeException", "CANCELLED: call already cancelled"),
        ("gRPC in Python", "", "status = StatusCode.CANCELLED"),
    ],
    ("provider_error", "timeout"): [
        (
            ".NET",
            "System.Threading.Tasks.TaskCanceledException",
            "The request was canceled due to the configured HttpClient.Timeout of 100 seconds elapsing.",
        ),
        ("JavaScript", "AbortError", "The operation was aborted due to timeout"),
        ("Kotlin", "kotlinx.coroutines.TimeoutCancellationException", ""),
        ("Go", "", "context deadline exceeded"),
        ("Go's client", "", "net/http: request canceled (Client.Timeout exceeded while awaiting headers)"),
        ("anyio", "CancelledError", "Cancelled via cancel scope 7f3a; reason: deadline exceeded"),
    ],
    None: [
        ("An order", "ValueError", "order cancelled"),
        ("An order's type", "shop.OrderCancelledError", "Cancelled: order 7"),
        ("An order's code", "order.cancelled", ""),
        ("A sentence", "", "refund failed because the operation was canceled. Ask the bank"),
        ("A quoted prompt", "", "bad request: 'why does Go say context canceled here?'"),
        ("A transaction", "Aborted", "409 The operation was aborted."),
        ("A disk", "OSError", "Disk quota exceeded"),
    ],
}


@pytest.mark.parametrize(
    ("expected", "kind", "message"),
    [
        pytest.param(expected, kind, message, id=f"{expected and expected[1]}: {who}")
        for expected, rows in WORDINGS.items()
        for who, kind, message in rows
    ],
)
def test_an_error_is_named_by_its_wording(expected, kind, message):
    assert Signatures([]).diagnose([kind] if kind else [], message) == expected


def test_a_users_signature_can_make_a_cancellation_an_error():
    own = Signature(category="provider_error", reason="gave_up", types=["CancelledError"])
    assert Signatures([own]).diagnose(["CancelledError"], "") == ("provider_error", "gave_up")


@pytest.mark.parametrize(("outer", "reason"), [(None, None), ("TimeoutError: ", "timeout")])
def test_a_cancelled_call_fails_its_run_only_if_a_timeout_cancelled_it(outer, reason):
    root = span(error=outer)
    call = chat(parent=root, error="CancelledError: ")
    left = processed(root, call)
    assert "collector.error.category" not in left.of(call)
    assert left.of(root).get("collector.error.reason") == reason


@pytest.mark.parametrize(
    ("make", "message", "reason"),
    [
        (chat, "Insufficient Balance", "quota"),
        (span, "ValueError: Account 4821 has insufficient balance", "application"),
        (lambda error: tool("pay", error=error), "The card has reached its spending limit", "tool"),
        (span, "APIStatusError: Error code: 402 - Insufficient Balance", "quota"),
        (chat, "Error code: 400 - {'error': {'message': 'No.', 'code': 'json_validate_failed'}}", "parse"),
        (chat, "An error occurred (modelStreamErrorException) when calling ConverseStream", "server"),
        (span, '409 Conflict: {"code": "cancelled"}', "application"),
        (chat, "Invalid json output: {'code': '402'}", "parse"),
        (span, "ToolCallLimitExceededError: 3 of 2 calls", "budget"),
        (span, "MaxTurnsExceeded: Max turns (2) exceeded", "budget"),
        (span, "OutputRetriesExceeded: Exceeded maximum output retries (1)", "schema"),
        (chat, '[{"expected": "number"}]\n\n$ZodError: [{"expected": "number"}]', "schema"),
        (span, "PIIDetectionError: Detected 1 instance(s) of email", "guardrail"),
    ],
)
def test_an_apis_code_counts_anywhere_and_everyday_words_only_on_a_call(make, message, reason):
    failed = make(error=message)
    assert processed(failed).of(failed)["collector.error.reason"] == reason


@pytest.mark.parametrize(
    "message", ["429 RESOURCE_EXHAUSTED: exceeded its spending cap", "Insufficient Balance"]
)
def test_everyday_words_that_are_passed_up_from_a_call_are_one_error(message):
    root = span(error=message)
    left = processed(root, chat(parent=root, error=message))
    assert left.metric("collector_errors_total") == left.metric("collector_errors_total", reason="quota") == 1


@pytest.mark.parametrize(("passed", "category"), [(False, "safety_error"), (True, None)])
def test_a_guard_that_refrains_has_been_triggered(passed, category):
    guard = span({"validation_passed": passed})
    left = Processed([request(guard, scope="guardrails-ai")]).of(guard)
    assert left.get("collector.error.category") == category
