"""Cuts the text of one item that is too large for a backend."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import Redacted

CUT_MARK = "<TRUNCATED>"
CUT_ATTRIBUTE = "collector.truncated"
_SHORTEST_CUT = 64
_LONGEST_LIST = 128


def cut(single: Redacted, max_bytes: int) -> Redacted | None:
    """The one item in `single` with its longest values cut and marked, or None if it still does not fit."""
    if single.payload not in (Signal.TRACES, Signal.LOGS):
        return None  # a point, a summary or a score would be wrong with a part gone
    signal = Signal(single.payload)
    request = signal.request.FromString(single.data)
    item = request
    for level in signal.nesting:
        item = getattr(item, level)[0]
    if not any(pair.key == CUT_ATTRIBUTE for pair in item.attributes):
        item.attributes.add(key=CUT_ATTRIBUTE, value=AnyValue(bool_value=True))
    _cut_texts(list(_texts(item)), request.ByteSize() - max_bytes)
    if request.ByteSize() > max_bytes:
        _cut_lists(item)
    data = request.SerializeToString()
    return single.rewritten(data) if len(data) <= max_bytes else None


def _inner(message: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Every field in and below a message, with the message that holds it."""
    for field, value in message.ListFields():
        yield message, field, value
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from _inner(child)


def _texts(item: Any) -> Iterator[tuple[int, Any, str]]:
    for holder, field, value in _inner(item):
        is_cuttable = isinstance(value, str | bytes) and field.name not in ("key", "trace_state")
        if is_cuttable and len(value) > _SHORTEST_CUT:
            yield len(value.encode() if isinstance(value, str) else value), holder, field.name


def _cut_texts(texts: list[tuple[int, Any, str]], excess: int) -> None:
    """Finds the one length at which cutting every longer text saves enough."""
    texts.sort(key=lambda text: text[0], reverse=True)
    length = total = 0
    for count, (size, _, _) in enumerate(texts, 1):
        total += size
        length = (total - excess) // count
        if count == len(texts) or length >= texts[count][0]:
            break
    length = max(length, _SHORTEST_CUT)
    for size, holder, name in texts:
        if size > length:
            value, kept = getattr(holder, name), length - len(CUT_MARK)
            if isinstance(value, str):
                setattr(holder, name, value.encode()[:kept].decode(errors="ignore") + CUT_MARK)
            else:
                setattr(holder, name, value[:kept] + CUT_MARK.encode())


def _cut_lists(item: Any) -> None:
    for holder, field, value in _inner(item):
        holds_the_mark = holder is item and field.name == "attributes"  # and the item's metadata
        if field.is_repeated and not holds_the_mark and (excess := len(value) - _LONGEST_LIST) > 0:
            if hasattr(holder, counter := f"dropped_{field.name}_count"):
                setattr(holder, counter, min(getattr(holder, counter) + excess, 2**32 - 1))
            del value[_LONGEST_LIST:]
