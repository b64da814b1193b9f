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
MAX_ROWS = 1000  # set apart at one time
# After more failures than this since the last success, the backend may be down, and no item is judged.
MAX_FAILURES_FOR_A_VERDICT = 4
# A backend that has just taken what it refused before is not believed for a time, which doubles if it does so again.
UNRELIABLE_SECONDS, LONGEST_UNRELIABLE = 10.0, 600.0
FIRST_RETRIAL, LONGEST_RETRIAL = 0.05, 0.5


class Source(Enum):
    OLDEST = auto()  # the oldest rows that are not set apart, joined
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
        self._failures = 0  # since the last success, not counting suspects'
        self._pauses = 0  # since then too
        self._paused_until = self._suspects_due = 0.0
        self._suspect_pauses = 0
        self._probes_next = False
        self._oldest_first = False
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
        on_trial = [each for each in self._suspects if self._can_judge(each)]
        due = [each for each in on_trial if each.due <= now][:1]
        waiting = (
            [each for each in self._suspects if not self._can_judge(each)]
            if now >= self._suspects_due
            else []
        )
        others: list[Part | Source] = [*self._parts[-1:], Source.OLDEST]
        return [*due, *(reversed(others) if self._oldest_first else others), *waiting[:1]]

    def next_time(self, now: float) -> float:
        """When `choices` may next change by itself."""
        times = [self._paused_until, self._suspects_due, *(each.due for each in self._suspects)]
        return min((time for time in times if time > now), default=math.inf)

    def hurry(self) -> None:
        self._paused_until = self._suspects_due = 0.0
        self._pauses = self._suspect_pauses = 0

    def set_apart(self, rows: list[int], failed_at: float) -> None:
        self._parts += [Part(row, failed_at) for row in reversed(rows)]

    def forget(self, row: int) -> None:
        self._parts = [part for part in self._parts if part.row != row]
        self._suspects = [part for part in self._suspects if part.row != row]

    def passed(self, sent: Part | Source, now: float) -> None:
        self._passed += 1
        self._failures, self._probes_next = 0, False
        self.hurry()
        if sent is Source.PROBE:
            self._oldest_first = True  # the parts may all be bad, and must not hold up the rest
        if isinstance(sent, Part):
            self.forget(sent.row)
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
        self._failures += 1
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
            failed_at, self._oldest_first = self._oldest_failed[1], False
        # A backend that says the fault is its own is believed, until it takes other data and still fails this.
        may_be_the_data = isinstance(failure, Refused) or (
            self._passed > failed_at and failure.patience < math.inf
        )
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
        is_judged = self._can_judge(suspect)
        suspect.strikes += is_judged
        if is_judged and suspect.strikes >= failure.patience and now >= self._unreliable_until:
            self._in_dispute = False
            return True
        self._suspects.append(suspect)
        suspect.due = now + min(FIRST_RETRIAL * 2 ** min(suspect.strikes, 10), LONGEST_RETRIAL)
        if failure.patience == math.inf:
            self._paused_until = now + _delay(failure, self._pauses)
            self._pauses += 1
        elif not is_judged:
            self._suspects_due = now + back_off(self._suspect_pauses)
            self._suspect_pauses += 1
        return False

    def _can_judge(self, suspect: Part) -> bool:
        return self._passed > suspect.failed_at and self._failures <= MAX_FAILURES_FOR_A_VERDICT


def _delay(failure: SendFailure, pauses: int) -> float:
    return (
        min(failure.after, LONGEST_REQUESTED_DELAY)
        if failure.after and failure.after > 0
        else back_off(pauses)
    )
