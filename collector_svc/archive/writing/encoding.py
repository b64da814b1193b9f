"""Makes a batch ready to be stored. This is most of the archive's work, so the service's workers do it."""

from collections.abc import Iterator

import msgspec

from collector_svc.archive.options import Options
from collector_svc.archive.storage.encryption import Sealer
from collector_svc.archive.storage.tables import LOGS, PASSES, SPANS, Row, Table
from collector_svc.archive.writing.rows import CONTENT, RowMaker, summary_row
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.row_work import ReadyRow, RowJob, RowResult
from collector_svc.pipeline.summaries.record import decode_lines
from collector_svc.redaction.output import RUNS

# An archive takes no metrics; its settings see to that.
TABLE_FOR = {Signal.TRACES: SPANS, Signal.LOGS: LOGS, RUNS: PASSES}


def ready(table: Table, row: Row, content_line: bytes = b"") -> ReadyRow:
    line = msgspec.json.encode(row)
    return ReadyRow(row["trace_id"], row[table.id], row["start_time"], row["identities"], line, content_line)


class RowEncoder:
    def __init__(self, options: Options) -> None:
        self._rows = RowMaker(options)
        self._sealer = Sealer(options.keys)

    def __call__(self, job: RowJob) -> RowResult:
        table = TABLE_FOR[job.batch.payload]
        try:
            return [ready(table, row, self._take_content(table, row)) for row in self._read(job)]
        except (ValueError, RecursionError):
            return None

    def _read(self, job: RowJob) -> Iterator[Row]:
        data, share = job.batch.data, (job.share, job.shares)
        if job.batch.payload == RUNS:
            return map(summary_row, decode_lines(data)[job.share :: job.shares])
        return (
            self._rows.spans(data, *share)
            if job.batch.payload == Signal.TRACES
            else self._rows.logs(data, *share)
        )

    def _take_content(self, table: Table, row: Row) -> bytes:
        if not (content := row.pop(CONTENT, None)):
            return b""
        shared = {name: row[name] for name in ("trace_id", "span_id", "start_time")}
        sealed = {
            "item_id": row[table.id],
            "key_id": self._sealer.key_id,
            "sealed": self._sealer.seal(content),
        }
        return msgspec.json.encode(shared | sealed)
