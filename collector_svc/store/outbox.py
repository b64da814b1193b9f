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
    tenant: str


Lane = str | None  # a tenant's part of an outbox, or all of it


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
        self.may_borrow = False  # the room that the others do not use
        self.leased: dict[Lane, list[int]] = {}
        # Payloads of which one more batch is let in past the limit, to show whether the backend takes newer data.
        self.wanted: set[tuple[Lane, str]] = set()
        # When each was last wanted, and how long to wait after that.
        self._asking_gaps: dict[tuple[Lane, str], tuple[float, float]] = {}
        self.pending, self.size = Counter[str](), 0
        # Of each tenant that has something waiting. What has no tenant is under the empty name.
        self.pending_by_tenant: dict[str, Counter[str]] = {}
        self.sizes = Counter[str]()
        query = f"""SELECT payload, sum(count), sum(length(data) + {ROW_BYTES}), tenant
                    FROM outbox WHERE exporter = ? GROUP BY 1, 4"""
        for payload, count, size, tenant in database.reader.execute(query, (exporter,)).fetchall():
            self._add_up(payload, count, size, tenant)

    def pending_in(self, lane: Lane) -> Counter[str]:
        return self.pending if lane is None else self.pending_by_tenant.get(lane, Counter())

    def oldest(self) -> float | None:
        return min((row.at for payload in +self.pending for row in self.rows(payload, most=1)), default=None)

    def add(self, batches: Iterable[Redacted], now: float) -> None:
        for batch in batches:
            self._insert(batch, now, None)
            if self.wanted:
                self.wanted -= {(None, batch.payload), (batch.tenant, batch.payload)}

    def note_passed(self, lane: Lane, payload: str) -> None:
        self.wanted.discard((lane, payload))
        self._asking_gaps.pop((lane, payload), None)

    def ask_for_newer(self, lane: Lane, payload: str, now: float) -> None:
        """Ever more rarely until some passes, so that a backend which takes nothing cannot fill the disk."""
        asked_at, gap = self._asking_gaps.get((lane, payload), (-math.inf, _FIRST_ASKING_GAP))
        if now >= asked_at + gap and (lane, payload) not in self.wanted:
            self.wanted.add((lane, payload))
            self._asking_gaps[lane, payload] = now, 1.25 * gap

    def cut(self, whole: Row, parts: list[Redacted]) -> list[Row]:
        """Puts the parts of a row in its place."""
        self.remove([whole.id])
        rows, place = [], whole.place
        for part in parts:
            id_ = self._insert(part, whole.at, place)
            rows.append(Row(place, id_, part.count, whole.at, len(part.data), part.tenant))
            place += part.count
        return rows

    def _insert(self, batch: Redacted, at: float, place: int | None) -> int:
        payload, data = str(batch.payload), self._db.cipher.seal(batch.data)
        self._resize([(payload, batch.count, len(data), batch.tenant)], +1)
        row = self.exporter, payload, batch.count, at, data, place, batch.tenant
        return self._db.insert("outbox", row)

    def rows(
        self,
        payload: str,
        first: float = 0,
        skipped: Iterable[int] = (),
        max_bytes: float = math.inf,
        most: int = _MAX_ROWS_AT_ONCE,
        newest_first: bool = False,
        lane: Lane = None,
    ) -> list[Row]:
        """From the place `first` on, without the `skipped` ids. One row is given whatever its size."""
        # SQLite uses the index of tenants only if the query repeats its condition.
        in_lane = "? IS NULL" if lane is None else "tenant = ?" + " AND tenant != ''" * bool(lane)
        query = f"""SELECT {PLACE}, id, count, at, length(data), tenant FROM outbox
                    WHERE exporter = ? AND payload = ? AND {in_lane} AND {PLACE} >= ? AND id NOT {IN_LIST}
                    ORDER BY {PLACE} {"DESC" * newest_first} LIMIT ?"""
        given = self.exporter, str(payload), lane, first, *as_list(skipped), most
        rows: list[Row] = []
        with closing(self._db.reader.execute(query, given)) as found:
            for row in map(Row._make, found):
                if (max_bytes := max_bytes - row.size) < 0 and rows:
                    break
                rows.append(row)
        return rows

    def lease(self, payload: str, rows: list[Row], lane: Lane = None) -> tuple[Redacted, int]:
        """What is left of these rows, joined, and how many of their items are damaged. `trim` now spares them."""
        self.leased[lane], tenants = [row.id for row in rows], {row.tenant for row in rows}
        query = f"SELECT count, data FROM outbox WHERE id {IN_LIST} ORDER BY {PLACE}"
        parts, items, unreadable = [], 0, 0
        for count, data in self._db.reader.execute(query, as_list(self.leased[lane])).fetchall():
            try:
                parts.append(self._db.cipher.open(data))
                items += count
            except Unreadable:
                unreadable += count
        tenant = tenants.pop() if len(tenants) == 1 else ""
        return Redacted(payload, items, b"".join(parts), tenant), unreadable

    def taken_by(self, backend: str) -> frozenset[str]:
        """The payloads that this backend has ever taken."""
        return frozenset((self._db.setting(self._taken_key(backend)) or b"").decode().split())

    def note_taken(self, backend: str, payloads: Iterable[str]) -> None:
        self._db.set_setting(self._taken_key(backend), " ".join(payloads).encode())

    def _taken_key(self, backend: str) -> str:
        return f"taken {hashlib.blake2b(backend.encode(), key=self._db.index_key, digest_size=8).hexdigest()}"

    def remove(self, ids: list[int]) -> Counter[str]:
        """How many items of each payload were still there."""
        query = f"SELECT payload, count, length(data), tenant FROM outbox WHERE id {IN_LIST}"
        rows = self._db.writer.execute(query, as_list(ids)).fetchall()
        self._db.writer.execute(f"DELETE FROM outbox WHERE id {IN_LIST}", as_list(ids))
        self._resize(rows, -1)
        return sum((Counter({payload: count}) for payload, count, *_ in rows), Counter())

    def trim(self) -> None:
        """Under `on_full: drop_oldest`, brings the outbox back within its limit. The largest tenant loses first."""
        excess, doomed = self.size - self.share, list[int]()
        if not self.drop_oldest or excess <= 0:
            return
        # A run's spans may lie in several rows of one job, which share their time; they go together.
        jobs: dict[tuple[str, float], dict[int, int]] = {}
        query = "SELECT tenant, at, id, length(data) FROM outbox WHERE exporter = ? ORDER BY at"
        for tenant, at, id_, size in self._db.writer.execute(query, (self.exporter,)):
            jobs.setdefault((tenant, at), {})[id_] = size + ROW_BYTES
        left, behind = self.sizes.copy(), {}  # how much its tenant holds from each job on
        for job, rows in jobs.items():
            behind[job] = left[job[0]]
            left[job[0]] -= sum(rows.values())
        leased = {id_ for ids in self.leased.values() for id_ in ids}
        for job in sorted(jobs, key=lambda job: -behind[job]):
            if excess > 0 and leased.isdisjoint(jobs[job]):
                doomed += jobs[job]
                excess -= sum(jobs[job].values())
        for payload, count in self.remove(doomed).items():
            self._accounts.record_undelivered(self.exporter, payload, "outbox_full", count)

    def _resize(self, rows: list[tuple[str, int, int, str]], sign: int) -> None:
        for payload, count, *_ in rows:
            self._db.count_held(self.exporter, payload, sign * count)

        def apply() -> None:
            for payload, count, size, tenant in rows:
                self._add_up(payload, sign * count, sign * (size + ROW_BYTES), tenant)

        self._db.after_commit(apply)

    def _add_up(self, payload: str, count: int, size: int, tenant: str) -> None:
        self.pending[payload] += count
        self.size += size
        self.pending_by_tenant.setdefault(tenant, Counter())[payload] += count
        self.sizes[tenant] += size
        if not self.sizes[tenant]:
            del self.sizes[tenant], self.pending_by_tenant[tenant]
