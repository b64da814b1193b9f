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


class Clock(msgspec.Struct, array_like=True):
    """As of its last `advance`. It is stored by position."""

    now: float
    boot: str
    uptime: float
    wall: float
    lead: float = 0.0  # the most that the wall clock has been ahead of `now` while it was steady
    steady_for: float = 0.0
    has_rebooted: bool = False  # and `now` does not include the stop yet

    @classmethod
    def stopped_at(cls, moment: float) -> Self:
        return cls(moment, "an earlier boot", 0, moment)

    @property
    def stop(self) -> float:
        """How long the wall clock says that the machine was off."""
        return max(self.wall - self.now - self.lead, 0) if self.has_rebooted else 0

    @property
    def latest_wall(self) -> float:
        """The latest that the real time may be, if the wall clock has been set back."""
        return max(self.wall, self.now + self.lead)

    def advance(self) -> None:
        boot, uptime, wall = read_machine()
        elapsed = uptime - self.uptime
        if boot != self.boot or elapsed < 0:
            # So that rows expire on a machine which is never up for long, one boot confirms the one before.
            if wall >= self.wall + max(STEADY_AFTER - self.steady_for, 0):
                self._believe_wall_clock()
            self.has_rebooted, self.steady_for = True, 0
        else:
            is_in_step = abs(wall - self.wall - elapsed) < SMALLEST_STEP
            self.steady_for = self.steady_for + elapsed if is_in_step else 0
            self.now += elapsed
        self.boot, self.uptime, self.wall = boot, uptime, wall
        if self.steady_for >= STEADY_AFTER:
            self._believe_wall_clock()

    def _believe_wall_clock(self) -> None:
        self.now += self.stop
        # A clock that was ahead before a reboot is forgotten after it.
        self.lead = max(self.wall - self.now, min(self.lead, 0) if self.has_rebooted else self.lead)
        self.has_rebooted = False


class StoreClock:
    """Timers must not jump, so a reboot counts at once, and as `STEADY_AFTER` at most."""

    def __init__(self, database: Database) -> None:
        self._db = database
        try:
            clock = msgspec.msgpack.decode(database.cipher.open(database.setting("clock") or b""), type=Clock)
        except Unreadable:  # none was saved, or it is damaged
            clock = Clock.stopped_at(time.time())
        clock.lead = clock.wall - clock.now
        clock.advance()
        self._offset = clock.now + min(clock.stop, STEADY_AFTER) - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def save(self) -> None:
        saved = msgspec.msgpack.encode((self.now(), *read_machine()))
        self._db.set_setting("clock", self._db.cipher.seal(saved))
