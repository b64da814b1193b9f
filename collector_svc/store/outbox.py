"""Redacted data on its way to one exporter."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from collector_svc.otlp.signals import Signal
from collector_svc.redaction.output import Redacted
from collector_svc.store.accounts import Accounts
from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import IN_LIST, ROW_BYTES, Database, as_list

_MAX_ROWS_AT_ONCE = 1000
_LATEST_ROWS = 4
_SELECT = "SELECT id, payload, count, at, length(data) FROM outbox"
_Row = tuple[int, str, int, float, int]


@dataclass(frozen=True)
class Lease:
    """Rows of one payload, joined. They stay in the store until they are released."""

    ids: list[int]
    at: float
    batch: Redacted
    unreadable: int  # items in rows that are damaged


class Outbox:
    def __init__(
        self, database: Database, accounts: Accounts, exporter: str, limit: int, drop_oldest: bool
    ) -> None:
        self._db = database
        self._accounts = accounts
        self.exporter = exporter
        self.limit = limit
        self.drop_oldest = drop_oldest
        self.leased: list[int] = []
        query = f"SELECT payload, sum(count), sum(length(data) + {ROW_BYTES}) FROM outbox WHERE exporter = ? GROUP BY 1"
        rows = database.writer.execute(query, (exporter,)).fetchall()
        self.pending: Counter[str] = Counter({payload: count for payload, count, _ in rows})
        self.size: int = sum(size for *_, size in rows)

    @property
    def blocks(self) -> bool:
        return self.size >= self.limit and not self.drop_oldest

    @property
    def has_room_for_traces(self) -> bool:
        """While the outbox is full of other signals alone."""
        return not self.pending[Signal.TRACES]

    def oldest(self) -> float | None:
        query = "SELECT at FROM outbox WHERE exporter = ? ORDER BY id LIMIT 1"
        row = self._db.reader.execute(query, (self.exporter,)).fetchone()
        return row[0] if row else None

    def add(self, batches: Iterable[Redacted], now: float) -> list[int]:
        """Returns their rows."""
        rows = [(self.exporter, str(b.payload), b.count, now, self._db.cipher.seal(b.data)) for b in batches]
        insert = "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)"
        ids = [self._db.writer.execute(insert, row).lastrowid or 0 for row in rows]
        self._resize([(payload, count, len(data)) for _, payload, count, _, data in rows], +1)
        return ids

    def lease(
        self, max_bytes: int, payload: str | None = None, skipped: Iterable[int] = (), first: int = 0
    ) -> Lease | None:
        """The oldest rows of one payload, and at least one. By default, of the payload that has waited longest."""
        if payload is None:
            query = "SELECT payload FROM outbox WHERE exporter = ? ORDER BY id LIMIT 1"
            (payload,) = self._db.reader.execute(query, (self.exporter,)).fetchone() or ("",)
        return self._lease(self._rows(payload, skipped, first, _MAX_ROWS_AT_ONCE), max_bytes)

    def lease_row(self, id_: int) -> Lease | None:
        return self._lease(self._db.reader.execute(f"{_SELECT} WHERE id = ?", (id_,)).fetchall(), 0)

    def lease_any(self, payload: str, skipped: list[int]) -> Lease | None:
        """One row by chance, and half the time among the latest."""
        if not (first := self._rows(payload, skipped, 0, 1)):
            return None
        (last,) = self._db.reader.execute("SELECT max(id) FROM outbox").fetchone()
        start = max(first[0][0], random.choice([0, last - _LATEST_ROWS]))
        return self._lease(self._rows(payload, skipped, random.randint(start, last), 1) or first, 0)

    def taken_by(self, backend: str) -> frozenset[str]:
        """The payloads that this backend has ever taken."""
        return frozenset((self._db.setting(self._taken_key(backend)) or b"").decode().split())

    def note_taken(self, backend: str, payloads: Iterable[str]) -> None:
        self._db.set_setting(self._taken_key(backend), " ".join(payloads).encode())

    def _taken_key(self, backend: str) -> str:
        return f"taken {hashlib.blake2b(backend.encode(), key=self._db.index_key, digest_size=8).hexdigest()}"

    def _rows(self, payload: str, skipped: Iterable[int], first: int, most: int) -> list[_Row]:
        query = f"{_SELECT} WHERE exporter = ? AND payload = ? AND id >= ? AND id NOT {IN_LIST} ORDER BY id LIMIT ?"
        given = self.exporter, str(payload), first, *as_list(skipped), most
        return self._db.reader.execute(query, given).fetchall()

    def _lease(self, rows: list[_Row], max_bytes: int) -> Lease | None:
        if not rows:
            return None
        _, first_payload, _, at, _ = rows[0]
        counts: dict[int, int] = {}
        for id_, _, count, _, size in rows:
            if counts and size > max_bytes:
                break
            counts[id_], max_bytes = count, max_bytes - size
        parts, unreadable = [], 0
        sealed = self._db.reader.execute(
            f"SELECT id, data FROM outbox WHERE id {IN_LIST} ORDER BY id", as_list(counts)
        )
        for id_, data in sealed.fetchall():
            try:
                parts.append(self._db.cipher.open(data))
            except Unreadable:
                unreadable += counts[id_]
        self.leased = list(counts)
        batch = Redacted(first_payload, sum(counts.values()) - unreadable, b"".join(parts))
        return Lease(self.leased, at, batch, unreadable)

    def remove(self, ids: list[int]) -> Counter[str]:
        """How many items of each payload were still there."""
        query = f"SELECT payload, count, length(data) FROM outbox WHERE id {IN_LIST}"
        rows = self._db.writer.execute(query, as_list(ids)).fetchall()
        self._db.writer.execute(f"DELETE FROM outbox WHERE id {IN_LIST}", as_list(ids))
        self._resize(rows, -1)
        return sum((Counter({payload: count}) for payload, count, _ in rows), Counter())

    def trim(self) -> None:
        """Under `on_full: drop_oldest`, brings the outbox back within its limit."""
        excess, doomed = self.size - self.limit, list[int]()
        if not self.drop_oldest or excess <= 0:
            return
        # A run's spans may lie in several rows of one job, which share their time; they go together.
        jobs: dict[float, dict[int, int]] = {}
        query = "SELECT at, id, length(data) FROM outbox WHERE exporter = ? ORDER BY at"
        for at, id_, size in self._db.writer.execute(query, (self.exporter,)):
            jobs.setdefault(at, {})[id_] = size + ROW_BYTES
        for rows in jobs.values():
            if excess > 0 and rows.keys().isdisjoint(self.leased):
                doomed += rows
                excess -= sum(rows.values())
        for payload, count in self.remove(doomed).items():
            self._accounts.record_undelivered(self.exporter, payload, "outbox_full", count)

    def _resize(self, rows: list[tuple[str, int, int]], sign: int) -> None:
        for payload, count, _ in rows:
            self._db.count_held(self.exporter, payload, sign * count)

        def apply() -> None:
            for payload, count, size in rows:
                self.pending[payload] += sign * count
                self.size += sign * (size + ROW_BYTES)

        self._db.after_commit(apply)
