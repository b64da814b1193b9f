"""Adds redacted batches to the archive.

A row that is there already is left out here, so that queries need not look for duplicates.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from collector_svc.archive.engine import connect_for_writing
from collector_svc.archive.interface import Options
from collector_svc.archive.parquet import maintenance, retention
from collector_svc.archive.parquet.erasure import FileErasures
from collector_svc.archive.parquet.files import (
    Files,
    day_of,
    explaining_faults,
    open_files,
)
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.parquet.repair import DamageFound, check_catalog, repair, repairing
from collector_svc.archive.rows import TABLE_FOR, ReadyRow, RowMaker
from collector_svc.archive.tables import CONTENT, Table
from collector_svc.record.batches import Redacted
from collector_svc.settings.errors import UserError

_VERIFY_SECONDS = 86400.0
# The catalog, then a file, and then the work itself.
_MOST_TRIES = 3


class ParquetWriter:
    def __init__(self, options: Options, add_records: Callable[[Redacted], Redacted]) -> None:
        self._options = options
        self._rows = RowMaker(options.keys, add_records)
        self._duck = connect_for_writing()
        self._unverified: set[str] = set()
        self._next_round = time.monotonic()
        self._has_retention_to_record = False
        check_catalog(options, create=True)  # so that a fault shows at start
        # A user who may only read needs the lock file to be there.
        with explaining_faults(options), open_files(options, self._duck) as files, files.catalog.reading():
            self._count_damage(files)

    def close(self) -> None:
        self._duck.close()

    def write_for(self, instance: str) -> None:
        self._has_retention_to_record = True

    def write(self, batch: Redacted) -> None:
        rows = self._rows.rows(batch)
        self._despite_damage(lambda files: self._add(files, TABLE_FOR[batch.payload], rows))

    def clean_up(self) -> None:
        self._despite_damage(self._clean_up)

    def verify_next_file(self) -> None:
        """Reads one file whole, and so each about once a day: a disk can spoil a file without touching its time."""
        if self._unverified or time.monotonic() >= self._next_round:
            self._despite_damage(self._verify_next_file)

    def _despite_damage(self, work: Callable[[Files], None]) -> None:
        if self._has_retention_to_record:
            with suppress(OSError):  # a full disk must not hold up the expiry that frees it
                retention.record(self._options)
                self._has_retention_to_record = False
        for tries_left in reversed(range(_MOST_TRIES)):
            try:
                with repairing(self._options, self._duck, create=True) as files, files.catalog.writing():
                    work(files)
                    self._count_damage(files)
                return
            except DamageFound:
                self._duck.close()  # some damage ends a connection
                self._duck = connect_for_writing()
                if not tries_left:
                    raise

    def _count_damage(self, files: Files) -> None:
        damage = files.catalog.damage()
        self.damaged_files, self.lost_rows = len(damage), sum(each.lost for each in damage)

    def _add(self, files: Files, table: Table, rows: list[ReadyRow]) -> None:
        if files.catalog.size() >= self._options.max_size:
            raise UserError(
                f"the archive in {self._options.path} has reached its max_size; "
                "raise that, or shorten its retention"
            )
        rows = FileErasures(files).without_erased(table, rows)
        if rows := _not_yet_stored(files, table, rows):
            contents = [row for row in rows if row.content_line]
            if files.catalog.damage():  # a lost row's content may still be there
                contents = _not_yet_stored(files, CONTENT, contents)
            parts = _store(files, table, [row.line for row in rows])
            parts += _store(files, CONTENT, [row.content_line for row in contents])
            files.catalog.swap([], parts)

    def _clean_up(self, files: Files) -> None:
        try:
            maintenance.expire(files)
            maintenance.compact(files)
        finally:
            files.catalog.sweep()

    def _verify_next_file(self, files: Files) -> None:
        parts = {part.path: part for part in files.catalog.parts()}
        if not self._unverified:
            self._unverified, self._next_round = set(parts), time.monotonic() + _VERIFY_SECONDS
        self._unverified &= parts.keys()
        if self._unverified:
            repair(files, [parts[self._unverified.pop()]])


def _not_yet_stored(files: Files, table: Table, rows: list[ReadyRow]) -> list[ReadyRow]:
    new = {row.trace_id + row.id: row for row in rows}
    if not new:
        return []
    # A copy has its original's start time, which rules out nearly every file and row group.
    first, last = min(row.start_time for row in rows), max(row.start_time for row in rows)
    parts = [
        part
        for part in files.catalog.parts(table.name)
        if part.first_start <= last and part.last_start >= first
    ]
    if parts:
        stored = files.duck.execute(
            f"SELECT trace_id || {table.id} FROM {files.scan(table, parts)} "
            f"WHERE start_time BETWEEN make_timestamp({first}) AND make_timestamp({last}) "
            "AND trace_id IN (SELECT unnest(string_split(?, ' ')))",
            [" ".join({row.trace_id for row in rows})],
        )
        for (id_,) in stored.fetchall():
            new.pop(id_, None)
    return list(new.values())


def _store(files: Files, table: Table, lines: list[bytes]) -> list[Part]:
    if not lines:
        return []
    now = int(files.catalog.clock.wall * 1e6)
    stamped = f"(SELECT * REPLACE (make_timestamp({now}) AS archived_at) FROM {files.load(table, lines)})"
    return files.write(table, day_of(now), files.catalog.lead, stamped)
