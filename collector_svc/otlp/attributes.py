"""A list of attributes as its keys, which spans share, and encoded pairs that are decoded on request."""

from collections.abc import Iterable

import msgspec

from collector_svc.cache import Cache
from collector_svc.otlp.values import EncodedValue, Pair, Value, decode_value
from collector_svc.otlp.views import KeysView, PairView

MAX_CACHED_KEY_BYTES = 8 * 1024 * 1024
_OVERHEAD_PER_KEY = 300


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


class Attributes(msgspec.Struct, frozen=True, gc=False):
    shape: Shape
    pairs: list[Pair]  # in the order of `shape.keys`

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
