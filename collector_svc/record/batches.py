"""The only type that exporters accept, and what each kind of payload in it looks like."""

from collections.abc import Iterable, Iterator
from typing import Any, Final

import msgspec

from collector_svc.otlp.envelope import Group, count_items, read_groups, split_groups, write_groups
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.points import join_points
from collector_svc.otlp.signals import Signal

BATCH_BYTES = 1024 * 1024
RUNS: Final = "runs"  # content-free summaries of every run, sampled out or not
ANSWERS: Final = "answers"  # for a judge
SCORES: Final = "scores"  # for a backend that shows them apart from spans


class Redacted(msgspec.Struct, frozen=True, array_like=True):
    """Made of what redaction returned. Only this package makes one, and the store gives back those that it took.

    Everyone else derives one from another, through its methods. A test checks that.
    """

    payload: str  # a key of KINDS
    count: int  # spans, log records, data points or lines
    data: bytes  # an encoded OTLP request, or JSON lines; two of them end to end are one too
    tenant: str = ""  # empty if it has none, or holds several tenants' items

    @staticmethod
    def empty(payload: str) -> "Redacted":
        return Redacted(payload, 0, b"")

    @staticmethod
    def joined(parts: list["Redacted"]) -> "Redacted":
        return Redacted(
            parts[0].payload, sum(each.count for each in parts), b"".join(each.data for each in parts)
        )

    def regrouped(self, groups: list[Group]) -> "Redacted":
        """`groups` hold some or all of its own items."""
        return Redacted(self.payload, count_items(groups), write_groups(groups), self.tenant)

    def rewritten(self, data: bytes, payload: str = "") -> "Redacted":
        """`data` holds the same items, with no text that they lacked."""
        return Redacted(payload or self.payload, self.count, data, self.tenant)

    def request(self) -> bytes:
        """`data` as it is sent. Until then each data point is a metric of its own."""
        return join_points(self.data) if self.payload == Signal.METRICS else self.data

    def items(self) -> list[Group]:
        return [
            Group(each.resource, each.scope, [item]) for each in read_groups(self.data) for item in each.items
        ]

    def split(self, max_bytes: int) -> list["Redacted"]:
        if len(self.data) <= max_bytes or isinstance(KINDS[self.payload], LinesKind):
            return [self]
        return [self.regrouped(groups) for groups in split_groups(read_groups(self.data), max_bytes)]

    def halves(self) -> list["Redacted"]:
        return KINDS[self.payload].halves(self)

    def json_lines(self) -> bytes:
        return KINDS[self.payload].json_lines(self)


class OtlpKind:
    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self.noun = signal.items_name

    def halves(self, batch: Redacted) -> list[Redacted]:
        items, middle = batch.items(), batch.count // 2
        return [batch.regrouped(items[:middle]), batch.regrouped(items[middle:])]

    def json_lines(self, batch: Redacted) -> bytes:
        return request_to_json(self._signal, batch.request()) + b"\n"

    def trace_ids(self, data: bytes) -> list[str]:
        """One for each item that can belong to a run."""
        return [item.trace_id.hex() for item, _ in self.traced_items(data)]

    def traced_items(self, data: bytes) -> Iterator[tuple[Any, Any]]:
        """Each with its resource."""
        if "trace_id" not in self._signal.item.fields_by_name:
            return
        resources, scopes, items = self._signal.nesting
        for resource in getattr(self._signal.request.FromString(data), resources):
            for scope in getattr(resource, scopes):
                for item in getattr(scope, items):
                    yield item, resource.resource


class _OfARun(msgspec.Struct):
    trace_id: str


class LinesKind:
    """One JSON object a line, each about a run."""

    def __init__(self, noun: str) -> None:
        self.noun = noun

    def halves(self, batch: Redacted) -> list[Redacted]:
        lines, middle = batch.data.splitlines(keepends=True), batch.count // 2
        return [
            Redacted(batch.payload, len(part), b"".join(part), batch.tenant)
            for part in (lines[:middle], lines[middle:])
        ]

    def json_lines(self, batch: Redacted) -> bytes:
        return batch.data

    def trace_ids(self, data: bytes) -> list[str]:
        return [summary.trace_id for summary in msgspec.json.Decoder(_OfARun).decode_lines(data)]


KINDS: Final[dict[str, OtlpKind | LinesKind]] = {
    **{signal.value: OtlpKind(signal) for signal in Signal},
    RUNS: LinesKind("run_summaries"),
    ANSWERS: LinesKind("answers"),
    SCORES: LinesKind("scores"),
}


def batches(signal: Signal, groups: Iterable[Group], tenant: str = "") -> Iterator[Redacted]:
    """`groups` are a redactor's."""
    for batch in split_groups(groups, BATCH_BYTES):
        yield Redacted(signal, count_items(batch), write_groups(batch), tenant)


def line_batches(payload: str, lines: list[bytes], tenant: str = "") -> list[Redacted]:
    """`lines` are made of a redactor's groups. Each is a batch, since each may cost a request."""
    return [Redacted(payload, 1, line + b"\n", tenant) for line in lines]
