"""What the `runs` payload holds: one JSON line for each pass over a run, kept or not.

Calls, evaluations, tools and identities are those that the pass brought. Counts and verdicts are the run's so
far. Lines wait in outboxes across upgrades, so a new field needs a default. Times are microseconds.
"""

from collections.abc import Iterator

import msgspec

from collector_svc.redaction.output import RUNS, Redacted

BATCH_SUMMARIES = 500


class CallSummary(msgspec.Struct, omit_defaults=True, gc=False):
    """A span that stands for a model call, or on which one was billed. Nearly always it is both."""

    span_id: str
    start_us: int
    duration_ms: float
    is_call: bool
    operation: str | None = None
    provider: str | None = None
    model: str | None = None
    request_model: str | None = None
    service: str | None = None
    agent: str | None = None
    prompt_version: str | None = None
    actor: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    unpriced: str | None = None
    estimated: str | None = None
    error_category: str | None = None
    attributes: dict[str, str] | None = None


class EvaluationSummary(msgspec.Struct, gc=False):
    span_id: str
    name: str | None
    score: float | None
    passed: bool | None


class Summary(msgspec.Struct, omit_defaults=True, gc=False):
    trace_id: str
    # These two put a run's passes in order.
    decided_us: int
    items: int
    start_time: int
    end_time: int | None = None
    name: str | None = None
    service: str | None = None
    prompt_version: str | None = None
    actor: str | None = None
    identities: list[str] | None = None
    attributes: dict[str, str] | None = None
    genai: bool | None = None
    kept: bool | None = None
    sampling_rule: str | None = None
    spans: int | None = None
    tool_calls: int | None = None
    tools: list[str] | None = None
    error_category: str | None = None
    error_reason: str | None = None
    error_recovered: bool | None = None
    violations: list[str] | None = None
    review_reasons: list[str] | None = None
    scores: dict[str, float] | None = None
    evaluations: list[EvaluationSummary] | None = None
    calls: list[CallSummary] | None = None
    priced_later: list[str] | None = None  # earlier calls that are no longer unpriced
    erased: bool | None = None


encode_lines = msgspec.json.Encoder().encode_lines
decode_lines = msgspec.json.Decoder(Summary).decode_lines


def summary_batches(summaries: list[Summary]) -> Iterator[Redacted]:
    for start in range(0, len(summaries), BATCH_SUMMARIES):
        batch = summaries[start : start + BATCH_SUMMARIES]
        yield Redacted(RUNS, len(batch), encode_lines(batch))
