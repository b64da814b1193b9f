"""The time by which rows age, which a step of the wall clock does not move.

An era is a stretch in which the wall clock kept pace with the machine's uptime. Rows are stamped by the current era.
After a step a new era begins, and the old one's clock runs on by uptime, so its rows keep their true age. Only the
length of a reboot has to be taken from the wall clock, and that waits until the wall clock has been steady.
"""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

STEADY_AFTER = 3600.0
_SMALLEST_STEP = 5.0


class MachineTime(NamedTuple):
    wall: float
    uptime: float
    boot: str


def read_machine() -> MachineTime:
    boot = ""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    # Unlike CLOCK_MONOTONIC, this one counts the time that the machine sleeps.
    uptime = time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
    return MachineTime(time.time(), uptime, boot)


class Era(msgspec.Struct):
    now: float
    lasted: float = 0.0
    # Set while a reboot is still to be measured: how far the wall clock was ahead of `now` before it.
    wall_lead: float | None = None


class Clock(msgspec.Struct):
    boot: str = ""
    uptime: float = 0.0
    eras: dict[int, Era] = {}
    current: int = 0
    steady_for: float = 0.0

    @property
    def now(self) -> float:
        return self.eras[self.current].now

    @property
    def latest(self) -> float:
        """The latest that the time may credibly be, if the wall clock has been set back."""
        return max([self.now, *(era.now for era in self.eras.values() if era.lasted >= STEADY_AFTER)])

    def advance(self, reading: MachineTime) -> None:
        elapsed = reading.uptime - self.uptime
        if self.eras and (reading.boot != self.boot or elapsed < 0):
            self._note_reboot(reading.wall)
            elapsed = 0.0
        self.boot, self.uptime = reading.boot, reading.uptime
        for era in self.eras.values():
            era.now += elapsed
        in_step = [
            number
            for number, era in self.eras.items()
            if era.wall_lead is None and abs(era.now - reading.wall) < _SMALLEST_STEP
        ]
        if self.current in in_step:
            self.eras[self.current].lasted += elapsed
            self.steady_for += elapsed
        else:
            self.current = in_step[0] if in_step else self._add(Era(reading.wall))
            self.steady_for = 0.0
        if self.steady_for >= STEADY_AFTER:
            self._measure_reboots()

    def adopt(self, stamps: Collection[float]) -> dict[float, int]:
        """An era for each stamp whose own is unknown, as if the machine had stopped at the last of them."""
        past = [stamp for stamp in stamps if stamp <= self.now]
        eras = dict.fromkeys(past, self._add(Era(max(past), wall_lead=0.0))) if past else {}
        # A stamp in the future says nothing of the others' age.
        return eras | {stamp: self._add(Era(stamp, wall_lead=0.0)) for stamp in stamps if stamp > self.now}

    def keep_only(self, used: Collection[int]) -> None:
        self.eras = {number: era for number, era in self.eras.items() if number in {*used, self.current}}

    def _add(self, era: Era) -> int:
        number = max(self.eras, default=0) + 1
        self.eras[number] = era
        return number

    def _note_reboot(self, wall: float) -> None:
        # A machine that is never up for long still expires rows: this boot bears out the last one's clock.
        if wall >= self.now + max(STEADY_AFTER - self.steady_for, 0):
            self._measure_reboots()
        latest = self.latest
        for era in self.eras.values():
            if era.wall_lead is None:
                era.wall_lead = latest - era.now

    def _measure_reboots(self) -> None:
        for era in self.eras.values():
            if era.wall_lead is not None and self.now >= era.now + era.wall_lead:
                era.now, era.wall_lead = self.now - era.wall_lead, None
