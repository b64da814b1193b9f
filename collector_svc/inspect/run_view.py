"""One run as a person is shown it, whether it is in a file, in the running service or in the archive."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct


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
    state: Literal["waiting", "delivered", "dead letter", "not sent"]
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
