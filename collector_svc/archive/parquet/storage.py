"""`interface.Storage` over a directory."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import datetime
from typing import Any

from collector_svc.archive.engine import connect, connect_spilling
from collector_svc.archive.interface import Erased, Options, Writer
from collector_svc.archive.parquet import maintenance
from collector_svc.archive.parquet.catalog import ERASURE_TABLES, SPILL
from collector_svc.archive.parquet.erasure import FileErasures
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.repair import check_catalog, repair, repairing
from collector_svc.archive.parquet.session import ParquetSession
from collector_svc.archive.parquet.writer import ParquetWriter
from collector_svc.archive.rows import Sealer
from collector_svc.archive.session import Session
from collector_svc.record.batches import Redacted
from collector_svc.record.quality import Answer
from collector_svc.record.stored_run import Row

WAIT_FOR_READERS = 30.0


class ParquetStorage:
    def __init__(self, options: Options) -> None:
        self.options = options

    @contextmanager
    def read(self, since: datetime | None = None, until: datetime | None = None) -> Iterator[Session]:
        with self._session(since, until, may_spill=True) as session:
            yield session

    @contextmanager
    def query(self, sql: str) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
        with self._session(None, None, may_spill=False) as session:  # it may decrypt content
            yield session.answer(sql)

    def as_it_is(self) -> AbstractContextManager[Session]:
        """Nothing expires first."""
        return self._session(None, None, may_spill=True, may_expire=False)

    def writer(self, add_records: Callable[[Redacted], Redacted] = lambda batch: batch) -> Writer:
        return ParquetWriter(self.options, add_records)

    def migrate(self, may_create: bool = False) -> bool:
        return check_catalog(self.options, create=may_create, migrate=True)

    def verify(self) -> None:
        if check_catalog(self.options):
            with repairing(self.options) as files, files.catalog.writing():
                repair(files, files.catalog.parts())

    def erasures(self) -> dict[str, list[tuple[bytes, float]]]:
        """The digests in each of the two tables, with their times."""
        with repairing(self.options) as files:
            return {
                name: files.catalog.db.execute(f"SELECT * FROM {name}").fetchall() for name in ERASURE_TABLES
            }

    def erased_runs_of(self, answers: Collection[Answer]) -> set[str]:
        with repairing(self.options) as files:
            return FileErasures(files).of_answers(answers)

    def set_review(self, trace_id: str, verdict: str, words: Row) -> None:
        self.migrate()
        sealer = Sealer(self.options.keys)
        with repairing(self.options) as files, files.catalog.writing(), files.catalog.db as db:
            FileErasures(files).check_not_erased(trace_id)
            row = trace_id, verdict, files.catalog.clock.wall, sealer.key_id, sealer.seal(words)
            db.execute("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, ?)", (*row, files.catalog.lead))

    def erase(
        self, identities: Collection[str], trace_ids: Collection[str], tenant: str | None, dry_run: bool
    ) -> Erased:
        with repairing(self.options) as files:
            with files.catalog.reading() if dry_run else files.catalog.writing(), closing(connect()) as duck:
                erased = ParquetSession(files, duck).to_erase(identities, trace_ids, tenant)
                kept = (each.kept_at(self.options.path) for each in files.catalog.damage())
                erased.damaged_files = [str(path) for path in kept if path.exists() and path.stat().st_size]
                if not dry_run:
                    FileErasures(files).erase(identities, erased.trace_ids, tenant)
            erased.files_remain = not (dry_run or _delete_old_files(files))
        return erased

    @contextmanager
    def _session(
        self, since: datetime | None, until: datetime | None, may_spill: bool, may_expire: bool = True
    ) -> Iterator[ParquetSession]:
        if (may_write := check_catalog(self.options)) and may_expire:
            self._expire()
        with (
            closing(
                connect_spilling(self.options.path / SPILL) if may_spill and may_write else connect()
            ) as duck,
            repairing(self.options, duck) as files,
            files.catalog.reading(),
        ):
            session = ParquetSession(files, duck, since, until)
            session.warn_of_lost_rows(since, until)
            yield session

    def _expire(self) -> None:
        """Retention holds while the service is stopped, too. Nothing is written unless that needs it."""
        with repairing(self.options) as files:
            clock = files.catalog.clock
            has_rebooted = clock.advance() is not None or clock.rebooted_at is not None
            is_overdue = any(maintenance.is_overdue(files, part) for part in files.catalog.parts())
            if is_overdue or has_rebooted or maintenance.has_loose_ends(files):
                with suppress(BlockingIOError), files.catalog.writing(wait=is_overdue):
                    maintenance.expire(files)
                    files.catalog.sweep()


def _delete_old_files(files: Files) -> bool:
    deadline = time.monotonic() + WAIT_FOR_READERS
    while time.monotonic() < deadline:
        with files.catalog.writing():
            if files.catalog.sweep():
                return True
        time.sleep(0.2)
    return False
