"""Collects measurements as plain data, so that they count only once their work is committed."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

Labels = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: Labels = ()
    # For each label whose value comes from a span: the attribute whose tag it must obey.
    sources: dict[str, str] = field(default_factory=dict)
    buckets: tuple[float, ...] = ()


class Meter:
    __slots__ = ("counts", "samples")

    def __init__(self) -> None:
        self.counts: defaultdict[tuple[Family, Labels], float] = defaultdict(float)
        self.samples: defaultdict[tuple[Family, Labels], list[float]] = defaultdict(list)

    def add(self, family: Family, labels: Labels = (), amount: float = 1) -> None:
        self.counts[family, labels] += amount

    def observe(self, family: Family, labels: Labels, value: float) -> None:
        self.samples[family, labels].append(value)

    def absorb(self, other: "Meter") -> None:
        for series, amount in other.counts.items():
            self.counts[series] += amount
        for series, values in other.samples.items():
            self.samples[series] += values
