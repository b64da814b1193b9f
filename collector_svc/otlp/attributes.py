"""A list of attributes as two columns: shared keys, and values decoded only on request."""

import sys

import msgspec

from collector_svc.cache import Cache
from collector_svc.otlp.values import EncodedValue, Value, decode_value
from collector_svc.otlp.views import ColumnsView, PairView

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
        self.size = sum(map(len, keys)) + _OVERHEAD_PER_KEY * (len(keys) + 1)  # in bytes of memory


def _shape_of(encoded_keys: bytes) -> Shape:
    return Shape(tuple(map(sys.intern, ColumnsView.FromString(encoded_keys).keys)))


# By the encoded keys, which spares a string object for each key of each span.
_shapes = Cache(_shape_of, MAX_CACHED_KEY_BYTES, lambda encoded, shape: len(encoded) + shape.size)


class Attributes(msgspec.Struct, frozen=True, gc=False):
    shape: Shape
    values: list[EncodedValue]  # in the order of `shape.keys`

    def get(self, key: str) -> Value:
        position = self.shape.positions.get(key)
        return None if position is None else decode_value(self.values[position])

    def __contains__(self, key: str) -> bool:
        return key in self.shape.positions

    def to_dict(self) -> dict[str, Value]:
        return dict(zip(self.shape.keys, map(decode_value, self.values), strict=True))


def make_attributes(keys: tuple[str, ...], values: list[EncodedValue]) -> Attributes:
    return Attributes(_shapes[ColumnsView(keys=keys).SerializeToString()], values)


def read_attributes(pairs: list[bytes]) -> Attributes:
    """`pairs` are KeyValues as the stock parser encodes them, with at most one key and one value each."""
    columns = ColumnsView.FromString(b"".join(pairs))
    values = columns.values[:]
    columns.ClearField("values")
    shape = _shapes[columns.SerializeToString()]
    if len(pairs) == len(values) == len(shape.keys):
        return Attributes(shape, values)
    # An empty key or an absent value is left off the wire, which has shifted its column.
    views = [PairView.FromString(pair) for pair in pairs]
    return make_attributes(tuple(view.key for view in views), [view.value for view in views])
