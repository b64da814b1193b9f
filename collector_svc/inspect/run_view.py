"""One run as a person is shown it, whether it is in a file, in the running service or in the archive."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from collector_svc.otlp.tracestate import NEVER
from collector_svc.pipeline.history import Decision


class Conclusions(Struct):
    """What the worker concluded. The members are named as the columns of the archive's `runs`."""

    kept: bool | None
    sampling_rule: str | None
    spans: int | None
    duration_ms: float | None
    model_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    unpriced_calls: int
    estimated_calls: int
    error_category: str | None
    error_recovered: bool | None
    violations: list[str]
    # Text from the spans, and so only where it has passed redaction.
    error_reason: str | None = None
    service: str | None = None
    name: str | None = None
    scores: dict[str, float | None] = {}
    start_time: datetime | None = None
    # Only the service knows these.
    errors: int = 0
    probability: float = 1.0
    too_late_to_keep: bool = False
    has_second_chance: bool = False


class SpanLine(Struct):
    span_id: str
    parent_span_id: str | None
    name: str
    start_time: datetime
    duration_ms: float
    attributes: dict[str, Any]  # as they leave, with what the stages have written


class CallExplanation(Struct):
    name: str
    is_logged: bool
    model: str
    cost: float | None
    counts: list[tuple[str, float, str]]  # what is counted, how many, and where that was read
    note: str


class FieldFate(Struct):
    key: str
    outcome: str
    why: str
    leaves_as: Any


class Standing(Struct):
    exporter: str
    state: Literal["waiting", "not waiting", "delivered", "dead letter", "not sent"]
    detail: str = ""


class RunView(Struct):
    """Each source fills in what it knows. It holds only what a policy lets out."""

    trace_id: str
    conclusions: Conclusions | None = None
    remarks: list[tuple[str, str]] = []  # each with its label
    spans: list[SpanLine] = []
    calls: list[CallExplanation] = []
    fields: list[FieldFate] = []
    exporters: list[Standing] = []


def conclusions_of(decision: Decision) -> Conclusions:
    """Its texts from spans have not passed redaction, so only the names of rules and categories are copied."""
    verdict, totals = decision.verdict, decision.totals
    return Conclusions(
        kept=verdict.keep,
        sampling_rule=verdict.rule,
        spans=decision.spans,
        duration_ms=totals.duration * 1e3,
        model_calls=totals.model_calls,
        input_tokens=totals.input_tokens,
        output_tokens=totals.output_tokens,
        cost=totals.cost if totals.cost or totals.priced_calls else None,
        unpriced_calls=totals.unpriced_calls,
        estimated_calls=totals.estimated_calls,
        error_category=totals.error_category,
        error_recovered=totals.error_recovered if totals.error_category else None,
        violations=sorted(totals.violations),
        errors=totals.errors,
        probability=1 - verdict.threshold / NEVER,
        too_late_to_keep=decision.missed,
    )


def in_tree_order(spans: list[SpanLine]) -> Iterator[tuple[int, SpanLine]]:
    by_start = sorted(spans, key=lambda span: span.start_time)
    unseen = {span.span_id for span in spans}
    children = defaultdict(list)
    for span in by_start:
        children[span.parent_span_id].append(span)
    # Tops first; whatever is left after them has a cycle of parents.
    for top in sorted(by_start, key=lambda span: span.parent_span_id in unseen):
        stack = [(0, top)]
        while stack:
            depth, span = stack.pop()
            if span.span_id in unseen:
                unseen.remove(span.span_id)
                yield depth, span
                stack += [(depth + 1, child) for child in reversed(children[span.span_id])]
