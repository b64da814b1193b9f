"""Latency, token and evaluation metrics, from every run whatever sampling said, and the labels of models."""

from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import MODEL_KINDS, Facts
from collector_svc.genai.run import Evaluation, Run, Span
from collector_svc.metrics.meter import FAMILIES, Labels, Meter

MAX_UNKNOWN_MODELS = 60  # that answered, though no price list knows them
MAX_FAILED_MODELS = 20  # that were only ever seen on failed calls
MAX_SPELLINGS = 6  # of one entry of a price list; entries often match by prefix
OVER_QUOTA = "other"

TOOL_DURATION = FAMILIES["collector_tool_duration_seconds"]
TOKEN_USAGE = FAMILIES["gen_ai_client_token_usage"]
OPERATION_DURATION = FAMILIES["gen_ai_client_operation_duration_seconds"]
FIRST_CHUNK = FAMILIES["gen_ai_client_operation_time_to_first_chunk_seconds"]
PER_CHUNK = FAMILIES["gen_ai_client_operation_time_per_output_chunk_seconds"]
SERVER_DURATION = FAMILIES["gen_ai_server_request_duration_seconds"]
SERVER_FIRST_TOKEN = FAMILIES["gen_ai_server_time_to_first_token_seconds"]
SERVER_PER_TOKEN = FAMILIES["gen_ai_server_time_per_output_token_seconds"]
EVALUATIONS = FAMILIES["collector_evaluations_total"]
EVALUATION_SCORE = FAMILIES["collector_evaluation_score"]
MISSING_PARENTS = FAMILIES["collector_runs_missing_parents_total"]
RUN_DURATION = FAMILIES["collector_run_duration_seconds"]
RUN_COST = FAMILIES["collector_run_cost_usd"]

MAX_SECONDS = 7 * 86_400  # a longer span has a broken clock, and would swamp a histogram's sum


class ModelLabels:
    """Keeps model names, which callers can mistype without end, from using up a metric's labels."""

    def __init__(self) -> None:
        self._admitted = {""}
        self._used: dict[str | bool, int] = {}

    def label(self, name: str, facts: Facts) -> str:
        if name in self._admitted:
            return name
        entry = facts.price_entry
        pool = entry or bool(facts.failure)
        quota = MAX_SPELLINGS if entry else MAX_FAILED_MODELS if facts.failure else MAX_UNKNOWN_MODELS
        used = self._used.get(pool, 0)
        if used >= quota:
            return entry or OVER_QUOTA
        self._used[pool] = used + 1
        self._admitted.add(name)
        return name


class RunMetrics:
    def __init__(self) -> None:
        self._models = ModelLabels()

    def process(self, run: Run) -> None:
        index = run.index
        meter = run.meter
        for span in index.model_spans:
            facts = span.facts
            if (facts.is_call or facts.server or (facts.usage and not facts.repeat)) and not facts.evaluates:
                self._measure_call(meter, span, facts)
        for span in index.tools:
            facts = span.facts
            if facts.is_call and 0 <= (seconds := (facts.end - facts.start) / 1e9) <= MAX_SECONDS:
                labels = (facts.tool, facts.prompt_version, facts.failure)
                meter.add(TOOL_DURATION, labels, seconds)
        for result in index.evaluations:
            _count_evaluation(run, result)
        _measure_run(run)

    def _measure_call(self, meter: Meter, span: Span, facts: Facts) -> None:
        label = self._models.label
        request, response = label(facts.request_model, facts), label(facts.response_model, facts)
        labels = (facts.operation, facts.provider, request, response, facts.prompt_version)
        if (usage := facts.usage) and not facts.repeat:
            meter.add(TOKEN_USAGE, (*labels, "input"), usage.input)
            if usage.output:
                meter.add(TOKEN_USAGE, (*labels, "output"), usage.output)
        seconds = (facts.end - facts.start) / 1e9
        if facts.kind not in MODEL_KINDS or not 0 <= seconds <= MAX_SECONDS:
            return
        if facts.server:
            _measure_server(meter, facts, labels, seconds)
        elif facts.is_call:
            meter.add(OPERATION_DURATION, (*labels, facts.failure), seconds)
            if facts.first_chunk is not None:
                meter.add(FIRST_CHUNK, labels, facts.first_chunk)
                chunk = as_number(span.fields.read("chunk_seconds"))
                if chunk is not None and 0 < chunk <= seconds:
                    meter.add(PER_CHUNK, labels, chunk)


def _measure_server(meter: Meter, facts: Facts, labels: Labels, seconds: float) -> None:
    meter.add(SERVER_DURATION, (*labels, facts.failure), seconds)
    if facts.first_chunk is not None:
        meter.add(SERVER_FIRST_TOKEN, labels, facts.first_chunk)
        if facts.usage and facts.usage.output > 1 and seconds > facts.first_chunk:
            meter.add(SERVER_PER_TOKEN, labels, (seconds - facts.first_chunk) / (facts.usage.output - 1))


def _count_evaluation(run: Run, result: Evaluation) -> None:
    facts = run.index.tree.by_id.get(result.span_id)
    version = (facts.prompt_version if facts else "") or run.totals.prompt_version
    run.meter.add(EVALUATIONS, (result.name, version, "pass" if result.passed else "fail"))
    if result.score is not None:
        run.meter.add(EVALUATION_SCORE, (result.name, version), result.score)


def _measure_run(run: Run) -> None:
    totals = run.totals
    if totals.missing_parents and not totals.gap_counted:
        totals.gap_counted = True
        run.meter.add(MISSING_PARENTS, (totals.service,))
    labels = (totals.service, totals.prompt_version)
    category = totals.error_category or ""
    outcome = (category, "true" if category and totals.error_recovered else "")
    # Work that fails after its run was measured is one more event, so that the error rate has it.
    if totals.measured and totals.has_failed and not totals.measured_as_failed:
        totals.measured_as_failed = True
        if any(span.facts.error_category for span in run.records):
            run.meter.add(RUN_DURATION, (*labels, *outcome), min(totals.duration, MAX_SECONDS))
    # Health checks and other plain traffic would water down the means.
    if totals.genai and not totals.measured:
        totals.measured, totals.measured_as_failed = True, totals.has_failed
        if totals.duration <= MAX_SECONDS:
            run.meter.add(RUN_DURATION, (*labels, *outcome), totals.duration)
        if totals.priced_calls:
            run.meter.add(RUN_COST, labels, totals.cost)
