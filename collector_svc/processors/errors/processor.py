"""The errors processor."""

from collections.abc import Iterator
from typing import ClassVar

from collector_svc.dialects.calls import read_ending
from collector_svc.genai.facts import CONTENT_ERROR, MAX_NAMES, MODEL, MODEL_KINDS, TOOL, Facts
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES
from collector_svc.processors.errors.failures import Failure, Findings, innermost, trace_origins
from collector_svc.processors.errors.settings import ErrorsSettings, EvaluationSettings
from collector_svc.processors.errors.signatures import (
    APPLICATION,
    BY_FINISH_REASON,
    CATEGORY_KEY,
    COST_ERROR,
    FORMAT_ERROR,
    REASON_KEY,
    REFUSED,
    UNEXPLAINED,
    Diagnosis,
    Signatures,
)
from collector_svc.processors.errors.structured import StructuredOutput
from collector_svc.processors.run_metrics import ModelLabels

REFUSALS = FAMILIES["collector_model_refusals_total"]
GUARDRAILS = FAMILIES["collector_guardrails_triggered_total"]
ERRORS = FAMILIES["collector_errors_total"]

_FAILED_EVALUATION = Diagnosis(CONTENT_ERROR, "evaluation")

OVER_TOKENS = Diagnosis(COST_ERROR, "token_budget")
OVER_COST = Diagnosis(COST_ERROR, "cost_budget")


class Errors:
    Settings: ClassVar[type[ErrorsSettings]] = ErrorsSettings
    after: ClassVar[tuple[str, ...]] = ("cost",)
    results: ClassVar[tuple[str, ...]] = (
        *("error_category", "error_reason", "error_recovered", "errors"),
        *("evaluations", "guardrail_triggered", "refusals", "over_budget", "over_token_budget"),
    )

    def __init__(self, settings: ErrorsSettings) -> None:
        self._settings = settings
        self._has_budget = bool(settings.cost_budget or settings.token_budget)
        self._always_looks = self._has_budget or bool(settings.schemas.tools)
        self._evaluations = {name.lower(): each for name, each in settings.evaluations.items()}
        self._any_evaluation = EvaluationSettings()
        self._signatures = Signatures(settings.signatures)
        self._models = ModelLabels()
        self._structured = (
            StructuredOutput(settings.schemas, self._models) if settings.structured_output else None
        )

    def process(self, run: Run) -> None:
        index = run.index
        for span in index.processed_upstream:
            span.remove_upstream("collector.error.")
            span.remove_upstream("collector.run.error_")
        has_signs = index.with_error_signs or index.with_content or run.logs
        if has_signs or run.totals.has_budgets or self._always_looks:
            findings = self._gather(run)
            self._count_signs(run, findings)
            if findings.failures:
                _record_failures(run, findings.failures)
        if run.totals.error_category and (head := run.head):
            head.added["collector.run.error_category"] = run.totals.error_category

    def _gather(self, run: Run) -> Findings:
        index, findings = run.index, Findings()
        if index.with_error_signs:
            findings.examine(run, self._signatures)
        for span in index.with_content:
            if span.facts.kind == MODEL:
                if read_ending(span):
                    findings.refused.add(span.facts.span_id)
                if diagnosis := BY_FINISH_REASON.get(span.facts.finish_reason):
                    findings.add(span.facts, diagnosis)
        if findings.interrupted and findings.failures:
            findings.excuse_interruptions(index)
        if findings.refused and findings.failures:
            findings.excuse_refusals(index)
        if self._structured:
            for span_id, target in self._structured.check(run, findings.refused).items():
                findings.add(index.tree.by_id[span_id], Diagnosis(FORMAT_ERROR, target))
        if findings.failures:  # an evaluator's own failure is not the run's
            findings.failures = {
                id_: each for id_, each in findings.failures.items() if not each.facts.evaluates
            }
        self._check_budgets(run, findings)
        self._judge_evaluations(run, findings)
        return findings

    def _check_budgets(self, run: Run, findings: Findings) -> None:
        totals = run.totals
        totals.has_budgets |= any(span.fields.layout.has_budget for span in run.index.with_error_signs)
        if totals.has_budgets and run.records:
            for facts, diagnosis in _overspent_spans(run):
                findings.add(facts, diagnosis)
        if self._has_budget and run.records and (overspent := _overspent_run(run, self._settings)):
            findings.add((run.head or run.records[-1]).facts, overspent)

    def _judge_evaluations(self, run: Run, findings: Findings) -> None:
        scores = run.totals.evaluations
        for result in run.index.evaluations:
            if result.score is not None:
                own = self._evaluations.get(result.name.lower(), self._any_evaluation)
                threshold = self._settings.eval_threshold if own.threshold is None else own.threshold
                worse = min if own.direction == "higher_is_better" else max
                if own.threshold is not None or not result.has_label:
                    result.passed = worse(result.score, threshold) == threshold
                if result.name in scores or len(scores) < MAX_NAMES:
                    scores[result.name] = worse(result.score, scores.get(result.name, result.score))
            if not result.passed:
                # The result may name a span that has not come, or none.
                unseen = Facts(result.span_id, b"", run.totals.end, run.totals.end)
                findings.add(run.index.tree.by_id.get(result.span_id, unseen), _FAILED_EVALUATION)

    def _count_signs(self, run: Run, findings: Findings) -> None:
        if findings.refused:
            for span in run.spans:
                if span.facts.span_id in findings.refused:
                    span.added[REFUSED] = True
            for facts in innermost(findings.refused, run.index):
                run.totals.refusals += 1
                model = self._models.label(facts.model, facts)
                run.meter.add(REFUSALS, (facts.provider, model, facts.prompt_version))
        if findings.guarded:
            run.totals.guardrail_triggered = True
            for facts in innermost(set(findings.guarded), run.index):
                run.meter.add(GUARDRAILS, (findings.guarded[facts.span_id], facts.prompt_version))


def _record_failures(run: Run, failures: dict[bytes, Failure]) -> None:
    for facts in run.earlier:
        if facts.error_category:
            diagnosis = Diagnosis(facts.error_category, facts.error_reason)
            failures[facts.span_id] = Failure(
                facts,
                diagnosis,
                bool(facts.failure),
                explained=diagnosis not in (UNEXPLAINED, APPLICATION),
                counted=True,
                recovered=facts.error_recovered,
            )
            facts.error_category = facts.error_reason = ""
    # A failed evaluation is a verdict on a result, so it neither explains another failure nor undoes a retry.
    verdicts = {id_: each for id_, each in failures.items() if each.diagnosis == _FAILED_EVALUATION}
    others = {id_: each for id_, each in failures.items() if id_ not in verdicts}
    origins = [origin for group in (others, verdicts) if group for origin in trace_origins(run, group)]
    spans = {span.facts.span_id: span for span in run.records}
    for failure in origins:
        facts, (category, reason) = failure.facts, failure.diagnosis
        facts.error_category, facts.error_reason, facts.error_recovered = category, reason, failure.recovered
        if facts.failure:
            facts.failure = reason
        if span := spans.get(facts.span_id):
            span.added[CATEGORY_KEY] = category
            span.added[REASON_KEY] = reason
        if not failure.counted:
            run.totals.errors += 1
            origin = "model" if facts.kind in MODEL_KINDS else "tool" if facts.kind == TOOL else "other"
            recovered = "true" if failure.recovered else "false"
            version = facts.prompt_version or run.totals.prompt_version
            run.meter.add(ERRORS, (category, reason, origin, recovered, facts.provider, version))
    if origins:
        _categorise_run(run, origins)


def _categorise_run(run: Run, origins: list[Failure]) -> None:
    """By its earliest failure. One that a retry recovered, or a failed evaluation, must not hide a worse one."""

    def precedence(failure: Failure) -> tuple[object, ...]:
        is_evaluation = failure.diagnosis.category == CONTENT_ERROR
        return failure.recovered, is_evaluation, failure.facts.end, failure.facts.start, failure.diagnosis

    first = min(origins, key=precedence)
    totals = run.totals
    # An error that can no longer be seen keeps its place, unless it was recovered.
    is_in_sight = any(each.diagnosis.category == totals.error_category for each in origins)
    is_worse = not (totals.has_failed or first.recovered or first.diagnosis.category == CONTENT_ERROR)
    is_open = totals.error_category and not totals.error_recovered
    if is_open and not is_worse and (run.forgotten or (first.recovered and not is_in_sight)):
        return
    totals.error_category, totals.error_reason = first.diagnosis
    totals.error_recovered = first.recovered


def _overspent_spans(run: Run) -> Iterator[tuple[Facts, Diagnosis]]:
    """A span's budget covers it and everything beneath it."""
    spent: dict[bytes, tuple[int, float]] = {}
    for facts, parent in reversed(run.index.tree.links):
        tokens, cost = spent.pop(facts.span_id, (0, 0.0))
        own = facts.usage.input + facts.usage.output if facts.usage else 0
        tokens += 0 if facts.repeat else own
        cost += facts.cost or 0.0
        if facts.cost_budget is not None and 0 <= facts.cost_budget < round(cost, 12):
            run.totals.over_budget = True
            facts.cost_budget = facts.token_budget = None  # so that a later pass does not find it again
            yield facts, OVER_COST
        elif facts.token_budget is not None and 0 <= facts.token_budget < (tokens or own):
            facts.token_budget = None
            yield facts, OVER_TOKENS
        if parent and (tokens or cost) and not facts.evaluates:
            above = spent.get(parent.span_id, (0, 0.0))
            spent[parent.span_id] = (above[0] + tokens, above[1] + cost)


def _overspent_run(run: Run, settings: ErrorsSettings) -> Diagnosis | None:
    """Each budget is reported once, in the pass that crosses it."""
    totals = run.totals
    if settings.cost_budget and totals.cost > settings.cost_budget and not totals.over_budget:
        totals.over_budget = True
        return OVER_COST
    tokens = totals.input_tokens + totals.output_tokens
    if settings.token_budget and tokens > settings.token_budget and not totals.over_token_budget:
        totals.over_token_budget = True
        return OVER_TOKENS
    return None
