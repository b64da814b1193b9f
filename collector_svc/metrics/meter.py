"""Collects measurements as plain data, so that they count only once their work is committed."""

from dataclasses import dataclass, field
from typing import Literal

Labels = tuple[str, ...]

MAX_VALUES_PER_LABEL = 500


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: Labels = ()
    # For each label whose value comes from a span: the attribute whose tag it must obey.
    sources: dict[str, str] = field(default_factory=dict)
    buckets: tuple[float, ...] = ()


Measurement = tuple[Family, Labels, float]


class Meter:
    """A list of measurements. They are added up when they are reported."""

    __slots__ = ("measurements",)

    def __init__(self) -> None:
        self.measurements: list[Measurement] = []

    def add(self, family: Family, labels: Labels = (), amount: float = 1) -> None:
        """Adds to a counter or a gauge, or gives a histogram one more value."""
        self.measurements.append((family, labels, amount))
