"""The service's totals, capped in size and shown in Prometheus's format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Metric
from prometheus_client.utils import floatToGoString

from collector_svc.metrics.meter import (
    MAX_VALUES_PER_LABEL,
    Family,
    Labels,
    Meter,
    Reading,
    by_series,
    report,
)

MAX_SERIES_PER_FAMILY = 5000
MAX_SERIES_PER_HISTOGRAM = 1000  # each is some twenty lines of a scrape
OVERFLOW = "__overflow__"


class _Totals:
    def __init__(self, first: Reading) -> None:
        self.family = first
        self.series: dict[Labels, list[float]] = {}
        self._values: list[set[str]] = [set() for _ in first.labels]
        self._max_series = MAX_SERIES_PER_HISTOGRAM if first.buckets else MAX_SERIES_PER_FAMILY

    def add(self, labels: Labels, numbers: list[float]) -> None:
        if labels not in self.series:
            labels = self._admit(labels)
        totals = self.series.setdefault(labels, [0.0] * len(numbers))
        for index, number in enumerate(numbers):
            totals[index] += number

    def _admit(self, labels: Labels) -> Labels:
        # One runaway label overflows by itself first, so that the others keep their meaning.
        labels = tuple(
            value if value in seen or len(seen) < MAX_VALUES_PER_LABEL else OVERFLOW
            for value, seen in zip(labels, self._values, strict=True)
        )
        if labels not in self.series and len(self.series) >= self._max_series:
            return (OVERFLOW,) * len(labels)
        for value, seen in zip(labels, self._values, strict=True):
            seen.add(value)
        return labels


class Registry:
    def __init__(self) -> None:
        # A reload may change a family's labels; both generations then show under one name.
        self._totals: dict[tuple[str, Labels], _Totals] = {}
        self._own: defaultdict[tuple[Family, Labels], float] = defaultdict(float)
        self._gauges: list[Callable[[Meter], None]] = []

    def add(self, family: Family, labels: Labels = (), amount: float = 1) -> None:
        """For the service's own families, whose label values never come from a span."""
        self._own[family, labels] += amount

    def merge(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            key = (reading.name, reading.labels)
            if key not in self._totals:
                self._totals[key] = _Totals(reading)
            for labels, numbers in reading.series:
                self._totals[key].add(labels, numbers)

    def on_scrape(self, measure: Callable[[Meter], None]) -> None:
        self._gauges.append(measure)

    def stop_measuring(self) -> None:
        """The counts can still be read once what the gauges look at is closed."""
        self._gauges.clear()

    def counted(self, name: str, by: str = "", /, **labels: str) -> dict[str, float]:
        """A counter's totals for each value of one label. It measures no gauge, so it is cheap."""
        series = [(f.labels, values, n) for (f, values), n in self._own.items() if f.name == name]
        for (family, names), totals in self._totals.items():
            if family == name:
                series += [(names, values, numbers[0]) for values, numbers in totals.series.items()]
        sums: defaultdict[str, float] = defaultdict(float)
        for names, values, amount in series:
            if all(values[names.index(label)] == value for label, value in labels.items()):
                sums[str(values[names.index(by)]) if by else ""] += amount
        return dict(sums)

    def total(self, name: str, /, **labels: str) -> float:
        return sum(
            sample.value
            for metric in self.collect()
            for sample in metric.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def collect(self) -> Iterator[Metric]:
        current = Meter()
        current.measurements += [(*series, amount) for series, amount in self._own.items()]
        for measure in self._gauges:
            measure(current)
        families = [(totals.family, list(totals.series.items())) for totals in self._totals.values()]
        families += [(reading, reading.series) for reading in report(by_series([current]))]
        metrics: dict[str, Metric] = {}
        for family, series in families:
            name = family.name.removesuffix("_total") if family.kind == "counter" else family.name
            metric = metrics.setdefault(name, Metric(name, family.help, family.kind))
            for labels, numbers in series:
                _add_samples(metric, family, dict(zip(family.labels, labels, strict=True)), numbers)
        return iter(metrics.values())


def _add_samples(metric: Metric, family: Reading, labels: dict[str, str], numbers: list[float]) -> None:
    if family.kind != "histogram":
        metric.add_sample(family.name, labels, numbers[0])
        return
    for edge, count in zip([*family.buckets, float("inf")], numbers, strict=False):
        metric.add_sample(f"{family.name}_bucket", labels | {"le": floatToGoString(edge)}, count)  # type: ignore[no-untyped-call]
    metric.add_sample(f"{family.name}_count", labels, numbers[-2])
    metric.add_sample(f"{family.name}_sum", labels, numbers[-1])
