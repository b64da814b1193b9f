"""Redacted data on its way to one exporter."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from collector_svc.record.batches import Redacted
from collector_svc.store.accounts import Accounts
from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import IN_LIST, PLACE, ROW_BYTES, Database, as_list

_MAX_ROWS_AT_ONCE = 1000
_FIRST_ASKING_GAP = 2.0


class Row(NamedTuple):
    place: int
    id: int
    items: int
    at: float
    size: int


class Outbox:
    def __init__(
        self, database: Database, accounts: Accounts, exporter: str, share: int, drop_oldest: bool
    ) -> None:
        """`share` is the size that it can always have."""
        self._db = database
        self._accounts = accounts
        self.exporter = exporter
        self.share = share
        self.drop_oldest = drop_oldest
        self.leased: list[int] = []
        # Payloads of which one more batch is let in past the limit, to show whether the backend takes newer data.
        self.wanted: set[str] = set()
        self._asking_gaps: dict[
            str, tuple[float, float]
        ] = {}  # when each was last wanted, and the wait after
        query = f"SELECT payload, sum(count), sum(length(data) + {ROW_BYTES}) FROM outbox WHERE exporter = ? GROUP BY 1"
        rows = database.writer.execute(query, (exporter,)).fetchall()
        self.pending: Counter[str] = Counter({payload: count for payload, count, _ in rows})
        self.size: int = sum(size for *_, size in rows)

    def oldest(self) -> float | None:
        return min((row.at for payload in +self.pending for row in self.rows(payload, most=1)), default=None)

    def add(self, batches: Iterable[Redacted], now: float) -> None:
        for batch in batches:
            self._insert(batch, now, None)
            self.wanted.discard(batch.payload)

    def note_passed(self, payload: str) -> None:
        self.wanted.discard(payload)
        self._asking_gaps.pop(payload, None)

    def ask_for_newer(self, payload: str, now: float) -> None:
        """Ever more rarely until some passes, so that a backend which takes nothing cannot fill the disk."""
        asked_at, gap = self._asking_gaps.get(payload, (-math.inf, _FIRST_ASKING_GAP))
        if now >= asked_at + gap and payload not in self.wanted:
            self.wanted.add(payload)
            self._asking_gaps[payload] = now, 1.25 * gap

    def cut(self, whole: Row, parts: list[Redacted]) -> list[Row]:
        """Puts the parts of a row in its place."""
        self.remove([whole.id])
        rows, place = [], whole.place
        for part in parts:
            rows.append(Row(place, self._insert(part, whole.at, place), part.count, whole.at, len(part.data)))
            place += part.count
        return rows

    def _insert(self, batch: Redacted, at: float, place: int | None) -> int:
        payload, data = str(batch.payload), self._db.cipher.seal(batch.data)
        self._resize([(payload, batch.count, len(data))], +1)
        row = self.exporter, payload, batch.count, at, data, place
        return (
            self._db.writer.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        )

    def rows(
        self,
        payload: str,
        first: float = 0,
        skipped: Iterable[int] = (),
        max_bytes: float = math.inf,
        most: int = _MAX_ROWS_AT_ONCE,
        newest_first: bool = False,
    ) -> list[Row]:
        """From the place `first` on, without the `skipped` ids. One row is given whatever its size."""
        query = f"""SELECT {PLACE}, id, count, at, length(data) FROM outbox
                    WHERE exporter = ? AND payload = ? AND {PLACE} >= ? AND id NOT {IN_LIST}
                    ORDER BY {PLACE} {"DESC" * newest_first} LIMIT ?"""
        given = self.exporter, str(payload), first, *as_list(skipped), most
        rows: list[Row] = []
        with closing(self._db.reader.execute(query, given)) as found:
            for row in map(Row._make, found):
                if (max_bytes := max_bytes - row.size) < 0 and rows:
                    break
                rows.append(row)
        return rows

    def lease(self, payload: str, rows: list[Row]) -> tuple[Redacted, int]:
        """What is left of these rows, joined, and how many of their items are damaged. `trim` now spares them."""
        self.leased = [row.id for row in rows]
        query = f"SELECT count, data FROM outbox WHERE id {IN_LIST} ORDER BY {PLACE}"
        parts, items, unreadable = [], 0, 0
        for count, data in self._db.reader.execute(query, as_list(self.leased)).fetchall():
            try:
                parts.append(self._db.cipher.open(data))
                items += count
            except Unreadable:
                unreadable += count
        return Redacted(payload, items, b"".join(parts)), unreadable

    def taken_by(self, backend: str) -> frozenset[str]:
        """The payloads that this backend has ever taken."""
        return frozenset((self._db.setting(self._taken_key(backend)) or b"").decode().split())

    def note_taken(self, backend: str, payloads: Iterable[str]) -> None:
        self._db.set_setting(self._taken_key(backend), " ".join(payloads).encode())

    def _taken_key(self, backend: str) -> str:
        return f"taken {hashlib.blake2b(backend.encode(), key=self._db.index_key, digest_size=8).hexdigest()}"

    def remove(self, ids: list[int]) -> Counter[str]:
        """How many items of each payload were still there."""
        query = f"SELECT payload, count, length(data) FROM outbox WHERE id {IN_LIST}"
        rows = self._db.writer.execute(query, as_list(ids)).fetchall()
        self._db.writer.execute(f"DELETE FROM outbox WHERE id {IN_LIST}", as_list(ids))
        self._resize(rows, -1)
        return sum((Counter({payload: count}) for payload, count, _ in rows), Counter())

    def trim(self) -> None:
        """Under `on_full: drop_oldest`, brings the outbox back within its limit."""
        excess, doomed = self.size - self.share, list[int]()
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
