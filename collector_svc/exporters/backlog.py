"""Chooses what to send next of one payload, by one rule.

A batch that fails steps aside in halves, and an item is given up only when it keeps failing alone while the backend
takes other data. A data point also waits for the earlier points of its series, and a metric with a failing point goes
after the others. All of this is forgotten at a restart.
"""

import functools
import math
import random
from dataclasses import dataclass, field

from collector_svc.exporters.protocol import Invalid, Refused, SendFailure
from collector_svc.otlp.points import Series, series_of
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import Redacted
from collector_svc.store.outbox import Lane, Outbox, Row

FIRST_DELAY, LONGEST_DELAY, LONGEST_REQUESTED_DELAY = 0.25, 15.0, 300.0
QUICK_REFUSALS = 12  # come with hardly a pause, which is enough to find one item among 4,096
WELL_SECONDS = 5.0  # for which a success shows that the backend is well
DOUBT_SECONDS = 60.0  # for which an answer is not believed, once the backend has taken what it answered so
REFUSED_SECONDS = 600.0  # for which a metric counts as refused, once a point of it has been given up
FREE, SUSPECT, HELD = range(3)  # a series' turn: it is well, its metric is failing, or it has a point aside
MAX_HALVES, MAX_SINGLES, _FEW = 64, 1000, 8
SMALLEST = 1024  # bytes; one item is sent whatever its size
SMALLEST_FOR_A_LIMIT = 16 * 1024  # no backend's limit is lower
STEADY_SECONDS = 60  # before a backend's limit is tried again
TIMEOUTS_REMEMBERED = 10  # times as long as the request took


class BatchSize:
    """How much is sent in one request. It shrinks when a request is too large or too slow, and grows again."""

    def __init__(self, largest: int) -> None:
        self.bytes = self._largest = largest
        self._quick_seconds = self._careful_until = self._steady_until = 0.0

    def too_large(self, size: int, now: float) -> None:
        self.bytes = min(self.bytes, max(size // 2, SMALLEST_FOR_A_LIMIT))
        self._steady_until = now + STEADY_SECONDS

    def timed_out(self, size: int, seconds: float, now: float) -> None:
        self.bytes = min(self.bytes, max(size // 4, SMALLEST))
        self._quick_seconds, self._careful_until = seconds / 3, now + TIMEOUTS_REMEMBERED * seconds

    def passed(self, size: int, seconds: float, now: float) -> None:
        """Soon after a timeout, it grows only if twice as much would still have been in time."""
        has_time = seconds < self._quick_seconds or now >= self._careful_until
        if has_time and now >= self._steady_until and 4 * size > self.bytes:
            self.bytes = min(2 * self.bytes, self._largest)


@dataclass(eq=False)
class Piece:
    """The rows of one request."""

    rows: list[Row]
    failed_at: float = math.inf  # when its items first failed
    is_new: bool = False
    overtakes: bool = False  # it is sent ahead of the earlier points of its series
    turns: dict[Series, int] = field(default_factory=dict)  # known only while some metric is failing
    # For a single item:
    series: Series | None = None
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
    def __init__(self, outbox: Outbox, payload: str, lane: Lane) -> None:
        self._rows = functools.partial(outbox.rows, payload, lane=lane)
        self._halves: list[Piece] = []
        self.singles: list[Piece] = []  # in order of place
        self._keeps_order = payload == Signal.METRICS
        self._passed_at, self._passed_place = -math.inf, 0
        self._ordered_from = 0 if self._keeps_order else math.inf
        self._failures = 0  # since the last success, of those that the data does not explain
        self._new_due = self._old_due = 0.0
        self._doubted: dict[type[SendFailure] | None, float] = {}
        self._refused: dict[str, tuple[type[SendFailure], float]] = {}  # by metric, the answer and its time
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

    def find_turns(self, piece: Piece, batch: Redacted) -> set[int]:
        """Notes in the piece when each of its series may go."""
        piece.turns = {}
        if self._keeps_order and (self.singles or self._refused or batch.count == 1):
            held = {each.series for each in self.singles if self._ordered_from <= each.place < piece.place}
            suspect = {each.series.metric for each in self.singles if each.series} | self._refused.keys()
            for each in map(series_of, batch.items()):
                piece.turns[each] = HELD if each in held else SUSPECT if each.metric in suspect else FREE
                piece.series = each if batch.count == 1 else None
        return set() if piece.overtakes else set(piece.turns.values())

    def set_aside(self, piece: Piece, halves: list[list[Row]]) -> None:
        """A single item has no halves. Past a limit, rows go back among those that have not been tried."""
        self.forget(piece)
        if piece.overtakes:
            return
        if halves:
            self._halves[:0] = (Piece(rows, piece.failed_at) for rows in halves)
            self._halves.sort(key=lambda each: min(each.place, self._ordered_from))  # points stay as they are
            del self._halves[:-MAX_HALVES]
        else:
            piece.is_new = False
            self.singles = sorted([*self.singles, piece], key=lambda each: each.place)[:MAX_SINGLES]
            if FREE in piece.turns.values():
                self._halves = []  # so that they are taken up together, and the other metrics go first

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
            if each.answered_at > self._passed_at:
                each.due = 0  # the first success since it failed ends its wait
        taken = {series.metric for series in piece.turns}
        for metric, (_, refused_at) in list(self._refused.items()):
            if metric in taken or now > refused_at + REFUSED_SECONDS:
                del self._refused[metric]
        self._passed_at, self._passed_place = now, max(self._passed_place, piece.place)
        self._failures = self._overtakings = self._overtaken_to = 0
        self._new_due, self._old_due = min(self._new_due, now + FIRST_DELAY), 0

    def failed(self, piece: Piece, failure: SendFailure, began: float, now: float, is_full: bool) -> bool:
        """Returns whether it is one item that is now to be given up."""
        is_recent = began < self._passed_at + WELL_SECONDS
        was_passed_by = piece.failed_at <= self._passed_at or piece.place < self._passed_place
        is_believed = now >= self._doubted.get(type(failure), 0)
        answers = {self._refused.get(series.metric, [None])[0] for series in piece.turns}
        is_refused = answers == {type(failure)} and is_believed and began < self._passed_at + DOUBT_SECONDS
        is_suspect = was_passed_by or SUSPECT in piece.turns.values()
        is_explained = (is_refused or (is_recent and is_suspect)) and not self._failures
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
        is_fair = is_explained and is_believed
        is_given_up = (is_fair and is_refused) or self._strike(piece, failure, began, now, is_fair)
        if is_given_up and piece.series:
            self._refused[piece.series.metric] = type(failure), now
        return is_given_up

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
        return piece.strikes >= failure.patience

    def _untried(self, first: float, max_bytes: int, newest: bool = False) -> list[Row]:
        aside = (row.id for each in (*self._halves, *self.singles) for row in each.rows)
        return self._rows(first, aside, max_bytes, newest_first=newest)

    def _new(self, max_bytes: int) -> Piece | None:
        if self._keeps_order:
            has_halves = any(each.place >= self._ordered_from for each in self._halves)
            if has_halves or len(self.singles) == MAX_SINGLES:
                return None
            rows = self._untried(self._ordered_from, max_bytes)
        elif self._failures:
            rows = self._untried(0, 0, newest=True)
        else:
            rows = self._untried(self._passed_place, max_bytes)
        return Piece(rows, is_new=True) if rows else None

    def _old(self, now: float, max_bytes: int) -> Piece | None:
        firsts: dict[object, Piece] = {}
        for each in self.singles:
            firsts.setdefault(each.series if each.place >= self._ordered_from else each, each)
        due = (each for each in firsts.values() if each.due <= now)
        single = min(due, key=lambda each: (-each.strikes, each.due), default=None)
        # While nothing passes, data that has not failed alone is the likeliest to.
        if len(self.singles) == MAX_SINGLES or (single and not self._failures):
            return single
        for each in self._halves:
            if each.place >= self._ordered_from or each.failed_at == math.inf or each is self._halves[-1]:
                return each
        rows = [row for row in self._untried(0, max_bytes) if row.place < self._ordered_from]
        return single or (Piece(rows) if rows else None)

    def _overtaking(self) -> Piece | None:
        """A row a little further on each time, so that few points are overtaken which the backend would have taken."""
        self._may_overtake, stride = False, 1 + self._overtakings // 8
        first = max(self._overtaken_to + 1, self._ordered_from)
        if not (rows := self._rows(first, most=stride)):
            return None
        self._overtakings += len(rows) == stride
        self._overtaken_to, self._halves = rows[-1].place, []
        return Piece(rows[-1:], overtakes=True)
