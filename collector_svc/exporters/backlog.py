"""Chooses what to send next of one payload, by one rule.

A batch that fails steps aside in halves, and an item is given up only when it keeps failing alone while the backend
takes other data. A data point also waits for the earlier points of its series. All of this is forgotten at a restart.
"""

import math
import random
from dataclasses import dataclass

from collector_svc.exporters.protocol import Invalid, Refused, SendFailure
from collector_svc.otlp.points import series_in
from collector_svc.otlp.signals import Signal
from collector_svc.redaction.output import Redacted
from collector_svc.store.outbox import Outbox, Row

FIRST_DELAY, LONGEST_DELAY, LONGEST_REQUESTED_DELAY = 0.25, 15.0, 300.0
QUICK_REFUSALS = 12  # come with hardly a pause, which is enough to find one item among 4,096
WELL_SECONDS = 5.0  # for which a success shows that the backend is well
DOUBT_SECONDS = 60.0  # for which an answer is not believed, once the backend has taken what it answered so
MAX_HALVES, MAX_SINGLES, _FEW = 64, 1000, 8


@dataclass(eq=False)
class Piece:
    """The rows of one request."""

    rows: list[Row]
    failed_at: float = math.inf  # when its items first failed
    is_new: bool = False
    overtakes: bool = False  # it is sent ahead of the earlier points of its series
    # For a single item:
    series: int | None = None
    answer: type[SendFailure] | None = None  # what it has been failing with
    answered_at: float = math.inf  # since when
    strikes: int = 0  # how often it has failed so while other data passed
    due: float = 0.0

    @property
    def place(self) -> int:
        return self.rows[0].place


def _back_off(failures: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(failures, 10), LONGEST_DELAY) * random.uniform(0.5, 1)


class Backlog:
    def __init__(self, outbox: Outbox, payload: str) -> None:
        self._outbox, self._payload = outbox, payload
        self._halves: list[Piece] = []  # both are in order of place
        self.singles: list[Piece] = []
        self._keeps_order = payload == Signal.METRICS
        self._passed_at, self._passed_place = -math.inf, 0
        self._ordered_from = 0 if self._keeps_order else math.inf
        self._failures = 0  # since the last success, of those that the data does not explain
        self._new_due = self._old_due = 0.0
        self._doubted: dict[type[SendFailure] | None, float] = {}
        self._may_overtake, self._overtakings, self._overtaken_to = False, 0, 0

    @property
    def refuses_all(self) -> bool:
        return self._failures > QUICK_REFUSALS

    def next(self, now: float, max_bytes: int) -> Piece | None:
        """New data goes first, since the older may all have become too old for the backend."""
        overtaking = self._overtaking() if self._may_overtake else None
        new = overtaking or (self._new(max_bytes) if now >= self._new_due else None)
        return new or (self._old(now, max_bytes) if now >= self._old_due else None)

    def next_time(self, now: float) -> float:
        times = self._new_due, self._old_due, *(each.due for each in self.singles)
        return min((time for time in times if time > now), default=math.inf)

    def hurry(self) -> None:
        self._new_due = self._old_due = self._failures = 0
        for each in self.singles:
            each.due = 0

    def must_wait(self, piece: Piece, batch: Redacted) -> bool:
        """Whether it has a point whose series has an earlier one set aside."""
        if piece.place < self._ordered_from or piece.overtakes:
            return False
        if batch.count == 1:
            (piece.series,) = series_in(batch.data)
        held = {each.series for each in self.singles if self._ordered_from <= each.place < piece.place}
        return bool(held) and not held.isdisjoint(series_in(batch.data))

    def set_aside(self, piece: Piece, halves: list[list[Row]]) -> None:
        """A single item has no halves. Past a limit, rows go back among those that have not been tried."""
        self.forget(piece)
        if piece.overtakes:
            return
        if halves:
            self._halves += [Piece(rows, piece.failed_at) for rows in halves]
            self._halves = sorted(self._halves, key=lambda each: each.place)[-MAX_HALVES:]
        else:
            piece.is_new = False
            self.singles = sorted([*self.singles, piece], key=lambda each: each.place)[:MAX_SINGLES]

    def forget(self, piece: Piece) -> None:
        self._halves = [each for each in self._halves if each is not piece]
        self.singles = [each for each in self.singles if each is not piece]

    def passed(self, piece: Piece, now: float) -> None:
        self.forget(piece)
        if piece.answer:
            self._doubted[piece.answer] = now + DOUBT_SECONDS
            self._halves, self.singles = [], []
        if piece.overtakes:
            self._ordered_from = piece.place
        for each in self.singles:
            each.due *= each.answered_at <= self._passed_at  # the first success since it failed ends its wait
        self._passed_at, self._passed_place = now, max(self._passed_place, piece.place)
        self._failures = self._overtakings = self._overtaken_to = 0
        self._new_due, self._old_due = min(self._new_due, now + FIRST_DELAY), 0

    def failed(self, piece: Piece, failure: SendFailure, began: float, now: float, is_full: bool) -> bool:
        """Returns whether it is one item that is now to be given up."""
        is_recent = began < self._passed_at + WELL_SECONDS
        was_passed_by = piece.failed_at <= self._passed_at or piece.place < self._passed_place
        is_explained = is_recent and was_passed_by and not self._failures
        is_believed = now >= self._doubted.get(type(failure), 0)
        piece.failed_at = min(piece.failed_at, now)
        if not is_explained:
            quick = QUICK_REFUSALS if isinstance(failure, Refused) else 0
            self._old_due = now + _back_off(self._failures - quick)
            if piece.is_new:
                self._new_due = now + _back_off(max(self._failures - quick, 0))
            self._failures += 1
        if failure.after and failure.after > 0:
            self._new_due = self._old_due = now + min(failure.after, LONGEST_REQUESTED_DELAY)
        if piece.is_new and not is_recent:
            for each in self.singles:
                each.strikes = 0  # the backend is not taking other data steadily
        # Only later points can show that all the earlier ones are too old. They go straight after a refusal.
        blames_data = is_believed and isinstance(failure, Refused if is_full else Invalid)
        is_stuck = self._keeps_order and self._failures > QUICK_REFUSALS + 3
        self._may_overtake = is_stuck and blames_data and not piece.overtakes
        if piece.overtakes:
            self._old_due = now + 2 * FIRST_DELAY
        if piece.overtakes or sum(row.items for row in piece.rows) > 1:
            return False
        return self._strike(piece, failure, began, now, is_explained and is_believed)

    def _strike(self, piece: Piece, failure: SendFailure, began: float, now: float, is_fair: bool) -> bool:
        if piece.answer is not type(failure):
            piece.answer, piece.answered_at, piece.strikes = type(failure), now, 0
        # A backend that went down in the middle of a batch would leave more than a few items of it.
        is_leftover = len(self.singles) <= _FEW and all(each is piece for each in self._halves)
        has_evidence = (piece.failed_at if is_leftover else piece.answered_at) <= self._passed_at
        if is_fair and has_evidence and failure.patience < math.inf:
            piece.strikes += 1
            delay = 0.6 * WELL_SECONDS / failure.patience
        else:
            delay = 0 if self._failures else min(max(now - piece.answered_at, FIRST_DELAY), LONGEST_DELAY)
        piece.due = now + max(delay, 4 * (now - began))  # one that hangs the backend leaves time for the rest
        if piece.strikes < failure.patience:
            return False
        for each in self.singles:
            if (
                each.series == piece.series is not None
            ):  # a refused series must not drain more slowly than it grows
                each.answer, each.answered_at, each.strikes = piece.answer, piece.failed_at, piece.strikes
        return True

    def _untried(self, first: float, max_bytes: int, newest: bool = False) -> list[Row]:
        aside = (row.id for each in (*self._halves, *self.singles) for row in each.rows)
        return self._outbox.rows(self._payload, first, aside, max_bytes, newest_first=newest)

    def _new(self, max_bytes: int) -> Piece | None:
        if not self._keeps_order:
            rows = (
                self._untried(0, 0, newest=True)
                if self._failures
                else self._untried(self._passed_place, max_bytes)
            )
        elif len(self.singles) == MAX_SINGLES or any(
            each.place >= self._ordered_from for each in self._halves
        ):
            return None
        else:
            rows = self._untried(self._ordered_from, max_bytes)
        return Piece(rows, is_new=True) if rows else None

    def _old(self, now: float, max_bytes: int) -> Piece | None:
        firsts: dict[object, Piece] = {}
        for each in self.singles:
            firsts.setdefault(each.series if each.place >= self._ordered_from else each, each)
        single = min(
            (each for each in firsts.values() if each.due <= now), key=lambda each: each.due, default=None
        )
        # While nothing passes, data that has not failed alone is the likeliest to.
        if len(self.singles) == MAX_SINGLES or (single and not self._failures):
            return single
        if self._halves:
            return next((each for each in self._halves if each.place >= self._ordered_from), self._halves[-1])
        rows = [row for row in self._untried(0, max_bytes) if row.place < self._ordered_from]
        return single or (Piece(rows) if rows else None)

    def _overtaking(self) -> Piece | None:
        """A row a little further on each time, so that few points are overtaken which the backend would have taken."""
        self._may_overtake, stride = False, 1 + self._overtakings // 8
        first = max(self._overtaken_to + 1, self._ordered_from)
        if not (rows := self._outbox.rows(self._payload, first, most=stride)):
            return None
        self._overtakings += len(rows) == stride
        self._overtaken_to, self._halves = rows[-1].place, []
        return Piece(rows[-1:], overtakes=True)
