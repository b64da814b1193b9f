"""The names, labels and buckets of the metrics in `run_metrics`. Drafts rename the GenAI ones."""

from collector_svc.metrics.meter import Family

_PROMPT = {"prompt_version": "prompt.version"}
_CALL = {
    "gen_ai_operation_name": "gen_ai.operation.name",
    "gen_ai_provider_name": "gen_ai.provider.name",
    "gen_ai_request_model": "gen_ai.request.model",
    "gen_ai_response_model": "gen_ai.response.model",
} | _PROMPT
_SERVICE = {"service_name": "service.name"}
_EVALUATION = {"name": "gen_ai.evaluation.name"} | _PROMPT

_DOUBLING = tuple(0.01 * 2**power for power in range(14))
_DURATIONS = tuple(sorted((*_DOUBLING, 3.0, 10.0)))  # with edges at the latency objectives


def _histogram(
    name: str, text: str, sources: dict[str, str], buckets: tuple[float, ...], *more: str
) -> Family:
    return Family(name, "histogram", text, (*sources, *more), sources, buckets)


TOKEN_USAGE = _histogram(
    "gen_ai_client_token_usage",
    "Tokens in a model call. Input includes the cache, and output includes reasoning.",
    _CALL,
    tuple(4**power for power in range(14)),
    "gen_ai_token_type",
)
OPERATION_DURATION = _histogram(
    "gen_ai_client_operation_duration_seconds",
    "Duration of a model call. The error type is the reason for its failure, or empty.",
    _CALL,
    _DURATIONS,
    "error_type",
)
FIRST_CHUNK = _histogram(
    "gen_ai_client_operation_time_to_first_chunk_seconds",
    "Wait for a stream's first chunk.",
    _CALL,
    _DURATIONS,
)
PER_CHUNK = _histogram(
    "gen_ai_client_operation_time_per_output_chunk_seconds",
    "Time between a stream's chunks.",
    _CALL,
    _DOUBLING,
)
SERVER_DURATION = _histogram(
    "gen_ai_server_request_duration_seconds",
    "Duration of a request at a model server.",
    _CALL,
    _DURATIONS,
    "error_type",
)
SERVER_FIRST_TOKEN = _histogram(
    "gen_ai_server_time_to_first_token_seconds",
    "Time that a model server took to make the first token.",
    _CALL,
    (0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10),
)
SERVER_PER_TOKEN = _histogram(
    "gen_ai_server_time_per_output_token_seconds",
    "Time that a model server took for each later token.",
    _CALL,
    (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5),
)
TOOL_DURATION = _histogram(
    "collector_tool_duration_seconds",
    "Duration of a tool call.",
    {"tool": "gen_ai.tool.name"} | _PROMPT,
    _DURATIONS,
    "error_type",
)
RUN_DURATION = _histogram(
    "collector_run_duration_seconds",
    "Duration of a run with GenAI spans, as of its decision.",
    _SERVICE | _PROMPT,
    (0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600, 1800),
    "error_category",
)
RUN_COST = _histogram(
    "collector_run_cost_usd",
    "Cost of a run with a priced call, as of its decision.",
    _SERVICE | _PROMPT,
    (0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 100),
)
EVALUATION_SCORE = _histogram(
    "collector_evaluation_score",
    "Scores of evaluations.",
    _EVALUATION,
    (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 2, 3, 4, 5, 10),
)
EVALUATIONS = Family(
    "collector_evaluations_total",
    "counter",
    "Evaluations, by pass or fail.",
    (*_EVALUATION, "result"),
    _EVALUATION,
)
MISSING_PARENTS = Family(
    "collector_runs_missing_parents_total",
    "counter",
    "Runs in which a span's parent had not arrived: the sign of an uninstrumented hop.",
    tuple(_SERVICE),
    _SERVICE,
)

FAMILIES = (
    TOKEN_USAGE,
    OPERATION_DURATION,
    FIRST_CHUNK,
    PER_CHUNK,
    SERVER_DURATION,
    SERVER_FIRST_TOKEN,
    SERVER_PER_TOKEN,
    TOOL_DURATION,
    RUN_DURATION,
    RUN_COST,
    EVALUATION_SCORE,
    EVALUATIONS,
    MISSING_PARENTS,
)
