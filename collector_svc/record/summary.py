"""What the `runs` payload holds: one JSON line for each pass over a run, kept or not.

Calls, evaluations, tools and identities are those that the pass brought. Counts and verdicts are the run's so
far. Lines wait in outboxes across upgrades, so a new field needs a default. Times are microseconds.
"""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from collector_svc.otlp.tenants import TENANT
from collector_svc.record.batches import RUNS, Redacted

BATCH_SUMMARIES = 500
MAX_LINE_BYTES = 64 * 1024  # a signed summary cannot be cut to fit a backend, so a longer one is divided
ALWAYS_CARRIED = ("service.version", "deployment.environment.name", "prompt.template", TENANT)
SESSION = "session.id"
EVALUATE = "evaluate"  # the operation of a call that judges an answer, and so is not the application's
_LISTS = ("calls", "evaluations", "identities", "priced_later", "left_out")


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
    units: dict[str, float] | None = None  # its other counts that are not zero; None if it has no usage
    service_tier: str | None = None
    response_id: str | None = None
    session: str | None = None
    cost_source: str | None = None
    price_version: str | None = None
    # These two show when another sender has a record of the same call, beneath this one or above it.
    entered_from: str | None = None  # the span, in another part of the run, that it descends from
    spans_below: list[str] | None = None  # through which work may have passed to another part
    digest: int | None = None  # after an erasure, what the daily totals knew the call by


class EvaluationSummary(msgspec.Struct, omit_defaults=True, gc=False):
    span_id: str
    name: str | None
    score: float | None
    passed: bool | None
    by_judge: bool | None = None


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
    session: str | None = None
    has_root: bool | None = None
    group_by: list[str] | None = None  # the keys that spend is attributed by, if they name no person
    second_hand: bool | None = None  # of spans that an instance upstream has summed up too
    sender: str | None = None  # the instance that made it; None for this one
    broken_at: dict[str, str] | None = None  # a span for each violation; it stays out of events, as spans do
    negative_feedback: bool | None = None
    tenant: str | None = None
    # Counts start again when an instance has forgotten a run, and so does this: the id of the first item that it
    # remembers, in 16 digits, and then how many came with that.
    part: str | None = None
    left_out: list[str] | None = None  # records that repeat its calls, which no other part may bill either


encode_lines = msgspec.json.Encoder().encode_lines
decode_lines = msgspec.json.Decoder(Summary).decode_lines


def summary_batches(summaries: list[Summary]) -> Iterator[Redacted]:
    by_tenant: dict[str, list[bytes]] = {}
    for summary in summaries:
        by_tenant.setdefault(summary.tenant or "", []).extend(_lines_of(summary))
    for tenant, lines in by_tenant.items():
        for start in range(0, len(lines), BATCH_SUMMARIES):
            batch = lines[start : start + BATCH_SUMMARIES]
            yield Redacted(RUNS, len(batch), b"".join(batch), tenant)


def _lines_of(summary: Summary) -> list[bytes]:
    """Passes are merged when they are read, so the halves of one need no mark."""
    line = encode_lines([summary])
    if len(line) <= MAX_LINE_BYTES:
        return [line]
    lists = {name: items for name in _LISTS if len(items := getattr(summary, name) or ()) > 1}
    if not lists:
        return [line]
    first = replace(summary, **{name: items[: len(items) // 2] for name, items in lists.items()})
    second = replace(summary, **{name: items[len(items) // 2 :] for name, items in lists.items()})
    return _lines_of(first) + _lines_of(second)
