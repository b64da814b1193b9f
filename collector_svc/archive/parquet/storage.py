"""`interface.Storage` over a directory."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any

from collector_svc.archive.interface import Erased, Options, Session, Writer, is_among, listed
from collector_svc.archive.parquet import maintenance
from collector_svc.archive.parquet.erasure import Erasures
from collector_svc.archive.parquet.files import Files, connect, connect_spilling
from collector_svc.archive.parquet.repair import check_catalog, repair, repairing
from collector_svc.archive.parquet.session import ParquetSession
from collector_svc.archive.parquet.writer import ParquetWriter
from collector_svc.archive.rows import Sealer
from collector_svc.archive.tables import CONTENT, LOGS, PASSES, SPANS
from collector_svc.record.batches import Redacted
from collector_svc.record.pseudonyms import PSEUDONYM
from collector_svc.record.stored_run import Row
from collector_svc.settings.errors import UserError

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

    def writer(self, add_records: Callable[[Redacted], Redacted] = lambda batch: batch) -> Writer:
        return ParquetWriter(self.options, add_records)

    def migrate(self) -> bool:
        return check_catalog(self.options, migrate=True)

    def verify(self) -> None:
        if check_catalog(self.options):
            with repairing(self.options) as files, files.catalog.writing():
                repair(files, files.catalog.parts())

    def set_review(self, trace_id: str, verdict: str, words: Row) -> None:
        self.migrate()
        sealer = Sealer(self.options.keys)
        with repairing(self.options) as files, files.catalog.writing(), files.catalog.db as db:
            if Erasures(files).has_erased(trace_id):
                raise UserError(f"the run {trace_id} has just been erased")
            row = trace_id, verdict, files.catalog.clock.wall, sealer.key_id, sealer.seal(words)
            db.execute("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, ?)", (*row, files.catalog.lead))

    def erase(self, identities: Collection[str], trace_ids: Collection[str], dry_run: bool) -> Erased:
        with repairing(self.options) as files:
            with files.catalog.reading() if dry_run else files.catalog.writing():
                erased = _to_erase(files, identities, trace_ids)
                if not dry_run:
                    Erasures(files).erase(filter(PSEUDONYM.fullmatch, identities), erased.trace_ids)
            erased.files_remain = not (dry_run or _delete_old_files(files))
        return erased

    @contextmanager
    def _session(
        self, since: datetime | None, until: datetime | None, may_spill: bool
    ) -> Iterator[ParquetSession]:
        if may_write := check_catalog(self.options):
            self._expire()
        with (
            closing(connect_spilling(self.options.path) if may_spill and may_write else connect()) as duck,
            repairing(self.options, duck) as files,
            files.catalog.reading(),
        ):
            yield ParquetSession(files, since, until)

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


def _to_erase(files: Files, identities: Collection[str], trace_ids: Collection[str]) -> Erased:
    found, is_named = set(trace_ids), f"list_has_any(identities, {listed(identities)})"
    for table in (PASSES, SPANS, LOGS):
        found.update(
            id_ for (id_,) in files.tuples(f"SELECT trace_id FROM {files.scan(table)} WHERE {is_named}")
        )
    reviewed = listed(id_ for (id_,) in files.catalog.db.execute("SELECT trace_id FROM reviews"))
    queued = f"SELECT trace_id FROM {files.scan(PASSES)} WHERE len(review_reasons) > 0"
    sources = {
        "spans": files.scan(SPANS),
        "log_records": files.scan(LOGS),
        "content_records": files.scan(CONTENT),
        "review_items": f"({queued} UNION SELECT unnest({reviewed}))",
    }
    counts = {
        name: files.tuples(f"SELECT count(*) FROM {source} WHERE {is_among('trace_id', found)}")[0][0]
        for name, source in sources.items()
    }
    kept = (each.kept_at(files.options.path) for each in files.catalog.damage())
    return Erased(found, counts, [str(path) for path in kept if path.exists() and path.stat().st_size])


def _delete_old_files(files: Files) -> bool:
    deadline = time.monotonic() + WAIT_FOR_READERS
    while time.monotonic() < deadline:
        with files.catalog.writing():
            if files.catalog.sweep():
                return True
        time.sleep(0.2)
    return False
