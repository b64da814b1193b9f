"""Adds rows to the database, and deletes those that are due."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import msgspec

from collector_svc.archive.engine import Duck, connect_for_writing, load
from collector_svc.archive.interface import LONGEST_OVERSTAY, Options
from collector_svc.archive.merging import WRITER
from collector_svc.archive.postgres import lines
from collector_svc.archive.postgres.database import NOW, Connection, Database
from collector_svc.archive.postgres.erasure import DatabaseErasures, OthersAreWriting
from collector_svc.archive.postgres.summaries import Summaries
from collector_svc.archive.rows import TABLE_FOR, ReadyRow, RowMaker
from collector_svc.archive.tables import CONTENT, PASSES, Table
from collector_svc.record.batches import Redacted

_EXPIRED_AT_ONCE = 10_000
_EXPIRING_SECONDS = 1.0  # for each clean-up, so that new rows do not wait for a backlog
_SCRATCH = "collector-svc-archive-"


def scratch_directory() -> tempfile.TemporaryDirectory[str]:
    """Those that a killed process left behind go after a day, since they hold copies of rows."""
    for left in Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > 86400:
                shutil.rmtree(left)
    return tempfile.TemporaryDirectory(prefix=_SCRATCH)


class PostgresWriter:
    damaged_files = lost_rows = 0

    def __init__(
        self,
        options: Options,
        database: Database,
        add_records: Callable[[Redacted], Redacted] = lambda batch: batch,
    ) -> None:
        self._options, self.database = options, database
        self._rows = RowMaker(options.keys, add_records)
        self._directory = scratch_directory()

    @cached_property
    def _duck(self) -> Duck:
        return connect_for_writing()

    @property
    def _scratch(self) -> Path:
        Path(self._directory.name).mkdir(mode=0o700, exist_ok=True)  # an idle one is taken for a leftover
        return Path(self._directory.name, "rows.json")

    def close(self) -> None:
        self.database.close()
        self._directory.cleanup()
        if "_duck" in vars(self):
            self._duck.close()

    def write_for(self, instance: str) -> None:
        self._rows.sender = WRITER + instance

    def write(self, batch: Redacted) -> None:
        self.add(TABLE_FOR[batch.payload], self._rows.rows(batch))

    def add(self, table: Table, rows: list[ReadyRow]) -> None:
        if table is not PASSES:  # a row that DuckDB cannot read would fail every query
            load(self._duck, table, [row.line for row in rows], self._scratch)
        try:
            self._add(table, rows, may_erase=False)
        except OthersAreWriting:
            self._add(table, rows, may_erase=True)

    def summaries(self, db: Connection) -> Summaries:
        return Summaries(db, self._duck, self._options, self._scratch)

    def erasures(self, db: Connection, may_erase: bool = False) -> DatabaseErasures:
        return DatabaseErasures(self._options, db, (lambda: self.summaries(db)) if may_erase else None)

    def clean_up(self) -> None:
        deadline = time.monotonic() + _EXPIRING_SECONDS
        while self._expire_some() and time.monotonic() < deadline:
            pass

    def verify_next_file(self) -> None:
        """PostgreSQL looks after its own files."""

    def _expire_some(self) -> bool:
        """True if there may be more. A table is left alone until a row has overstayed, so that totals stay few."""
        options, found = self._options, 0
        ages = dict.fromkeys(("runs", "spans", "logs", "reviews", "seen"), options.retention)
        ages |= {"content": options.content_retention} | dict.fromkeys(
            ("spend", "rollups"), options.spend_retention
        )
        with self.database.writing() as db:
            if not self._rows.sender:  # a command, whose config may not have the instances' retention
                return False
            ends = ", ".join(f"(SELECT min(archived_at) FROM archive_{name})" for name in ages)
            now, *oldest = db.execute(f"SELECT {NOW}, {ends}").fetchall()[0]
            for (name, age), first in zip(ages.items(), oldest, strict=True):
                cutoff = now - timedelta(seconds=min(age, 1e10))
                if first and first < cutoff - timedelta(seconds=min(age / 24, LONGEST_OVERSTAY)):
                    found += self._expire(db, name, cutoff)
        return bool(found)

    def _expire(self, db: Connection, name: str, cutoff: datetime) -> int:
        summaries = self.summaries(db)  # its lock also keeps two instances from deleting the same rows
        if name == PASSES.name:
            return summaries.expire(cutoff, _EXPIRED_AT_ONCE)
        due = f"SELECT ctid FROM archive_{name} WHERE archived_at < %s ORDER BY archived_at LIMIT {_EXPIRED_AT_ONCE}"
        return db.execute(f"DELETE FROM archive_{name} WHERE ctid = ANY (ARRAY({due}))", [cutoff]).rowcount

    def _add(self, table: Table, rows: list[ReadyRow], may_erase: bool) -> None:
        with self.database.writing(may_erase) as db:
            rows = self.erasures(db, may_erase).without_erased(table, rows)
            decoded = [msgspec.json.decode(row.line) for row in rows]
            if table is PASSES:
                self.summaries(db).change(decoded)
                return
            # Content that has expired must not come back with a copy of its span.
            new = lines.insert(db, table, decoded)
            contents = [
                row.content_line for row in rows if row.content_line and (row.trace_id, row.id) in new
            ]
            lines.insert(db, CONTENT, list(map(msgspec.json.decode, contents)))
