"""The only type that exporters accept."""

from collections.abc import Iterable, Iterator
from typing import Final

import msgspec

from collector_svc.otlp.envelope import Group, count_items, split_groups, write_groups
from collector_svc.otlp.points import join_points
from collector_svc.otlp.signals import Signal

BATCH_BYTES = 1024 * 1024

RUNS: Final = "runs"  # content-free summaries of every run, sampled out or not
PAYLOADS: Final[tuple[str, ...]] = (*Signal, RUNS)


class Redacted(msgspec.Struct, frozen=True, array_like=True):
    """Made of what redaction returned. The outbox and delivery only store, join and split it."""

    payload: str  # one of PAYLOADS
    count: int  # spans, log records, data points or summaries
    data: bytes  # an encoded OTLP request, or JSON lines of summaries; two of them end to end are one too

    def request(self) -> bytes:
        """`data` as it is sent. Until then each data point is a metric of its own."""
        return join_points(self.data) if self.payload == Signal.METRICS else self.data


def batches(signal: Signal, groups: Iterable[Group]) -> Iterator[Redacted]:
    for batch in split_groups(groups, BATCH_BYTES):
        yield Redacted(signal, count_items(batch), write_groups(batch))
