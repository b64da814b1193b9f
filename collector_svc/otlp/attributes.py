"""A list of attributes as two columns: shared keys, and values decoded only on request."""

from typing import Any

import msgspec

from collector_svc.otlp.values import Value, decode_value
from collector_svc.otlp.views import ColumnsView, PairView

MAX_CACHED_KEY_BYTES = 8 * 1024 * 1024
_OVERHEAD_PER_KEY = 300


class Shape:
    """The keys of an attribute list, in order.

    An instrumentation writes the same keys again and again, so whoever works on attributes decides
    once per shape what to do with each position, and keeps that in `plans` under its own identity.
    """

    __slots__ = ("keys", "plans", "positions")

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.keys = keys
        self.positions = {key: position for position, key in enumerate(keys)}
        self.plans: dict[object, Any] = {}


class _Shapes(dict[tuple[str, ...], Shape]):
    size = 0

    def __missing__(self, keys: tuple[str, ...]) -> Shape:
        cost = sum(map(len, keys)) + _OVERHEAD_PER_KEY * (len(keys) + 1)
        if self.size + cost > MAX_CACHED_KEY_BYTES:
            self.clear()
            self.size = 0
        self.size += cost
        shape = self[keys] = Shape(keys)
        return shape


_shapes = _Shapes()


class Attributes(msgspec.Struct, gc=False):
    shape: Shape
    values: list[bytes]  # encoded, in the order of `shape.keys`

    def get(self, key: str) -> Value:
        position = self.shape.positions.get(key)
        return None if position is None else decode_value(self.values[position])

    def __contains__(self, key: str) -> bool:
        return key in self.shape.positions

    def to_dict(self) -> dict[str, Value]:
        return dict(zip(self.shape.keys, map(decode_value, self.values), strict=True))


def read_attributes(pairs: list[bytes]) -> Attributes:
    """`pairs` are encoded KeyValues."""
    columns = ColumnsView.FromString(b"".join(pairs))
    keys, values = columns.keys[:], columns.values[:]
    if not len(pairs) == len(keys) == len(values):
        # An empty key or an absent value is left off the wire, which would shift its column.
        views = [PairView.FromString(pair) for pair in pairs]
        keys, values = [view.key for view in views], [view.value for view in views]
    return Attributes(_shapes[tuple(keys)], values)
