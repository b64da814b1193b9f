"""Which record each recent response was billed on. It is kept in memory, and on disk as a row for each job."""

import contextlib
from collections import deque
from collections.abc import Collection

import msgspec

from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import Database

_decode = msgspec.msgpack.Decoder(dict[int, int]).decode


class Responses:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._claims: dict[int, int] = {}
        self._rows: deque[tuple[int, float, Collection[int]]] = deque()  # each one's id, time and keys
        for id_, sealed, at in database.reader.execute("SELECT * FROM responses ORDER BY id").fetchall():
            with contextlib.suppress(Unreadable):
                claims = _decode(database.cipher.open(sealed))
                self._claims.update(claims)
                self._rows.append((id_, at, list(claims)))

    def conflicts(self, claims: dict[int, int]) -> dict[int, int]:
        known = self._claims
        return {key: known[key] for key in claims.keys() & known.keys() if known[key] != claims[key]}

    def claim(self, claims: dict[int, int]) -> None:
        """Takes effect at once, for the next job; `save` makes it last."""
        self._claims.update(claims)

    def save(self, claims: dict[int, int], now: float) -> None:
        sealed = self._db.cipher.seal(msgspec.msgpack.encode(claims))
        id_ = (
            self._db.writer.execute("INSERT INTO responses VALUES (NULL, ?, ?)", (sealed, now)).lastrowid or 0
        )
        self._db.after_commit(lambda: self._rows.append((id_, now, list(claims))))

    def expire(self, before: float, most: int) -> None:
        last = None
        while self._rows and (self._rows[0][1] < before or len(self._claims) > most):
            last, _, keys = self._rows.popleft()
            for key in keys:
                self._claims.pop(key, None)
        if last is not None:
            self._db.writer.execute("DELETE FROM responses WHERE id <= ?", (last,))
