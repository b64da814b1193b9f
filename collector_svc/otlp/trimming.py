"""Makes a span or log record light enough to process, before anything parses it.

An item is copied and parsed many times on its way through. Bounding its weight here bounds all of those:
its bytes, and a fixed amount for each part that becomes an object.
"""

import math
from collections import Counter
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from collector_svc.otlp.limits import HIDDEN, TooLarge
from collector_svc.otlp.values import Pair, encode_value
from collector_svc.otlp.views import SpanView
from collector_svc.otlp.wire import delimited, fields_of, read_varint, varint
from collector_svc.structs import Mutable

PART_WEIGHT = 128
# The shortest part has two bytes, so an item this many times under the limit need not be looked at.
MOST_WEIGHT_A_BYTE = PART_WEIGHT // 2 + 1
_ENTRY_WEIGHT = 512  # an attribute, event or link is dearer than a part of a value
_MOST_FIELDS = 1_000_000
_LONGEST_KEY = 1024
_SHORT = 64  # bytes; hiding such a field would save nothing
_HIDDEN_VALUE = encode_value(HIDDEN)
_HIDDEN_KEY = delimited(b"\x0a", HIDDEN.encode())


class _Leaf(Mutable):
    """A field that stays or is hidden whole."""

    field: Any
    whole: memoryview
    content: memoryview
    weight: float
    is_hidden: bool = False


# A field as it is to be written, one that may yet be hidden, or a message with its tag.
_Node = bytes | memoryview | _Leaf | tuple[bytes, list[Any]]


def trim(descriptor: Any, item: memoryview, limit: int, trimmed: Counter[str]) -> bytes:
    """Hides the heaviest values until the item fits, and counts what went. Raises DecodeError."""
    reading = _LeafFinder(limit)
    nodes = reading.message(descriptor, item)
    weight, hidden = 0.0, 0
    for leaf in sorted(reading.leaves, key=lambda leaf: leaf.weight):
        weight += leaf.weight
        leaf.is_hidden = weight > limit
        hidden += leaf.is_hidden
    if not (hidden or reading.dropped):
        return bytes(item)
    trimmed += Counter(value=hidden, entry=reading.dropped)
    return _write(nodes)


def keep_last_events(span: bytes, most: int) -> bytes:
    """And as many links. A span's last events tell how it ended."""
    view = SpanView.FromString(span)
    for name in ("events", "links"):
        entries, counter = getattr(view, name), f"dropped_{name}_count"
        setattr(view, counter, min(getattr(view, counter) + max(len(entries) - most, 0), 2**32 - 1))
        del entries[:-most]
    return bytes(view.SerializeToString())


def keep_attributes(span: bytes, pairs: list[Pair]) -> bytes:
    view = SpanView.FromString(span)
    dropped = view.dropped_attributes_count + len(view.attributes) - len(pairs)
    view.dropped_attributes_count = min(dropped, 2**32 - 1)
    view.attributes[:] = pairs
    return bytes(view.SerializeToString())


class _LeafFinder:
    def __init__(self, limit: int) -> None:
        self.leaves: list[_Leaf] = []
        self.dropped = 0
        self._fields_left = max(_MOST_FIELDS, limit // 16)
        self._entries_left = limit // _ENTRY_WEIGHT
        self._most_parts = limit // PART_WEIGHT
        self._steps_left = 8 * self._most_parts  # bounds the time that weighing takes

    def message(self, descriptor: Any, encoded: memoryview) -> list[_Node]:
        nodes: list[_Node] = []
        dropped: Counter[str] = Counter()
        for number, whole, content in fields_of(encoded):
            self._fields_left -= 1
            if self._fields_left < 0:
                raise TooLarge("a span or log record has too many attributes, events or links")
            field = descriptor.fields_by_number.get(number)
            if field is None or content is None:
                nodes.append(whole if content is None else self._leaf(None, whole, content, 0))
            elif field.is_repeated and self._entries_left <= 0:
                dropped[field.name] += 1
            else:
                self._entries_left -= field.is_repeated
                nodes.append(self._node(field, whole, content))
        for name, count in dropped.items():
            counter = descriptor.fields_by_name[f"dropped_{name}_count"].number
            nodes.append(varint(counter << 3) + varint(min(_number_in(encoded, counter) + count, 2**32 - 1)))
        self.dropped += dropped.total()
        return nodes

    def _node(self, field: Any, whole: memoryview, content: memoryview) -> _Node:
        inner = field.message_type
        if inner in (KeyValue.DESCRIPTOR, AnyValue.DESCRIPTOR):
            return self._leaf(field, whole, content, self._parts(inner, content))
        if inner:
            return _tag(field), self.message(inner, content)
        return whole if len(whole) <= _SHORT else self._leaf(field, whole, content, 0)

    def _leaf(self, field: Any, whole: memoryview, content: memoryview, parts: float) -> _Leaf:
        self.leaves.append(_Leaf(field, whole, content, len(whole) + PART_WEIGHT * parts))
        return self.leaves[-1]

    def _parts(self, descriptor: Any, encoded: memoryview) -> float:
        """How many members and items a value has at any depth; infinite if they are too many to count."""
        parts, pending = 0, [(descriptor, encoded)]
        while pending:
            descriptor, encoded = pending.pop()
            for number, _, content in fields_of(encoded):
                field = descriptor.fields_by_number.get(number)
                self._steps_left -= 1
                parts += bool(field and field.is_repeated)
                if parts > self._most_parts or self._steps_left < (0 if parts else -_MOST_FIELDS):
                    return math.inf
                if field and field.message_type and content and not _is_number(content):
                    pending.append((field.message_type, content))
        return parts


def _is_number(value: memoryview) -> bool:
    """Spares a step for each number of a vector."""
    return len(value) == 9 and value[0] == 0x21


def _tag(field: Any) -> bytes:
    return varint(field.number << 3 | 2)


def _number_in(encoded: memoryview, wanted: int) -> int:
    found = 0
    for number, whole, content in fields_of(encoded):
        if number == wanted and content is None and whole[0] & 7 == 0:
            found = read_varint(whole, 1)[0]
    return found


def _write(nodes: list[_Node]) -> bytes:
    parts: list[bytes | memoryview] = []
    for node in nodes:
        if isinstance(node, _Leaf):
            parts.append(_stand_in(node) if node.is_hidden else node.whole)
        else:
            parts.append(delimited(node[0], _write(node[1])) if isinstance(node, tuple) else node)
    return b"".join(parts)


def _stand_in(leaf: _Leaf) -> bytes:
    if leaf.field is None:
        return b""
    if leaf.field.message_type is not KeyValue.DESCRIPTOR:
        return delimited(_tag(leaf.field), _HIDDEN_VALUE if leaf.field.message_type else HIDDEN.encode())
    first = next(fields_of(leaf.content), None)
    key = bytes(first[1]) if first and first[0] == 1 and len(first[1]) <= _LONGEST_KEY else _HIDDEN_KEY
    return delimited(_tag(leaf.field), key + delimited(b"\x12", _HIDDEN_VALUE))
