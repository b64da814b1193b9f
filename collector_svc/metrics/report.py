"""A meter's readings in the form that crosses from a worker to the registry."""

from bisect import bisect_right
from collections.abc import Callable

import msgspec

from collector_svc.metrics.meter import Family, Labels, Meter

MAX_LABEL_LENGTH = 128


class Reading(msgspec.Struct, array_like=True):
    """One family. A series holds its value, or for a histogram its cumulative buckets, count and sum."""

    name: str
    kind: str
    help: str
    labels: Labels
    buckets: tuple[float, ...]
    series: list[tuple[Labels, list[float]]]


def report(meter: Meter, redact: Callable[[str, str], str] | None = None) -> list[Reading]:
    """`redact` takes an attribute's key and a value, and gives what the field schema lets out."""
    readings: dict[Family, Reading] = {}

    def add(family: Family, labels: Labels, numbers: list[float]) -> None:
        if family not in readings:
            readings[family] = Reading(
                family.name, family.kind, family.help, family.labels, family.buckets, []
            )
        if family.sources and redact:
            labels = tuple(
                redact(family.sources[name], value)[:MAX_LABEL_LENGTH]
                if value and name in family.sources
                else value
                for name, value in zip(family.labels, labels, strict=True)
            )
        readings[family].series.append((labels, numbers))

    for (family, labels), amount in meter.counts.items():
        add(family, labels, [amount])
    for (family, labels), values in meter.samples.items():
        values.sort()
        add(
            family,
            labels,
            [*(bisect_right(values, edge) for edge in family.buckets), len(values), sum(values)],
        )
    return list(readings.values())
