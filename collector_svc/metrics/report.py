"""A meter's readings in the form that crosses from a worker to the registry."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec

from collector_svc.metrics.meter import Family, Labels, Meter
from collector_svc.settings.text import printable

MAX_LABEL_LENGTH = 128


class Reading(msgspec.Struct, array_like=True):
    """One family. A series holds its value, or for a histogram its cumulative buckets, count and sum."""

    name: str
    kind: str
    help: str
    labels: Labels
    buckets: tuple[float, ...]
    series: list[tuple[Labels, list[float]]]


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
            readings[family] = Reading(
                family.name, family.kind, family.help, family.labels, family.buckets, []
            )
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
