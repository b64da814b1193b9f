"""Empties an outbox, or one tenant's part of it, into its exporter, a request at a time."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from collector_svc.exporters.backlog import HELD, SMALLEST_FOR_A_LIMIT, Backlog, BatchSize, Piece
from collector_svc.exporters.cutting import cut
from collector_svc.exporters.missing_signals import MissingSignals
from collector_svc.exporters.protocol import (
    Exporter,
    ExporterSettings,
    Refused,
    SendFailure,
    TimedOut,
    TooLarge,
    TryAgain,
    Unauthorized,
    Unsupported,
)
from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp.points import series_of
from collector_svc.record.batches import KINDS, Redacted
from collector_svc.store.accounts import EXPORTED, SIGNAL_MISSING
from collector_svc.store.committer import Committer, WriteFailed
from collector_svc.store.dead_letters import STRANDED
from collector_svc.store.outbox import Lane, Row
from collector_svc.store.store import Store

logger = logging.getLogger(__name__)

EXPORT_FAILURES = FAMILIES["collector_export_failures_total"]
TRUNCATED = FAMILIES["collector_truncated_total"]

IDLE_SECONDS = 1.0


@dataclass(eq=False)
class Link:
    """An open exporter. A reload replaces it, and it is closed once no request uses it."""

    exporter: Exporter
    settings: ExporterSettings
    users: int = 0
    # For requests, by whether their lane is failing, so that tenants whose backends hang hold up no others.
    turns: dict[bool, asyncio.Semaphore] = field(
        default_factory=lambda: {False: asyncio.Semaphore(16), True: asyncio.Semaphore(8)}
    )


class Delivery:
    def __init__(self, name: str, lane: Lane, link: Link, store: Store, committer: Committer) -> None:
        self._name, self._lane = name, lane
        self._label = f"{name} for {lane}" if lane else name
        self._store = store
        self._outbox = store.outboxes[name]
        self._committer = committer
        self._registry = store.registry
        self._work = asyncio.Event()
        self._backlogs = {payload: Backlog(self._outbox, payload, lane) for payload in KINDS}
        self._faults: dict[str, SendFailure] = {}  # of the payloads whose last request failed
        self.last_fault: tuple[str, str, str, float] | None = None  # payload, text, kind and monotonic time
        self._last_failed = False  # unlike the faults, this outlasts a reload
        self.next_link: Link | None = link  # None ends `run`
        self._use(link)

    @property
    def is_failing(self) -> bool:
        return any(self._outbox.pending_in(self._lane)[payload] for payload in self._faults)

    def wake(self) -> None:
        # A thousand failing tenants must not each look at every job's result. They look each second anyway.
        if not (self._lane and self._faults):
            self._work.set()

    def is_done_or_stuck(self) -> bool:
        """Whether a shutdown has nothing to gain by waiting. A backend that is down may yet come back."""
        return all(
            isinstance(self._faults.get(payload), Unauthorized | Unsupported)
            or count
            <= sum(issubclass(each.answer or Refused, Refused) for each in self._backlogs[payload].singles)
            for payload, count in self._outbox.pending_in(self._lane).items()
        )

    def retry_now(self) -> None:
        self._faults.clear()
        for backlog in self._backlogs.values():
            backlog.hurry()
        self.wake()

    async def run(self) -> None:
        """Until nothing waits."""
        while payloads := self.next_link and list(+self._outbox.pending_in(self._lane)):
            self._work.clear()
            if not any([await self._take_turn(payload) for payload in payloads]):
                now = time.monotonic()
                waits = (self._backlogs[each].next_time(now) - now for each in payloads)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min([IDLE_SECONDS, *waits])):
                        await self._work.wait()

    def _use(self, link: Link) -> None:
        self._link, self._exporter = link, link.exporter
        self._backend = link.settings.describe() + (self._lane or "")
        self._size = BatchSize(link.exporter.batch_bytes)
        self._taken = self._outbox.taken_by(self._backend)
        self._missing = MissingSignals(link.settings.optional_payloads, self._taken)

    async def _take_turn(self, payload: str) -> bool:
        if (link := self.next_link) is None:
            return True
        if link is not self._link:
            self._use(link)
        async with link.turns[self._last_failed]:
            if link is not self.next_link:
                return True
            link.users += 1
            try:
                return await self._step(payload)
            finally:
                link.users -= 1

    async def _step(self, payload: str) -> bool:
        """Returns whether there was anything to do."""
        try:
            is_wanted = payload in self._link.settings.payloads
            if not is_wanted or self._missing.is_skipped(payload, time.monotonic()):
                self._backlogs[payload] = Backlog(self._outbox, payload, self._lane)
                self._faults.pop(payload, None)
                rows = self._outbox.rows(payload, lane=self._lane)
                if is_wanted:
                    return await self._remove(rows, payload, SIGNAL_MISSING)
                keep = partial(self._store.dead_letters.copy_from_outbox, [row.id for row in rows])
                return await self._remove(rows, payload, STRANDED, keep)
            if piece := self._backlogs[payload].next(time.monotonic(), self._size.bytes):
                await self._deliver(piece, payload)
                return True
        except WriteFailed:
            await asyncio.sleep(IDLE_SECONDS)
        finally:
            self._outbox.leased.pop(self._lane, None)
        return False

    async def _deliver(self, piece: Piece, payload: str) -> None:
        backlog, began = self._backlogs[payload], time.monotonic()
        batch, unreadable = self._outbox.lease(payload, piece.rows, self._lane)
        is_too_large = batch.count > 1 and len(batch.data) > self._size.bytes and not piece.overtakes
        if not batch.count:
            await self._remove(piece.rows, payload, "store_damaged")
            backlog.forget(piece)
        elif unreadable or is_too_large or (turns := backlog.find_turns(piece, batch)) == {HELD}:
            await self._set_aside(piece, batch)
        elif len(turns) > 1:
            await self._separate(piece, payload, min(turns))
        else:
            try:
                await self._on_success(piece, batch, await self._send_cut_to_fit(batch))
            except SendFailure as failure:
                await self._on_failure(piece, batch, failure, began)

    async def _on_success(self, piece: Piece, batch: Redacted, rejected: int) -> None:
        payload, backlog = batch.payload, self._backlogs[batch.payload]

        def count() -> None:
            self._store.accounts.count(EXPORTED, payload, self._name, batch.count - rejected)
            self._store.accounts.record_undelivered(self._name, payload, "rejected_by_backend", rejected)
            if payload not in self._taken:
                self._outbox.note_taken(self._backend, self._taken | {payload})

        await self._remove(piece.rows, payload, also=count)
        self._taken |= {payload}
        backlog.passed(piece, time.monotonic())
        self._outbox.note_passed(self._lane, payload)
        for other in self._missing.passed(payload):
            self._backlogs[other].hurry()
        if not backlog.singles and payload in self._faults:
            del self._faults[payload]
            logger.info("%s: delivering %s again", self._label, payload)

    async def _on_failure(self, piece: Piece, batch: Redacted, failure: SendFailure, began: float) -> None:
        backlog, now = self._backlogs[batch.payload], time.monotonic()
        is_full = self._store.room.stops_anyone(self._outbox, self._lane)
        self._report(batch.payload, failure, now)

        def keep_as_dead_letter() -> None:
            self._store.dead_letters.add(self._name, batch, str(failure), time.time())
            self._store.trim_dead_letters()

        if backlog.failed(piece, failure, began, now, is_full):
            await self._remove(piece.rows, batch.payload, "dead_letter", keep_as_dead_letter)
            backlog.forget(piece)
        else:
            await self._set_aside(piece, batch)
        if is_full and isinstance(failure, Refused) and backlog.refuses_all:
            self._outbox.ask_for_newer(self._lane, batch.payload, now)

    async def _set_aside(self, piece: Piece, batch: Redacted) -> None:
        rows = piece.rows
        if len(rows) == 1 and batch.count > 1:
            halves = await asyncio.to_thread(batch.halves)
            rows = await self._committer.write_with_retry(lambda: self._outbox.cut(piece.rows[0], halves))
        middle = len(rows) // 2
        self._backlogs[batch.payload].set_aside(piece, [rows[:middle], rows[middle:]] if middle else [])

    async def _separate(self, piece: Piece, payload: str, turn: int) -> None:
        """The points whose turn it is are set aside ahead of the others."""
        sides: list[list[Row]] = [[], []]
        for row in piece.rows:
            batch, _ = self._outbox.lease(payload, [row], self._lane)
            parts = await asyncio.to_thread(_by_turn, batch, piece, turn)
            if all(part.count for part in parts):
                first, rest = await self._committer.write_with_retry(partial(self._outbox.cut, row, parts))
                sides[0].append(first)
                sides[1].append(rest)
            else:
                sides[0 if parts[0].count else 1].append(row)
        self._backlogs[payload].set_aside(piece, [rows for rows in sides if rows])

    async def _send_cut_to_fit(self, batch: Redacted) -> int:
        """An item that is cut stays whole in the outbox until the backend has taken it so."""
        sent, limit = batch, self._exporter.max_bytes or len(batch.data)
        while True:
            if batch.count == 1 and len(sent.data) > limit:
                smaller = await asyncio.to_thread(cut, batch, limit)
                sent = smaller or sent
            try:
                rejected = await self._send(sent)
            except TooLarge:
                if batch.count > 1 or len(sent.data) > limit or len(sent.data) <= SMALLEST_FOR_A_LIMIT:
                    raise
                limit = len(sent.data) // 2
            else:
                self._registry.add(TRUNCATED, (self._name,), sent is not batch)
                return min(max(rejected, 0), batch.count)

    async def _send(self, batch: Redacted) -> int:
        size, began, self._last_failed = len(batch.data), time.monotonic(), True
        try:
            rejected = await self._exporter.send(batch)
        except SendFailure as failure:
            self._registry.add(EXPORT_FAILURES, (self._name, failure.kind))
            if isinstance(failure, TimedOut) and batch.count > 1:
                self._size.timed_out(size, time.monotonic() - began, time.monotonic())
            elif isinstance(failure, TooLarge):
                self._size.too_large(size, time.monotonic())
            raise
        except Exception as error:
            logger.error("%s: the exporter failed", self._label, exc_info=error)
            self._registry.add(EXPORT_FAILURES, (self._name, TryAgain.kind))
            raise TryAgain("an internal error") from None
        self._last_failed = False
        self._size.passed(size, time.monotonic() - began, time.monotonic())
        return rejected

    def _report(self, payload: str, failure: SendFailure, now: float) -> None:
        if self._missing.failed(payload, failure, now):
            message = "%s: the backend takes traces but no %s (%s), so they are skipped"
            logger.info(message, self._label, payload, failure)
        elif str(failure) != str(self._faults.get(payload)) and not self._missing.was_missing(payload):
            until = "until the credential is fixed" if isinstance(failure, Unauthorized) else "and retried"
            hint = "; check its endpoint and signals" if isinstance(failure, Unsupported) else ""
            logger.warning("%s: %s for %s; the data is held %s%s", self._label, failure, payload, until, hint)
        self._faults[payload] = failure
        if not self._missing.was_missing(payload):
            text = f"{failure} for {self._lane}" if self._lane else str(failure)
            self.last_fault = payload, text, failure.kind, now

    async def _remove(
        self, rows: list[Row], payload: str, reason: str = "", also: Callable[[], None] = lambda: None
    ) -> bool:
        """`reason` is why they were not delivered. `also` is done first, in the same transaction."""

        def change() -> bool:
            also()
            count = self._outbox.remove([row.id for row in rows])[payload]
            self._store.accounts.record_undelivered(self._name, payload, reason, count if reason else 0)
            return count > 0

        return await self._committer.write_with_retry(change)


def _by_turn(batch: Redacted, piece: Piece, turn: int) -> list[Redacted]:
    """The points whose turn it is, and then the rest. Either may have none."""
    points = [(piece.turns[series_of(point)] == turn, point) for point in batch.items()]
    return [batch.regrouped([point for is_due, point in points if is_due == side]) for side in (True, False)]
