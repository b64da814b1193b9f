"""Which runs a redacted batch or a stored fragment holds."""

from collections.abc import Iterator
from typing import Any

import msgspec

from collector_svc.otlp.signals import Signal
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
