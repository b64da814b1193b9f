"""Attribute values and lists of attributes, between their encoded form and plain Python."""

import re
import struct
from collections.abc import Iterable
from typing import Any, TypeAlias

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from collector_svc.cache import Cache
from collector_svc.otlp.views import KeysView, PairView
from collector_svc.otlp.wire import delimited, varint

Value: TypeAlias = str | bool | int | float | bytes | list[Any] | dict[str, Any] | None
# An AnyValue and a KeyValue. Other packages may compare and hash them, but only this one looks inside.
EncodedValue: TypeAlias = bytes
Pair: TypeAlias = bytes

# The first byte of an encoded value tells its type.
_STRING, _INT, _DOUBLE = 0x0A, 0x18, 0x21

_TAGGED_DOUBLE = struct.Struct("<Bd")
_INT64 = range(-(2**63), 2**63)

# True of an integer under 2^35 and a double under 2^33 that are not negative, without decoding them.
is_small_number = re.compile(rb"\x18[\x80-\xff]{0,4}[\x00-\x7f]|\x21.{7}[\x00-\x41]", re.DOTALL).fullmatch
MAX_CACHED_KEY_BYTES = 8 * 1024 * 1024
_OVERHEAD_PER_KEY = 300


def decode_value(encoded: EncodedValue) -> Value:
    """Of a map's repeated keys, the last wins."""
    if not encoded:
        return None
    kind = encoded[0]
    if kind == _STRING and (text := text_bytes(encoded)) is not None:
        return text.decode()
    if kind == _DOUBLE and len(encoded) == _TAGGED_DOUBLE.size:
        number: float = _TAGGED_DOUBLE.unpack(encoded)[1]
        return number
    if kind == _INT:
        if len(encoded) == 2:
            return encoded[1]
        if len(encoded) == 3:
            return encoded[1] & 0x7F | encoded[2] << 7
    return from_message(AnyValue.FromString(encoded))


def text_bytes(encoded: bytes) -> bytes | None:
    """The UTF-8 of a value that is one string and nothing else."""
    size = len(encoded)
    if size < 2 or encoded[0] != _STRING:
        return None
    if encoded[1] < 0x80:
        return encoded[2:] if encoded[1] == size - 2 else None
    if encoded[2] < 0x80:
        return encoded[3:] if encoded[1] - 0x80 + (encoded[2] << 7) == size - 3 else None
    start = 4 if encoded[3] < 0x80 else 5
    return encoded[start:] if encoded[1:start] == varint(size - start) else None


def encode_text(text: bytes) -> EncodedValue:
    return delimited(b"\x0a", text)


def from_message(value: AnyValue) -> Value:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [from_message(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: from_message(pair.value) for pair in value.kvlist_value.values}
    # A string table index belongs to profiles; in a trace it stands for nothing.
    if kind is None or kind == "string_value_strindex":
        return None
    scalar: Value = getattr(value, kind)
    return scalar


def encode_value(value: Value | tuple[Any, ...]) -> EncodedValue:
    if isinstance(value, str):
        return encode_text(value.encode(errors="replace"))
    if isinstance(value, float):
        return _TAGGED_DOUBLE.pack(_DOUBLE, value)
    if isinstance(value, bool):
        return b"\x10\x01" if value else b"\x10\x00"
    if isinstance(value, int):
        return b"\x18" + varint(value % 2**64) if value in _INT64 else encode_value(str(value))
    if isinstance(value, bytes):
        return delimited(b"\x3a", value)
    if isinstance(value, dict):
        pairs = (listed_pair(pair_start(key), encode_value(item)) for key, item in value.items())
        return delimited(b"\x32", b"\x0a".join([b"", *pairs]))
    if value is None:
        return b""
    return delimited(b"\x2a", b"".join(delimited(b"\x0a", encode_value(item)) for item in value))


def pair_start(key: str) -> bytes:
    """What every pair with this key begins with."""
    return delimited(b"\x0a", key.encode(errors="replace")) + b"\x12"


def encode_pair(key: str, value: EncodedValue) -> Pair:
    return delimited(pair_start(key), value)


def listed_pair(start: bytes, value: EncodedValue) -> bytes:
    """A pair after its length, which is how a list of them holds it."""
    length = varint(size := len(value))
    return b"".join((varint(len(start) + len(length) + size), start, length, value))


class Shape:
    """The keys of an attribute list, in order.

    An instrumentation writes the same keys again and again, so spans share one shape, and what depends
    on the keys alone can be cached by it.
    """

    __slots__ = ("keys", "positions", "size")

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.keys = keys
        self.positions = {key: position for position, key in enumerate(keys)}
        # In bytes of memory.
        self.size = sum(map(len, keys)) + 16 * len(keys) + _OVERHEAD_PER_KEY * (len(self.positions) + 1)


def _shape_of(encoded_keys: bytes) -> Shape:
    return Shape(tuple(KeysView.FromString(encoded_keys).keys))


# By the encoded keys, which spares a string object for each key of each span.
_shapes = Cache(_shape_of, MAX_CACHED_KEY_BYTES, lambda encoded, shape: len(encoded) + shape.size)


class Attributes:
    __slots__ = ("pairs", "shape")

    def __init__(self, shape: Shape, pairs: list[Pair]) -> None:
        self.shape = shape
        self.pairs = pairs  # in the order of `shape.keys`

    @property
    def size(self) -> int:
        return sum([len(pair) for pair in self.pairs])

    def get(self, key: str) -> Value:
        position = self.shape.positions.get(key)
        return None if position is None else value_of(self.pairs[position])

    def __contains__(self, key: str) -> bool:
        return key in self.shape.positions

    def to_dict(self) -> dict[str, Value]:
        return dict(zip(self.shape.keys, map(value_of, self.pairs), strict=True))


def split_pair(pair: Pair) -> tuple[str, EncodedValue]:
    # Nearly every pair is a short key and then one value, which slicing reads four times as fast.
    size = len(pair)
    if size > 3 and pair[0] == 0x0A and (end := pair[1] + 2) < 130 and end + 1 < size and pair[end] == 0x12:
        length = pair[end + 1]
        if length < 0x80:
            if length == size - end - 2:
                return pair[2:end].decode(), pair[end + 2 :]
        elif size > end + 2 and length - 0x80 + (pair[end + 2] << 7) == size - end - 3 < 0x4000:
            return pair[2:end].decode(), pair[end + 3 :]
    view = PairView.FromString(pair)
    return view.key, b"".join(view.value)


def value_of(pair: Pair) -> Value:
    return decode_value(split_pair(pair)[1])


def make_attributes(keys: Iterable[str], pairs: list[Pair]) -> Attributes:
    return Attributes(_shapes[KeysView(keys=keys).SerializeToString()], pairs)


def read_attributes(pairs: list[Pair]) -> Attributes:
    keys = KeysView.FromString(b"".join(pairs))
    keys.DiscardUnknownFields()
    shape = _shapes[keys.SerializeToString()]
    # A pair may have no key, or several. If each starts with one and the numbers agree, each has just that one.
    if len(shape.keys) == len(pairs) and (not pairs or b"\x0a" <= min(pairs) <= max(pairs) < b"\x0b"):
        return Attributes(shape, pairs)
    return make_attributes((split_pair(pair)[0] for pair in pairs), pairs)


def attributes_of(message: Any) -> dict[str, Any]:
    return {pair.key: from_message(pair.value) for pair in message.attributes}
