"""What may be shown of stored data: which runs a batch or a fragment holds, and a decision's numbers."""

from collections.abc import Iterator
from typing import Any

import msgspec

from collector_svc.inspect.run_view import Conclusions
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tracestate import NEVER
from collector_svc.pipeline.history import Decision
from collector_svc.record.batches import RUNS, Redacted


class _FragmentStart(msgspec.Struct, array_like=True):
    """The first fields of a `Fragment`. The rest is not redacted, and is not read."""

    signal: str
    trace_id: bytes


class _SummaryStart(msgspec.Struct):
    trace_id: str


_decode_fragment = msgspec.msgpack.Decoder(_FragmentStart).decode
_decode_summaries = msgspec.json.Decoder(_SummaryStart).decode_lines


def trace_of_fragment(fragment: bytes) -> bytes:
    return _decode_fragment(fragment).trace_id


def traced_items(batch: Redacted) -> Iterator[tuple[Any, Any]]:
    """Each item with its resource, if items of its signal can belong to a run."""
    signal = Signal(batch.payload)
    if "trace_id" not in signal.item.fields_by_name:
        return
    resources, scopes, items = signal.nesting[:3]
    for resource in getattr(signal.request.FromString(batch.data), resources):
        for scope in getattr(resource, scopes):
            for item in getattr(scope, items):
                yield item, resource.resource


def count_of_run(batch: Redacted, trace_id: bytes) -> int:
    """Searching the bytes rules out most batches. The rest are parsed, since a link holds a trace id too."""
    if batch.payload == RUNS:
        spelled = trace_id.hex()
        if spelled.encode() not in batch.data:
            return 0
        return sum(summary.trace_id == spelled for summary in _decode_summaries(batch.data))
    if trace_id not in batch.data:
        return 0
    return sum(item.trace_id == trace_id for item, _ in traced_items(batch))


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
