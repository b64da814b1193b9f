"""Makes redacted batches smaller: by splitting them, and as a last resort by cutting one item's text."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from collector_svc.otlp.envelope import Group, count_items, read_groups, split_groups, write_groups
from collector_svc.otlp.signals import Signal
from collector_svc.redaction.output import RUNS, Redacted

CUT_MARK = "<TRUNCATED>"
CUT_ATTRIBUTE = "collector.truncated"
_SHORTEST_CUT = 64
_LONGEST_LIST = 128


def split(batch: Redacted, max_bytes: int) -> list[Redacted]:
    if len(batch.data) <= max_bytes or batch.payload == RUNS:
        return [batch]
    return [_join(batch, groups) for groups in split_groups(read_groups(batch.data), max_bytes)]


def halve(batch: Redacted) -> list[Redacted]:
    if batch.payload == RUNS:
        lines, middle = batch.data.splitlines(keepends=True), batch.count // 2
        return [Redacted(RUNS, len(part), b"".join(part)) for part in (lines[:middle], lines[middle:])]
    singles = [
        Group(group.resource, group.scope, [item])
        for group in read_groups(batch.data)
        for item in group.items
    ]
    middle = len(singles) // 2
    return [_join(batch, singles[:middle]), _join(batch, singles[middle:])]


def _join(batch: Redacted, groups: list[Group]) -> Redacted:
    return Redacted(batch.payload, count_items(groups), write_groups(groups))


def cut(single: Redacted, max_bytes: int) -> Redacted | None:
    """The one item in `single` with its longest values cut and marked, or None if it still does not fit."""
    if single.payload in (Signal.METRICS, RUNS):
        return None  # with a label or a number gone, either would be wrong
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
    return Redacted(single.payload, 1, data) if len(data) <= max_bytes else None


def _inner(message: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Every field in and below a message, with the message that holds it."""
    for field, value in message.ListFields():
        yield message, field, value
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from _inner(child)


def _texts(item: Any) -> Iterator[tuple[int, Any, str]]:
    for holder, field, value in _inner(item):
        if (
            isinstance(value, str | bytes)
            and len(value) > _SHORTEST_CUT
            and field.name not in ("key", "trace_state")
        ):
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
        # The item's own attributes hold its metadata and the mark.
        if (
            field.is_repeated
            and len(value) > _LONGEST_LIST
            and not (holder is item and field.name == "attributes")
        ):
            counter = f"dropped_{field.name}_count"
            if hasattr(holder, counter):
                setattr(
                    holder, counter, min(getattr(holder, counter) + len(value) - _LONGEST_LIST, 2**32 - 1)
                )
            del value[_LONGEST_LIST:]
