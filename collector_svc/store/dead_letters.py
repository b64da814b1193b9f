"""Data that a backend refused, or that kept killing the service. It is kept, within a limit, to be retried."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from collector_svc.otlp.fragments import Fragment
from collector_svc.pipeline.assembly import StoredFragment
from collector_svc.record.batches import Redacted
from collector_svc.store.accounts import EVICTED, UNREADABLE, Accounts
from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import IN_LIST, ROW_BYTES, Database, as_list

_RETRIED_AT_ONCE = 16
STRANDED = "exporter_removed"
UNPROCESSED = "(unprocessed)"  # in place of an exporter, for a run that was set aside before redaction


@dataclass(frozen=True)
class DeadLetter:
    id: int
    exporter: str
    payload: str
    count: int
    at: float
    reason: str
    size: int
    retrying: bool


class DeadLetters:
    def __init__(self, database: Database, accounts: Accounts) -> None:
        self._db = database
        self._accounts = accounts

    def add(self, exporter: str, batch: Redacted, reason: str, now: float) -> None:
        data = self._db.cipher.seal(batch.data)
        self._db.insert(
            "dead_letters", (exporter, batch.payload, batch.count, now, reason, data, batch.tenant)
        )

    def copy_from_outbox(self, ids: list[int]) -> None:
        """Rows whose exporter is gone, or no longer takes their payload. The caller removes them there."""
        columns = "NULL, exporter, payload, count, at, ?, data, tenant"
        query = f"INSERT INTO dead_letters SELECT {columns} FROM outbox WHERE id {IN_LIST} ORDER BY id"
        self._db.writer.execute(query, (STRANDED, *as_list(ids)))

    def take_fragments(self, fragments: list[StoredFragment], reason: str, now: float) -> None:
        """Takes over rows of the intake without reading them. They have not been redacted."""
        rows = [(UNPROCESSED, str(each.signal), each.items, now, reason, each.id) for each in fragments]
        self._db.writer.executemany(
            "INSERT INTO dead_letters SELECT NULL, ?, ?, ?, ?, ?, data, tenant FROM intake WHERE id = ?", rows
        )

    def expire_unprocessed(self, before: float) -> None:
        query = "SELECT id FROM dead_letters WHERE exporter = ? AND at < ?"
        if ids := [id_ for (id_,) in self._db.writer.execute(query, (UNPROCESSED, before))]:
            self.delete(ids, EVICTED)

    def give_to(self, exporter: str, ids: list[int]) -> None:
        query = f"UPDATE dead_letters SET exporter = ? WHERE exporter != ? AND id {IN_LIST}"
        self._db.writer.execute(query, (exporter, UNPROCESSED, *as_list(ids)))

    def trim(self, max_size: int, max_stranded: int) -> int:
        """Deletes the oldest beyond the limit, and says how many items they held.

        The outboxes of removed exporters have a limit of their own, since they were filled under another.
        """
        query = f"""SELECT id, count FROM (
                        SELECT id, count, reason = ? AS is_stranded,
                            sum(length(data) + {ROW_BYTES}) OVER (PARTITION BY reason = ? ORDER BY id DESC) AS size
                        FROM dead_letters) WHERE size > CASE WHEN is_stranded THEN ? ELSE ? END"""
        doomed = dict(self._db.writer.execute(query, (STRANDED, STRANDED, max_stranded, max_size)))
        self.delete(list(doomed), EVICTED)
        return sum(doomed.values())

    def all(self) -> list[DeadLetter]:
        query = """SELECT id, exporter, payload, count, at, reason, length(data), id IN retries
                   FROM dead_letters ORDER BY id"""
        return [DeadLetter(*row) for row in self._db.reader.execute(query)]

    def totals(self) -> list[tuple[str, int]]:
        return self._db.reader.execute("SELECT exporter, sum(count) FROM dead_letters GROUP BY 1").fetchall()

    def read(self, id_: int) -> Redacted | None:
        """None for one that is damaged, or that has not been redacted."""
        letter = self._open(id_)
        return Redacted(*letter[1:]) if letter and letter[0] != UNPROCESSED else None

    def _open(self, id_: int) -> tuple[str, str, int, bytes, str] | None:
        query = "SELECT exporter, payload, count, data, tenant FROM dead_letters WHERE id = ?"
        row = self._db.writer.execute(query, (id_,)).fetchone()
        try:
            return (row[0], row[1], row[2], self._db.cipher.open(row[3]), row[4]) if row else None
        except Unreadable:
            return None

    def delete(self, ids: list[int], reason: str | None) -> None:
        """`reason` is None for those that are being retried."""
        query = f"SELECT exporter, payload, sum(count) FROM dead_letters WHERE id {IN_LIST} GROUP BY 1, 2"
        if reason:
            for exporter, payload, count in self._db.writer.execute(query, as_list(ids)).fetchall():
                self._accounts.record_undelivered(exporter, payload, str(reason), count)
        for table in ("dead_letters", "retries"):
            self._db.writer.execute(f"DELETE FROM {table} WHERE id {IN_LIST}", as_list(ids))

    def request_retry(self, ids: list[int]) -> None:
        """The service owns the outboxes, so a command only leaves word."""
        self._db.writer.executemany("INSERT OR IGNORE INTO retries VALUES (?)", [(id_,) for id_ in ids])

    def take_retries(self, exporter: str) -> list[Redacted]:
        assert exporter != UNPROCESSED
        return [Redacted(*each) for each in self._take(exporter)]

    def take_unprocessed(self) -> list[Fragment]:
        return [msgspec.msgpack.decode(data, type=Fragment) for _, _, data, _ in self._take(UNPROCESSED)]

    def _take(self, exporter: str) -> Iterator[tuple[str, int, bytes, str]]:
        query = "SELECT id FROM retries JOIN dead_letters USING (id) WHERE exporter = ? ORDER BY id LIMIT ?"
        for (id_,) in self._db.writer.execute(query, (exporter, _RETRIED_AT_ONCE)).fetchall():
            letter = self._open(id_)
            self.delete([id_], None if letter else UNREADABLE)
            if letter:
                yield letter[1:]
