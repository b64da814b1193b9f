"""What goes to a worker, and comes back, when it turns a batch into an archive's rows."""

from collections.abc import Callable

import msgspec

from collector_svc.redaction.output import Redacted


class RowJob(msgspec.Struct, array_like=True, tag=True):
    exporter: str
    batch: Redacted
    share: int = 0  # which part of the batch this worker takes
    shares: int = 1


class ReadyRow(msgspec.Struct, array_like=True, gc=False):
    """A row as JSON, beside what decides whether it is stored."""

    trace_id: str
    id: str
    start_time: int
    identities: list[str] | None
    line: bytes
    content_line: bytes = b""  # of its sealed content, if it has any


RowResult = list[ReadyRow] | None  # None: the batch cannot be stored
MakeRows = Callable[[RowJob], RowResult]
