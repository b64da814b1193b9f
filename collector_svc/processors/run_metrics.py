"""Latency, token and evaluation metrics, from every run whatever sampling said."""

from collector_svc.genai.coerce import as_number
from collector_svc.genai.evaluations import read_evaluations
from collector_svc.genai.facts import MODEL_KINDS, Facts
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.survey import Survey, survey
from collector_svc.metrics.meter import Labels, Meter
from collector_svc.processors import run_families as families
from collector_svc.processors.model_labels import ModelLabels
from collector_svc.processors.run_families import FAMILIES

__all__ = ["FAMILIES", "RunMetrics"]

MAX_SECONDS = 7 * 86_400  # a longer span has a broken clock, and would swamp a histogram's sum


class RunMetrics:
    def __init__(self) -> None:
        self._models = ModelLabels()

    def process(self, run: Run) -> None:
        found = survey(run)
        meter = run.meter
        for span in found.metered:
            facts = span.facts
            if facts.is_call or facts.server or (facts.usage and not facts.repeat):
                self._measure_call(meter, span, facts)
        for span in found.tools:
            facts = span.facts
            if facts.is_call and 0 <= (seconds := (facts.end - facts.start) / 1e9) <= MAX_SECONDS:
                labels = (facts.tool, facts.prompt_version, facts.failure)
                meter.observe(families.TOOL_DURATION, labels, seconds)
        if found.signalled or run.logs:
            _count_evaluations(run, found)
        _measure_run(run)

    def _measure_call(self, meter: Meter, span: Span, facts: Facts) -> None:
        label = self._models.label
        request, response = label(facts.request_model, facts), label(facts.response_model, facts)
        labels = (facts.operation, facts.provider, request, response, facts.prompt_version)
        if (usage := facts.usage) and not facts.repeat:
            meter.observe(families.TOKEN_USAGE, (*labels, "input"), usage.input)
            if usage.output:
                meter.observe(families.TOKEN_USAGE, (*labels, "output"), usage.output)
        seconds = (facts.end - facts.start) / 1e9
        if facts.kind not in MODEL_KINDS or not 0 <= seconds <= MAX_SECONDS:
            return
        if facts.server:
            _measure_server(meter, facts, labels, seconds)
        elif facts.is_call:
            meter.observe(families.OPERATION_DURATION, (*labels, facts.failure), seconds)
            if facts.first_chunk is not None:
                meter.observe(families.FIRST_CHUNK, labels, facts.first_chunk)
                chunk = as_number(span.read("chunk_seconds"))
                if chunk is not None and 0 < chunk <= seconds:
                    meter.observe(families.PER_CHUNK, labels, chunk)


def _measure_server(meter: Meter, facts: Facts, labels: Labels, seconds: float) -> None:
    meter.observe(families.SERVER_DURATION, (*labels, facts.failure), seconds)
    if facts.first_chunk is not None:
        meter.observe(families.SERVER_FIRST_TOKEN, labels, facts.first_chunk)
        if facts.usage and facts.usage.output > 1 and seconds > facts.first_chunk:
            meter.observe(
                families.SERVER_PER_TOKEN, labels, (seconds - facts.first_chunk) / (facts.usage.output - 1)
            )


def _count_evaluations(run: Run, found: Survey) -> None:
    for result in read_evaluations(run):
        facts = found.tree.by_id.get(result.span_id)
        version = (facts.prompt_version if facts else "") or run.totals.prompt_version
        if result.passed is not None:
            run.meter.add(families.EVALUATIONS, (result.name, version, "pass" if result.passed else "fail"))
        if result.score is not None:
            run.meter.observe(families.EVALUATION_SCORE, (result.name, version), result.score)


def _measure_run(run: Run) -> None:
    totals = run.totals
    if totals.missing_parents and not totals.gap_counted:
        totals.gap_counted = True
        run.meter.add(families.MISSING_PARENTS, (totals.service,))
    # Health checks and other plain traffic would water down the means.
    if totals.genai and not totals.measured:
        totals.measured = True
        labels = (totals.service, totals.prompt_version)
        if totals.duration <= MAX_SECONDS:
            run.meter.observe(families.RUN_DURATION, (*labels, totals.error_category or ""), totals.duration)
        if totals.priced_calls:
            run.meter.observe(families.RUN_COST, labels, totals.cost)
