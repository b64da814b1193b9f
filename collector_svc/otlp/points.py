"""Metrics. Inside the service an item is a `Metric` with one data point, so points are what is counted and split."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collector_svc.otlp.envelope import FRAMING, Group, merge_groups, read_groups, write_groups
from collector_svc.otlp.limits import TooLarge
from collector_svc.otlp.values import Attributes, read_attributes
from collector_svc.otlp.wire import delimited, fields_of, varint
from collector_svc.structs import Frozen, Mutable

_KINDS = {field.number for field in Metric.DESCRIPTOR.oneofs_by_name["data"].fields}
_POINTS = 1  # the field's number, in each kind
_MOST_FIELDS = 1_000_000


class PointRecord(Frozen):
    name: str
    description: str
    unit: str
    metadata: Attributes
    labels: Attributes
    exemplars: tuple[Attributes, ...]
    time: int
    numbers: bytes  # the metric without any of its text


class _Parts(Mutable):
    head: bytearray  # the name, description, unit and metadata
    kind: bytes  # the tag of the gauge, sum, histogram or summary
    settings: bytearray  # its temporality, and whether it is monotonic
    points: list[memoryview]  # each with its tag


def _join(head: bytes, kind: bytes, settings: bytes, points: Iterable[bytes | memoryview]) -> bytes:
    return head + delimited(kind, b"".join([*points, settings]))


class Splitter:
    """Cuts the metrics of one request into items. Each repeats its metric's head, so the repeats are bounded."""

    def __init__(self, longest: int, most_repeated: int, rejected: Counter[str]) -> None:
        self._longest = longest
        self._repeats_left = most_repeated
        self._rejected = rejected
        self._fields_left = _MOST_FIELDS

    def items(self, metrics: Iterable[memoryview]) -> Iterator[bytes]:
        for metric in metrics:
            try:
                parts = _parted(metric, self._fields)
            except DecodeError:
                self._rejected["malformed"] += 1
                continue
            shared = len(parts.head) + len(parts.settings)
            # A point is whole or refused: without one of its labels it would join another series.
            points = [point for point in parts.points if shared + len(point) + FRAMING <= self._longest]
            if len(points) < len(parts.points):
                self._rejected["point_too_large"] += len(parts.points) - len(points)
            self._repeats_left -= shared * len(points)
            if self._repeats_left < 0:
                raise TooLarge("too many data points for descriptions this long; send smaller batches")
            head, settings = bytes(parts.head), bytes(parts.settings)
            for point in points:
                yield _join(head, parts.kind, settings, [point])

    def _fields(self, message: memoryview) -> Iterator[tuple[int, memoryview, memoryview | None]]:
        for field in fields_of(message):
            self._fields_left -= 1
            if self._fields_left < 0:
                raise TooLarge("too many metrics and data points in one request; send smaller batches")
            yield field


def _parted(metric: memoryview, fields: Any = fields_of) -> _Parts:
    parts = _Parts(bytearray(), b"", bytearray(), [])
    for number, whole, content in fields(metric):
        if number not in _KINDS or content is None:
            parts.head += whole
            continue
        # As in the stock parser, the last kind wins, and two of the same kind are merged.
        if (kind := varint(number << 3 | 2)) != parts.kind:
            parts = _Parts(parts.head, kind, bytearray(), [])
        for inner, field, point in fields(content):
            if inner == _POINTS and point is not None:
                parts.points.append(field)
            else:
                parts.settings += field
    return parts


def is_metric(item: memoryview) -> bool:
    """A metric has a name where a log record has a time, and no field that is a number or a span's id."""
    fields = {number: content for number, _, content in fields_of(item)}
    if 1 not in fields or None in fields.values():
        return False
    try:
        metric = Metric.FromString(bytes(item))
    except DecodeError:
        return False
    return metric.name.isprintable() and metric.WhichOneof("data") is not None


def join_points(request: bytes) -> bytes:
    """The request as a backend expects it, with each metric once in its scope. It never grows."""
    groups = []
    for group in merge_groups(read_groups(request)):
        metrics: dict[tuple[bytes, bytes, bytes], list[memoryview]] = {}
        for item in group.items:
            parts = _parted(memoryview(item))
            shared = bytes(parts.head), parts.kind, bytes(parts.settings)
            metrics.setdefault(shared, []).extend(parts.points)
        items = [_join(*shared, points) for shared, points in metrics.items()]
        groups.append(Group(group.resource, group.scope, items))
    return write_groups(groups)


class Series(NamedTuple):
    metric: str
    identity: int  # holds only within this process


def series_of(point: Group) -> Series:
    (metric,) = map(Metric.FromString, point.items)
    labels = frozenset(pair.SerializeToString() for pair in point_of(metric).attributes)
    return Series(metric.name, hash((point.resource, labels)))


def point_of(metric: Any) -> Any:
    return getattr(metric, metric.WhichOneof("data")).data_points[0]


def _take_attributes(holder: Any, name: str) -> Attributes:
    attributes = read_attributes([pair.SerializeToString() for pair in getattr(holder, name)])
    holder.ClearField(name)
    return attributes


def _give_attributes(holder: Any, name: str, pairs: Iterable[bytes]) -> None:
    tag = varint(holder.DESCRIPTOR.fields_by_name[name].number << 3 | 2)
    holder.MergeFromString(tag.join([b"", *pairs]))


def read_point(item: bytes) -> PointRecord:
    metric = Metric.FromString(item)
    metric.DiscardUnknownFields()
    point, texts = point_of(metric), (metric.name, metric.description, metric.unit)
    metric.name = metric.description = metric.unit = ""
    exemplars = getattr(point, "exemplars", ())
    for exemplar in exemplars:
        # An id of another length could hold any text.
        if len(exemplar.trace_id) != 16:
            exemplar.trace_id = b""
        if len(exemplar.span_id) != 8:
            exemplar.span_id = b""
    return PointRecord(
        *texts,
        _take_attributes(metric, "metadata"),
        _take_attributes(point, "attributes"),
        tuple(_take_attributes(each, "filtered_attributes") for each in exemplars),
        point.time_unix_nano,
        metric.SerializeToString(),
    )


def write_point(
    record: PointRecord,
    name: str,
    labels: Iterable[bytes],
    description: str = "",
    unit: str = "",
    metadata: Iterable[bytes] = (),
    exemplars: Sequence[Iterable[bytes]] = (),
) -> bytes:
    """As in `write_span`, the caller gives every part that can hold text."""
    metric = Metric.FromString(record.numbers)
    metric.name, metric.description, metric.unit = name, description, unit
    _give_attributes(metric, "metadata", metadata)
    point = point_of(metric)
    _give_attributes(point, "attributes", labels)
    for exemplar, pairs in zip(getattr(point, "exemplars", ()), exemplars, strict=False):
        _give_attributes(exemplar, "filtered_attributes", pairs)
    return metric.SerializeToString()
