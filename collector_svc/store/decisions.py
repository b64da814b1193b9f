"""What is remembered of decided runs, and of billed responses. Rows are in order of last activity."""

import contextlib
import itertools
from collections import Counter, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import msgspec

from collector_svc.otlp.scores import Response, response_key
from collector_svc.pipeline.work import Outcome
from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import IN_LIST, ROW_BYTES, Database, as_list

MAX_DEPLOYMENTS = 10_000
REMEMBERED = "(remembered)"  # in place of an exporter, where rows are counted

_SIZE = f"SELECT coalesce(sum(length(data) + {ROW_BYTES}), 0) FROM"

_encode = msgspec.msgpack.Encoder().encode
_decode_ids = msgspec.msgpack.Decoder(list[int]).decode
_decode_calls = msgspec.msgpack.Decoder(dict[int, bytes]).decode
_decode_claims = msgspec.msgpack.Decoder(dict[int, int]).decode


@dataclass(frozen=True, slots=True)
class Remembered:
    decision: bytes
    history: bytes | None
    parked: list[int]  # empty for a kept run, and for one whose second chance is over


class Decisions:
    def __init__(self, database: Database) -> None:
        self._db = database
        last = "SELECT coalesce(max(id), 0) FROM"
        self._ids = itertools.count(
            1 + max(database.one(f"{last} decisions"), database.one(f"{last} histories"))
        )
        self.sizes = Counter(
            {table: database.one(f"{_SIZE} {table}") for table in ("decisions", "histories")}
        )
        stored = database.setting("deployments")
        self.deployments: dict[bytes, int] = (
            msgspec.msgpack.decode(database.cipher.open(stored)) if stored else {}
        )

    def decided(self, keys: list[int]) -> set[int]:
        rows = self._db.writer.execute(f"SELECT run FROM decisions WHERE run {IN_LIST}", as_list(keys))
        return {key for (key,) in rows}

    def with_parked(self, keys: Iterable[int]) -> set[int]:
        query = f"SELECT run FROM decisions WHERE parked IS NOT NULL AND run {IN_LIST}"
        return {key for (key,) in self._db.writer.execute(query, as_list(keys))}

    def recall(self, keys: Iterable[int]) -> dict[int, Remembered]:
        query = f"""SELECT run, parked, decisions.data, histories.data
                    FROM decisions LEFT JOIN histories USING (id) WHERE run {IN_LIST}"""
        unseal, found = self._db.cipher.open, {}
        for key, parked, decision, history in self._db.reader.execute(query, as_list(keys)).fetchall():
            try:
                ids = _decode_ids(parked) if parked else []
                found[key] = Remembered(unseal(decision), history and unseal(history), ids)
            except Unreadable:
                continue  # as if forgotten: the spans are decided afresh
        return found

    def record(self, runs: list[tuple[int, Outcome, list[int]]], replaced: list[int], now: float) -> None:
        """Each run's key, outcome and parked ids. `replaced` names those that were decided before."""
        if replaced:
            self._delete(
                "histories", f"id IN (SELECT id FROM decisions WHERE run {IN_LIST})", as_list(replaced)
            )
            self._delete("decisions", f"run {IN_LIST}", as_list(replaced))
        seal, decisions, histories = self._db.cipher.seal, [], []
        for key, outcome, parked in runs:
            id_ = next(self._ids)
            decisions.append((id_, key, now, _encode(parked) if parked else None, seal(outcome.decision)))
            histories.append((id_, now, seal(outcome.history)))
        self._db.writer.executemany("REPLACE INTO decisions VALUES (?, ?, ?, ?, ?)", decisions)
        self._db.writer.executemany("INSERT INTO histories VALUES (?, ?, ?)", histories)
        self._db.count_held(REMEMBERED, "decisions", len(decisions))
        self._db.count_held(REMEMBERED, "histories", len(histories))
        self._resize("decisions", sum(len(row[-1]) + ROW_BYTES for row in decisions))
        self._resize("histories", sum(len(row[-1]) + ROW_BYTES for row in histories))

    def claim(self, claimed: dict[bytes, int]) -> None:
        """Takes effect at once, for the next job; `save_deployments` makes it last."""
        counts = dict(self.deployments)
        for deployment, runs in claimed.items():
            counts[deployment] = counts.get(deployment, 0) + runs
        self.deployments = dict(list(counts.items())[-MAX_DEPLOYMENTS:])

    def save_deployments(self) -> None:
        self._db.set_setting("deployments", self._db.cipher.seal(_encode(self.deployments)))

    def expire(self, table: str, before: float, max_size: int, most: int) -> int:
        rows = f"SELECT id, at, length(data) + {ROW_BYTES} FROM {table}"
        if expired := self._db.oldest_over(rows, before, self.sizes[table] - max_size, most):
            self._delete(table, "id <= ?", (expired[-1],))
        return len(expired)

    def _delete(self, table: str, where: str, parameters: tuple[object, ...]) -> None:
        size = self._db.one(f"{_SIZE} {table} WHERE {where}", parameters)
        deleted = self._db.writer.execute(f"DELETE FROM {table} WHERE {where}", parameters).rowcount
        self._db.count_held(REMEMBERED, table, -deleted)
        self._resize(table, -size)

    def _resize(self, table: str, change: int) -> None:
        self._db.after_commit(lambda: self.sizes.update({table: change}))


class Responses:
    """Which record each recent response was billed on, and in which run: in memory, and as a row for each job."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._claims: dict[int, int] = {}
        self._row_of: dict[int, int] = {}  # the row that has the place of each response's call
        self._rows: deque[tuple[int, float, Collection[int]]] = deque()  # each one's id, time and keys
        rows = database.reader.execute("SELECT id, at, data, calls FROM responses ORDER BY id")
        for id_, at, sealed, calls in rows:
            with contextlib.suppress(Unreadable):
                claims = _decode_claims(database.cipher.open(sealed))
                self._claims.update(claims)
                self._remember(id_, at, claims, _decode_calls(database.cipher.open(calls)) if calls else {})

    def find(self, response_ids: Iterable[Response]) -> dict[Response, bytes]:
        """For each that is known: the trace id of its call, and then the span id."""
        keys = {response_key(*each): each for each in response_ids}
        rows = as_list({self._row_of[key] for key in keys if key in self._row_of})
        found: dict[int, bytes] = {}
        for (sealed,) in self._db.reader.execute(
            f"SELECT calls FROM responses WHERE id {IN_LIST} ORDER BY id", rows
        ):
            with contextlib.suppress(Unreadable):
                found |= _decode_calls(self._db.cipher.open(sealed))
        return {each: found[key] for key, each in keys.items() if key in found}

    def conflicts(self, claims: dict[int, int]) -> dict[int, int]:
        known = self._claims
        return {key: known[key] for key in claims.keys() & known.keys() if known[key] != claims[key]}

    def claim(self, claims: dict[int, int]) -> None:
        """Takes effect at once, for the next job; `save` makes it last."""
        self._claims.update(claims)

    def save(self, claims: dict[int, int], calls: dict[int, bytes], now: float) -> None:
        row = self._db.cipher.seal(_encode(claims)), now, self._db.cipher.seal(_encode(calls))
        id_ = self._db.insert("responses", row)
        self._db.after_commit(lambda: self._remember(id_, now, claims, calls))

    def expire(self, before: float, most: int) -> None:
        last = None
        while self._rows and (self._rows[0][1] < before or max(len(self._claims), len(self._row_of)) > most):
            last, _, keys = self._rows.popleft()
            for key in keys:
                self._claims.pop(key, None)
                if self._row_of.get(key) == last:
                    del self._row_of[key]
        if last is not None:
            self._db.writer.execute("DELETE FROM responses WHERE id <= ?", (last,))

    def _remember(self, row: int, at: float, claims: dict[int, int], calls: dict[int, bytes]) -> None:
        self._row_of.update(dict.fromkeys(calls, row))
        self._rows.append((row, at, list(claims | calls)))
