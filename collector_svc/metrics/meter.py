"""The metric families, and measurements as plain data, which count only once their work is committed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from collector_svc.settings.errors import printable
from collector_svc.settings.yaml_file import read_packaged

Labels = tuple[str, ...]

MAX_VALUES_PER_LABEL = 500

MAX_LABEL_LENGTH = 128
_DATA = read_packaged(__package__, "families.yaml")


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


class Reading(msgspec.Struct, array_like=True):
    """One family. A series holds its value, or for a histogram its cumulative buckets, count and sum."""

    name: str
    kind: str
    help: str
    labels: Labels
    buckets: tuple[float, ...]
    series: list[tuple[Labels, list[float]]] = []


Series = dict[tuple[Family, Labels], list[float]]


def by_series(meters: Iterable[Meter]) -> Series:
    series: Series = defaultdict(list)
    for meter in meters:
        for family, labels, number in meter.measurements:
            series[family, labels].append(number)
    return series


def report(series: Series, redact: Callable[[str, str], str] | None = None) -> list[Reading]:
    """`redact` takes an attribute's key and a value, and gives what the field schema lets out."""
    readings: dict[Family, Reading] = {}
    for (family, labels), values in series.items():
        if family not in readings:
            readings[family] = Reading(family.name, family.kind, family.help, family.labels, family.buckets)
        if family.sources and redact:
            labels = tuple(
                printable(redact(family.sources[name], value))[:MAX_LABEL_LENGTH]
                if value and name in family.sources
                else value
                for name, value in zip(family.labels, labels, strict=True)
            )
        numbers: list[float] = []
        if family.kind == "histogram":
            values.sort()
            numbers = [*(bisect_right(values, edge) for edge in family.buckets), len(values)]
        readings[family].series.append((labels, [*numbers, sum(values, 0.0)]))
    return list(readings.values())


def _family(
    name: str, kind: Any, help: str, labels: Sequence[str] = (), buckets: Sequence[float] = ()
) -> Family:
    sources = {label: key for label, key in _DATA["label_sources"].items() if label in labels}
    return Family(name, kind, help, tuple(labels), sources, tuple(buckets))


FAMILIES = {name: _family(name, **given) for name, given in _DATA["families"].items()}
