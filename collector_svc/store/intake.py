"""Raw fragments: those of open runs, and the parked ones of runs that were dropped or that await their route."""

import hashlib
import itertools
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from collector_svc.otlp.envelope import count_items
from collector_svc.otlp.fragments import Fragment, Root, run_name
from collector_svc.otlp.scores import response_key
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import StoredFragment
from collector_svc.store.database import IN_LIST, ROW_BYTES, Database, as_list

# A row counts its items in the column of its signal, and has 0 in the others.
_COUNT_COLUMNS = {Signal.TRACES: "spans", Signal.LOGS: "logs", Signal.METRICS: "points"}
_COUNTS = ", ".join(_COUNT_COLUMNS.values())
_COLUMNS = f"id, run, at, root, data, tenant, {_COUNTS}"
_INSERT = f"INSERT INTO intake ({_COLUMNS}) VALUES (?{', ?' * _COLUMNS.count(',')})"

_encode = msgspec.msgpack.Encoder().encode
_decode_ids = msgspec.msgpack.Decoder(list[int]).decode
INTAKE = ""  # in place of an exporter, where items are counted
_PARKED_IDS_SKIPPED = 2**32


class Intake:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._ids = itertools.count(database.one("SELECT coalesce(max(id), 0) + 1 FROM intake"))
        # Decisions outlive the parked rows that they point to, so these ids are never used twice.
        self.next_parked = int(database.setting("next_parked") or b"1")
        sizes = database.writer.execute("SELECT kept, sum(size) FROM parked GROUP BY 1").fetchall()
        self.parked_sizes = Counter[bool](dict(sizes))  # by whether the run was kept
        self._run_hash = hashlib.blake2b(key=database.index_key, digest_size=8)
        self._response_mask = self.run_key(b"responses")

    def run_key(self, name: bytes) -> int:
        """Keyed, so that the file shows no trace id and no sender can make two runs collide."""
        digest = self._run_hash.copy()
        digest.update(name)
        return int.from_bytes(digest.digest(), signed=True)

    def key_of(self, fragment: Fragment) -> int:
        if fragment.response_id:
            return response_key(fragment.response_id, fragment.tenant) ^ self._response_mask
        return self.run_key(run_name(fragment.signal, fragment.trace_id, fragment.groups[0], fragment.tenant))

    def keys_of_sought(self, responses: Iterable[int]) -> list[int]:
        """Under these wait any scores that name the responses."""
        return [key ^ self._response_mask for key in responses]

    def add(self, fragments: list[Fragment], now: float) -> list[tuple[int, StoredFragment]]:
        rows, added = [], []
        for fragment in fragments:
            key = self.key_of(fragment)
            data = self._db.cipher.seal(_encode(fragment))
            # Items outside any trace have nothing to wait for.
            root = fragment.root if fragment.trace_id or fragment.response_id else Root.TRUE
            items, size = count_items(fragment.groups), len(data) + ROW_BYTES
            stored = StoredFragment(next(self._ids), fragment.signal, items, size, root, fragment.tenant)
            counts = (stored.items * (signal is stored.signal) for signal in _COUNT_COLUMNS)
            rows.append((stored.id, key, now, int(root), data, fragment.tenant, *counts))
            added.append((key, stored))
        self._db.writer.executemany(_INSERT, rows)
        return added

    def unfinished(self) -> Iterator[tuple[int, StoredFragment, float]]:
        """What the last process acknowledged and did not decide."""
        parked = _all_parked(self._db.reader)
        query = f"SELECT run, at, id, length(data), root, tenant, {_COUNTS} FROM intake ORDER BY id"
        for key, at, id_, size, root, tenant, *counts in self._db.reader.execute(query):
            if id_ not in parked:
                items, signal = max(zip(counts, _COUNT_COLUMNS, strict=True))
                yield key, StoredFragment(id_, signal, items, size + ROW_BYTES, Root(root), tenant), at

    def read(self, ids: list[int]) -> dict[int, bytes]:
        """Still sealed."""
        return dict(self._db.reader.execute(f"SELECT id, data FROM intake WHERE id {IN_LIST}", as_list(ids)))

    def delete(self, ids: list[int]) -> None:
        self._db.writer.execute(f"DELETE FROM intake WHERE id {IN_LIST}", as_list(ids))

    def park(self, runs: list[tuple[list[StoredFragment], list[int], bool]], now: float) -> range:
        """Leaves each run's fragments where they are, and gives an id to find them by.

        A run's earlier ids are given up for the new one, so that all of it stays for as long as its latest part.
        With them comes whether the run was kept.
        """
        ids = range(self.next_parked, self.next_parked + len(runs))
        rows = []
        for id_, (fragments, earlier_ids, kept) in zip(ids, runs, strict=True):
            earlier = self._take_parked(earlier_ids) if earlier_ids else []
            members = [each for encoded, _, _ in earlier for each in _decode_ids(encoded)]
            size = sum(stored.size for stored in fragments) + sum(each for _, each, _ in earlier)
            rows.append((id_, now, size, _encode(members + [stored.id for stored in fragments]), kept))
        if rows:
            self.next_parked = ids.stop
            self._db.writer.executemany("INSERT INTO parked VALUES (?, ?, ?, ?, ?)", rows)
            self._db.set_setting("next_parked", b"%d" % ids.stop)
            self._resize_parked([(size, kept) for _, _, size, _, kept in rows])
        return ids

    def is_parked(self, ids: list[int]) -> bool:
        return not ids or self._db.one(
            f"SELECT count(*) FROM parked WHERE id {IN_LIST}", as_list(ids)
        ) == len(ids)

    def parked(self, ids: list[int]) -> tuple[list[int], int] | None:
        """The fragments behind these ids and their size, if every one is still there."""
        query = f"SELECT fragments, size FROM parked WHERE id {IN_LIST}"
        rows = self._db.reader.execute(query, as_list(ids)).fetchall()
        if len(rows) < len(ids):
            return None
        return [id_ for fragments, _ in rows for id_ in _decode_ids(fragments)], sum(size for _, size in rows)

    def unpark(self, ids: list[int]) -> None:
        rows = self._take_parked(ids)
        self.delete([id_ for fragments, _, _ in rows for id_ in _decode_ids(fragments)])

    def expire_parked(self, kept: bool, before: float, max_size: int, most: int) -> int:
        rows = f"SELECT id, at, size FROM parked WHERE kept = {kept:d}"
        if expired := self._db.oldest_over(rows, before, self.parked_sizes[kept] - max_size, most):
            self.unpark(expired)
        return len(expired)

    def _take_parked(self, ids: list[int]) -> list[tuple[bytes, int, bool]]:
        run = self._db.writer.execute
        rows = run(f"SELECT fragments, size, kept FROM parked WHERE id {IN_LIST}", as_list(ids)).fetchall()
        run(f"DELETE FROM parked WHERE id {IN_LIST}", as_list(ids))
        self._resize_parked([(-size, kept) for _, size, kept in rows])
        return rows

    def _resize_parked(self, changes: list[tuple[int, bool]]) -> None:
        def apply() -> None:
            for size, kept in changes:
                self.parked_sizes[kept] += size

        self._db.after_commit(apply)


def _all_parked(connection: sqlite3.Connection) -> set[int]:
    return {id_ for (ids,) in connection.execute("SELECT fragments FROM parked") for id_ in _decode_ids(ids)}


def held_in_intake(database: Database) -> Counter[str]:
    """The items of open runs, by signal. Parked ones have been counted as sampled out."""
    parked = _all_parked(database.writer)
    sums = ", ".join(f"total({column})" for column in _COUNT_COLUMNS.values())
    totals = database.writer.execute(
        f"SELECT {sums} FROM intake WHERE id NOT {IN_LIST}", as_list(parked)
    ).fetchone()
    return Counter({str(signal): int(total) for signal, total in zip(_COUNT_COLUMNS, totals, strict=True)})


def drop_broken_parked(database: Database) -> None:
    """After a repair. The ids of lost rows come into use again, so nothing may still point to one."""
    present = {id_ for (id_,) in database.writer.execute("SELECT id FROM intake")}
    intake = Intake(database)
    rows = database.writer.execute("SELECT id, fragments FROM parked").fetchall()
    intake.unpark([id_ for id_, fragments in rows if not present.issuperset(_decode_ids(fragments))])
    last = max(intake.next_parked, *(id_ for id_, _ in rows), 0)
    database.set_setting("next_parked", b"%d" % (last + _PARKED_IDS_SKIPPED))
