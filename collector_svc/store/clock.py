"""The time by which stored rows age. It runs by the machine's uptime, so no step of the wall clock moves it.

Only the length of a reboot has to come from the wall clock, which may be wrong just then.
"""

import time
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from collector_svc.store.cipher import Unreadable
from collector_svc.store.database import Database

STEADY_AFTER = 3600.0  # seconds without a step, after which the wall clock is believed
SMALLEST_STEP = 5.0

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class MachineTime(NamedTuple):
    boot: str
    uptime: float
    wall: float


def read_machine() -> MachineTime:
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    # Unlike CLOCK_MONOTONIC, this one counts the time that the machine sleeps.
    uptime = time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    return MachineTime(boot, uptime, time.time())


class Stop(NamedTuple):
    """A time for which the machine was off."""

    began: float
    length: float


class Clock(msgspec.Struct, array_like=True):
    """As of its last `advance`. It is stored by position."""

    now: float
    boot: str
    uptime: float
    wall: float
    most_ahead: float = 0.0  # of the wall clock over `now`, while it was steady or just before a reboot
    steady_for: float = 0.0
    rebooted_at: float | None = None  # set while `now` does not include that stop

    @classmethod
    def stopped_at(cls, moment: float) -> Self:
        return cls(moment, "an earlier boot", 0, moment)

    @property
    def uncounted_stop(self) -> float:
        """The shortest that the wall clock's readings allow."""
        return 0 if self.rebooted_at is None else max(self.wall - self.now - self.most_ahead, 0)

    @property
    def latest_wall(self) -> float:
        """The latest that the real time may be, if the wall clock has been set back."""
        return max(self.wall, self.now + self.most_ahead)

    def advance(self) -> Stop | None:
        """Returns the stop that it has added to `now`, if any."""
        boot, uptime, wall = read_machine()
        elapsed, stop = uptime - self.uptime, None
        if boot != self.boot or elapsed < 0:
            # So that rows expire on a machine which is never up for long, one boot confirms the one before.
            if wall >= self.wall + max(STEADY_AFTER - self.steady_for, 0):
                stop = self._believe_wall_clock()
            if self.rebooted_at is None:
                self.rebooted_at, self.most_ahead = self.now, self.latest_wall - self.now
            self.steady_for = 0
        else:
            is_in_step = abs(wall - self.wall - elapsed) < SMALLEST_STEP
            self.steady_for = self.steady_for + elapsed if is_in_step else 0
            self.now += elapsed
        self.boot, self.uptime, self.wall = boot, uptime, wall
        return self._believe_wall_clock() if self.steady_for >= STEADY_AFTER else stop

    def _believe_wall_clock(self) -> Stop | None:
        stop = None
        if self.rebooted_at is not None:
            stop = Stop(self.rebooted_at, self.uncounted_stop)
            self.now += stop.length
            # A clock that was ahead before a reboot is forgotten after it.
            self.rebooted_at, self.most_ahead = None, min(self.most_ahead, 0)
        self.most_ahead = self.latest_wall - self.now
        return stop


class StoreClock:
    """Timers must not jump, so a reboot counts at once, and as `STEADY_AFTER` at most."""

    def __init__(self, database: Database) -> None:
        self._db = database
        try:
            clock = msgspec.msgpack.decode(database.cipher.open(database.setting("clock") or b""), type=Clock)
        except Unreadable:  # none was saved, or it is damaged
            clock = Clock.stopped_at(time.time())
        clock.most_ahead = clock.wall - clock.now
        clock.advance()
        self._offset = clock.now + min(clock.uncounted_stop, STEADY_AFTER) - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def save(self) -> None:
        saved = msgspec.msgpack.encode((self.now(), *read_machine()))
        self._db.set_setting("clock", self._db.cipher.seal(saved))
