"""Counts what was acknowledged both in the store and beside it, to show when the store has lost its latest part.

SQLite takes a log that was cut short for a shorter history, and says nothing. The file here is never synced, so after a
power cut it can only be behind.
"""

import contextlib
import logging
import os
from collections import Counter

import msgspec

from collector_svc.store.database import Database

logger = logging.getLogger(__name__)

RECEIVED = "(received)"  # in place of an exporter, where items are counted
_SIZE = 4096  # of the file at least, so that a shorter note overwrites a longer one

Pending = dict[tuple[str, str], int]  # by exporter and payload
_decode = msgspec.json.Decoder(tuple[dict[str, int], list[tuple[str, str, int]]]).decode


class Receipts:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._file = os.open(database.directory / "receipts", os.O_CREAT | os.O_RDWR, 0o600)
        query = "SELECT payload, count FROM held WHERE exporter = ?"
        self._received = Counter[str](dict(database.writer.execute(query, (RECEIVED,)).fetchall()))
        self._at_start = self._received.copy()
        self._is_checked = False  # until then the earlier note must stand
        self._size = max(os.fstat(self._file).st_size, _SIZE)
        try:
            self._noted = _decode(os.pread(self._file, self._size, 0))
        except msgspec.DecodeError:
            self._noted = {}, []

    def count(self, signal: str, items: int) -> None:
        self._db.count_held(RECEIVED, signal, items)
        self._db.after_commit(lambda: self._received.update({str(signal): items}))

    def write(self, pending: Pending) -> None:
        if not self._is_checked:
            return
        note = msgspec.json.encode((self._received, [(*key, count) for key, count in pending.items()]))
        self._size = max(self._size, len(note))
        with contextlib.suppress(OSError):  # on a full disk
            os.pwrite(self._file, note.ljust(self._size), 0)

    def missing(self, pending: Pending) -> Counter[tuple[str, str]]:
        """At start-up, at most how many undelivered items the store has lost with its latest transactions."""
        received, was_pending = self._noted
        self._db.after_commit(lambda: setattr(self, "_is_checked", True))
        lost = Counter[tuple[str, str]]()
        for exporter, payload, count in was_pending:
            if behind := max(received.get(payload, 0) - self._at_start[payload], 0):
                # With no count of its own left, the store can only be judged by what it still holds.
                held = 0 if self._at_start[payload] else pending.get((exporter, payload), 0)
                lost[exporter, payload] = min(behind, count - held)
        if lost := +lost:
            logger.error("The store has lost its latest transactions, and with them some acknowledged data")
        return lost

    def close(self) -> None:
        os.close(self._file)
