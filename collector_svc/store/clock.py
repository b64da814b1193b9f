"""The time by which the store's rows age. It starts from the wall clock once, and then no step of that moves it."""

import time
from pathlib import Path

import msgspec

from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import Database

# Across a reboot only the wall clock can say how long the service was stopped, and it may be wrong.
LONGEST_UNMEASURED_STOP = 3600.0

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class _SavedTime(msgspec.Struct, array_like=True):
    steady: float
    boot: str
    monotonic: float
    wall: float


class SteadyClock:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._boot = _BOOT_ID.read_text() if _BOOT_ID.exists() else ""
        start, wall = time.monotonic(), time.time()
        try:
            last = msgspec.msgpack.decode(
                database.cipher.open(database.setting("clock") or b""), type=_SavedTime
            )
        except Unreadable:  # none was saved, or it is damaged
            last = _SavedTime(wall, "", 0, wall)
        if self._boot and last.boot == self._boot and last.monotonic <= start:
            stopped = start - last.monotonic
        else:
            stopped = min(max(wall - last.wall, 0), LONGEST_UNMEASURED_STOP)
        self._offset = last.steady + stopped - start

    def now(self) -> float:
        return time.monotonic() + self._offset

    def save(self) -> None:
        reading = _SavedTime(self.now(), self._boot, time.monotonic(), time.time())
        self._db.set_setting("clock", self._db.cipher.seal(msgspec.msgpack.encode(reading)))
