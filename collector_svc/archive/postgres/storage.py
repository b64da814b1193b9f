"""`interface.Storage` over a database."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.archive.engine import connect, connect_spilling
from collector_svc.archive.interface import Erased, Options
from collector_svc.archive.postgres.database import NOW, Connection, Database
from collector_svc.archive.postgres.erasure import DatabaseErasures
from collector_svc.archive.postgres.session import PostgresSession
from collector_svc.archive.postgres.writer import PostgresWriter, scratch_directory
from collector_svc.archive.rows import ReadyRow, Sealer, ready
from collector_svc.archive.session import Session
from collector_svc.archive.tables import CONTENT, LOGS, PASSES, SPANS, TOTALS, Table
from collector_svc.record.batches import Redacted
from collector_svc.record.quality import Answer
from collector_svc.record.stored_run import Row

_SET_REVIEW = f"""INSERT INTO archive_reviews AS own
    VALUES (%s, %s, coalesce(to_timestamp(%s) AT TIME ZONE 'UTC', {NOW}), %s, %s) ON CONFLICT (trace_id) DO UPDATE
    SET (verdict, archived_at, key_id, sealed)
        = (excluded.verdict, excluded.archived_at, excluded.key_id, excluded.sealed)
    WHERE %s OR own.archived_at < excluded.archived_at"""


class PostgresStorage:
    def __init__(self, options: Options, url: str, place: str) -> None:
        """`place` names it in messages."""
        self.options, self._url, self._place = options, url, place

    @contextmanager
    def read(self, since: datetime | None = None, until: datetime | None = None) -> Iterator[Session]:
        with self._reading() as db, self._session(db, True, since, until) as session:
            yield session

    @contextmanager
    def query(self, sql: str) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
        """The SQL never reaches the database. It may decrypt content, so it spills nothing."""
        with self._reading() as db, self._session(db, False) as session:
            yield session.answer(sql)

    def writer(self, add_records: Callable[[Redacted], Redacted] = lambda batch: batch) -> PostgresWriter:
        return PostgresWriter(self.options, Database(self._url, self._place), add_records)

    def migrate(self, may_create: bool = False) -> bool:
        with (
            closing(Database(self._url, self._place)) as database,
            database.writing() if may_create else database.reading(),
        ):
            return True

    def verify(self) -> None:
        """PostgreSQL looks after its own files."""

    def erased_runs_of(self, answers: Collection[Answer]) -> set[str]:
        with self._reading() as db:
            return DatabaseErasures(self.options, db).of_answers(answers)

    def set_review(self, trace_id: str, verdict: str, words: Row) -> None:
        sealer = Sealer(self.options.keys)
        with closing(self.writer()) as writer, writer.database.writing() as db:
            writer.erasures(db).check_not_erased(trace_id)
            db.execute(_SET_REVIEW, [trace_id, verdict, None, sealer.key_id, sealer.seal(words), True])

    def erase(
        self, identities: Collection[str], trace_ids: Collection[str], tenant: str | None, dry_run: bool
    ) -> Erased:
        with (
            closing(self.writer()) as writer,
            writer.database.reading() if dry_run else writer.database.writing(to_erase=True) as db,
            self._session(db, True) as session,
        ):
            erased = session.to_erase(identities, trace_ids, tenant)
            if not dry_run:
                writer.erasures(db, may_erase=True).erase(identities, erased.trace_ids, tenant)
        return erased

    def take_over(self, source: Session, erasures: dict[str, list[tuple[bytes, float]]]) -> dict[str, int]:
        """Copies another archive in, and counts what that had. After a fault it can be done again."""
        counts = {"daily totals": 0, "summaries": 0, "spans": 0, "log records": 0, "content records": 0}
        with closing(self.writer()) as writer:
            # Totals say which calls are counted already. Content names nobody, so it follows what does.
            for noun, table in zip(counts, (TOTALS, PASSES, SPANS, LOGS, CONTENT), strict=True):
                for lines in source.lines(table):
                    counts[noun] += len(lines)
                    if table is TOTALS:
                        with writer.database.writing() as db:
                            writer.summaries(db).add_totals(list(map(msgspec.json.decode, lines)))
                    else:
                        writer.add(table, _ready(table, lines))
            with writer.database.writing(to_erase=True) as db:
                own, reviews = writer.erasures(db), source.stored_reviews()
                erased = own.erased_among(row[0] for row in reviews)
                db.cursor().executemany(
                    _SET_REVIEW, [(*row, False) for row in reviews if row[0] not in erased]
                )
                for name, digests in erasures.items():
                    own.take_over(name, digests)
            if any(erasures.values()):
                self._apply_erasures(writer)
        return counts | {"verdicts": len(reviews), "digests of erasures": sum(map(len, erasures.values()))}

    def _apply_erasures(self, writer: PostgresWriter) -> None:
        with self.read() as session:
            for table in (PASSES, SPANS, LOGS):
                for lines in session.lines(table):
                    with writer.database.writing(to_erase=True) as db:
                        writer.erasures(db, may_erase=True).apply_to_stored(_ready(table, lines))

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        """It expires nothing, since this config's retention may not be that of the instances."""
        with closing(Database(self._url, self._place)) as database, database.reading() as db:
            yield db

    @contextmanager
    def _session(
        self, db: Connection, may_spill: bool, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[PostgresSession]:
        with (
            scratch_directory() as name,
            closing(connect_spilling(Path(name)) if may_spill else connect()) as duck,
        ):
            yield PostgresSession(self.options, duck, db, Path(name), since, until)


def _ready(table: Table, lines: list[bytes]) -> list[ReadyRow]:
    return [ready(table, msgspec.json.decode(line)) for line in lines]
