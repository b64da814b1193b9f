"""Tells a backend that is down from data that it will not take, and so chooses what to send next.

A refused batch is halved until its parts pass or one item stands alone. That item is at fault only if it goes on
failing while the backend takes other data. Nothing here does I/O, and all of it is forgotten at a restart.
"""

import math
import random
from dataclasses import dataclass
from enum import Enum, auto

from collector_svc.exporters.protocol import Refused, SendFailure

FIRST_DELAY, LONGEST_DELAY, LONGEST_REQUESTED_DELAY = 0.25, 15.0, 300.0
QUICK_REFUSALS = 12  # in a row without a pause, which is enough to find one item among 4,096
FAILURES_BEFORE_PROBING = 3
REFUSALS_FOR_A_SUCCESS = 500
MAX_ROWS = 1000  # set apart at one time
# After more failures than this since the last success, the backend may be down, and no item is judged.
MAX_FAILURES_FOR_A_VERDICT = 4
# A backend that has just taken what it refused before is not believed for a time, which doubles if it does so again.
UNRELIABLE_SECONDS, LONGEST_UNRELIABLE = 10.0, 600.0
_REST = 4  # times as long as a suspect took to fail, so that slow ones leave time for other data
FIRST_RETRIAL, LONGEST_RETRIAL = 0.05, 0.5


class Source(Enum):
    OLDEST = auto()  # the oldest rows that are not set apart, joined
    NEWER = auto()  # likewise, from the row of a probe that passed
    PROBE = auto()  # one item from anywhere, as the likeliest to pass


@dataclass(eq=False)
class Part:
    """A row of the outbox that is sent by itself."""

    row: int
    failed_at: float  # how many requests had passed when its items first failed; infinite if they have not
    is_suspect: bool = False  # it is one item, and has failed alone
    strikes: int = 0  # failures alone while other data passed
    due: float = 0.0


def back_off(failures: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(failures, 10), LONGEST_DELAY) * random.uniform(0.5, 1)


class Blame:
    """For one payload at one backend."""

    def __init__(self) -> None:
        self._parts: list[Part] = []  # the last goes first
        self._suspects: list[Part] = []
        self._passed = 0
        self._is_proven = False  # the last success shows the backend to be well
        self._refused_in_a_row = 0
        self._failures = 0  # since the last success, not counting suspects'
        self._pauses = 0  # since then too
        self._paused_until = self._suspects_due = self._trials_due = 0.0
        self._suspect_pauses = 0
        self._probes_next = False
        # After a probe passes, the older data may all be bad, as when it has become too old for the backend.
        # Until some of it passes, the rows from this one on go first, and each success pays for some refusals.
        self.good_from: int | None = None
        self._allowance = 0
        self._oldest_failed: tuple[int, float] | None = None  # a row, and its `failed_at`
        self._in_dispute = False  # something was refused, and no item has been found at fault
        self._unreliable_until, self._unreliable_for = -math.inf, UNRELIABLE_SECONDS

    def rows(self, suspects_only: bool = False) -> list[int]:
        return [part.row for part in (self._suspects if suspects_only else self._suspects + self._parts)]

    def choices(self, now: float) -> list[Part | Source]:
        """What may be sent now, the best first."""
        if now < self._paused_until:
            return []
        if self._probes_next:
            return [Source.PROBE, *(self._suspects[:1] if now >= self._suspects_due else ())]
        rested = self._suspects if now >= self._trials_due else []
        due = [each for each in rested if each.due <= now and self._can_judge(each)][:1]
        waiting = [each for each in rested if not self._can_judge(each)] if now >= self._suspects_due else []
        older: list[Part | Source] = [*self._parts[-1:], Source.OLDEST]
        if self.good_from is None:
            return [*due, *older, *waiting[:1]]
        return [
            Source.NEWER,
            *due,
            *(older if self._allowance > 0 or now >= self._suspects_due else ()),
            *waiting[:1],
        ]

    def next_time(self, now: float) -> float:
        """When `choices` may next change by itself."""
        times = [
            self._paused_until,
            self._suspects_due,
            self._trials_due,
            *(each.due for each in self._suspects),
        ]
        return min((time for time in times if time > now), default=math.inf)

    def hurry(self) -> None:
        self._paused_until = self._suspects_due = 0.0
        self._pauses = self._suspect_pauses = 0

    def set_apart(self, rows: list[int], failed_at: float) -> None:
        self._parts += [Part(row, failed_at) for row in reversed(rows)]

    def forget(self, row: int) -> None:
        self._parts = [part for part in self._parts if part.row != row]
        self._suspects = [part for part in self._suspects if part.row != row]

    def passed(self, sent: Part | Source, row: int, now: float) -> None:
        self._passed += 1
        # One success among many failures may be all that a backend in trouble can do.
        self._is_proven = self._refused_in_a_row <= QUICK_REFUSALS
        self._refused_in_a_row = 0
        self._failures, self._probes_next = 0, False
        self.hurry()
        self.good_from = row if sent is Source.PROBE else self.good_from if sent is Source.NEWER else None
        self._allowance = REFUSALS_FOR_A_SUCCESS if self._is_proven else 1
        self.forget(row)
        was_suspect = isinstance(sent, Part) and sent.is_suspect
        if was_suspect or (self._in_dispute and not self._parts and not self._suspects):
            self._parts, self._suspects, self._in_dispute, self._oldest_failed = [], [], False, None
            is_again = now < self._unreliable_until + self._unreliable_for
            self._unreliable_for = (
                min(2 * self._unreliable_for, LONGEST_UNRELIABLE) if is_again else UNRELIABLE_SECONDS
            )
            self._unreliable_until = now + self._unreliable_for

    def failed(self, sent: Part | Source, row: int, failure: SendFailure, now: float) -> float | None:
        """If the batch is now to be taken apart, returns the `failed_at` for its parts. `row` is its first."""
        if sent is Source.NEWER or not isinstance(failure, Refused):
            self.good_from = None
        self._allowance -= 1
        if self.good_from is None:
            self._failures += 1
            self._refused_in_a_row += 1
        elif self._allowance <= 0:
            self._suspects_due = now + LONGEST_DELAY
        is_quick = isinstance(failure, Refused) and self._failures <= QUICK_REFUSALS
        if not is_quick:
            self._paused_until = now + _delay(failure, self._pauses)
            self._pauses += 1
        # A whole batch is tried between probes, since a backend may refuse a request for being small.
        self._probes_next = (
            not is_quick and sent is not Source.PROBE and self._failures >= FAILURES_BEFORE_PROBING
        )
        if sent is Source.PROBE:
            return None
        if isinstance(sent, Part):
            failed_at = sent.failed_at = min(sent.failed_at, self._passed)
        else:
            if not self._oldest_failed or self._oldest_failed[0] != row:
                self._oldest_failed = row, self._passed
            failed_at = self._oldest_failed[1]
        # A backend that says the fault is its own is believed, until it takes other data and still fails this.
        may_be_the_data = isinstance(failure, Refused) or self._passed > failed_at
        if not may_be_the_data or len(self._parts) + len(self._suspects) >= MAX_ROWS:
            return None
        self._in_dispute = True
        return failed_at

    def suspect(self, row: int, failed_at: float, now: float) -> None:
        self.forget(row)
        self._suspects.append(Part(row, failed_at, is_suspect=True, due=now + FIRST_RETRIAL))
        self._suspects_due = max(self._suspects_due, now + FIRST_DELAY)

    def is_at_fault(self, suspect: Part, failure: SendFailure, now: float) -> bool:
        """For a suspect that has failed again."""
        self._suspects.remove(suspect)
        self._refused_in_a_row += self.good_from is None
        self._trials_due = now + _REST * failure.seconds
        is_judged = self._can_judge(suspect)
        suspect.strikes += is_judged
        if is_judged and suspect.strikes >= failure.patience and now >= self._unreliable_until:
            self._in_dispute = False
            return True
        self._suspects.append(suspect)
        suspect.due = now + min(FIRST_RETRIAL * 2 ** min(suspect.strikes, 10), LONGEST_RETRIAL)
        if failure.patience == math.inf:
            self._paused_until = now + _delay(failure, self._pauses)
            self._pauses += not is_judged
            suspect.due = self._paused_until + min(2.0 ** min(suspect.strikes, 10), LONGEST_REQUESTED_DELAY)
        elif not is_judged:
            self._suspects_due = now + back_off(self._suspect_pauses)
            self._suspect_pauses += 1
        return False

    def _can_judge(self, suspect: Part) -> bool:
        is_well = self._is_proven and self._failures <= MAX_FAILURES_FOR_A_VERDICT
        return is_well and self._passed > suspect.failed_at


def _delay(failure: SendFailure, pauses: int) -> float:
    return (
        min(failure.after, LONGEST_REQUESTED_DELAY)
        if failure.after and failure.after > 0
        else back_off(pauses)
    )
