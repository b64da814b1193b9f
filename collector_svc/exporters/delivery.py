"""Empties one outbox into its exporter, a request at a time."""

import asyncio
import contextlib
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from collector_svc.exporters.batch_size import SMALLEST_FOR_A_LIMIT, BatchSize
from collector_svc.exporters.blame import Blame, Part, Source
from collector_svc.exporters.missing_signals import MissingSignals
from collector_svc.exporters.protocol import (
    Exporter,
    ExporterSettings,
    Measured,
    SendFailure,
    Throttled,
    TimedOut,
    TooLarge,
    TryAgain,
    Unauthorized,
    Unsupported,
)
from collector_svc.exporters.splitting import cut, halve
from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Meter
from collector_svc.metrics.registry import Registry
from collector_svc.redaction.output import Redacted
from collector_svc.store.accounts import EXPORTED, SIGNAL_MISSING
from collector_svc.store.committer import Committer, WriteFailed
from collector_svc.store.outbox import Lease
from collector_svc.store.store import Store

logger = logging.getLogger(__name__)

EXPORT_FAILURES = FAMILIES["collector_export_failures_total"]
TRUNCATED = FAMILIES["collector_truncated_total"]

_IDLE_SECONDS = 1.0
_NEVER_FAILED = float("inf")


class Delivery:
    def __init__(
        self,
        name: str,
        exporter: Exporter,
        settings: ExporterSettings,
        store: Store,
        committer: Committer,
        registry: Registry,
    ) -> None:
        self.name = name
        self._store = store
        self._outbox = store.outboxes[name]
        self._committer = committer
        self._registry = registry
        self._work = asyncio.Event()
        self._blames: defaultdict[str, Blame] = defaultdict(Blame)
        self._faults: dict[str, SendFailure] = {}  # of the payloads whose last request failed
        self.last_fault: tuple[str, str, str, float] | None = None  # payload, text, kind and monotonic time
        self._replaced: list[Exporter] = []
        self._use(exporter, settings)

    @property
    def is_failing(self) -> bool:
        return any(self._outbox.pending[payload] for payload in self._faults)

    def wake(self) -> None:
        self._work.set()

    def is_done_or_stuck(self) -> bool:
        """Whether a shutdown has nothing to gain by waiting. A backend that is down may yet come back."""
        return all(
            isinstance(self._faults.get(payload), Unauthorized | Unsupported)
            or count <= len(self._blames[payload].rows(suspects_only=True))
            for payload, count in self._outbox.pending.items()
        )

    def retry_now(self) -> None:
        self._faults.clear()
        for blame in self._blames.values():
            blame.hurry()
        self.wake()

    def measure(self, meter: Meter) -> None:
        if isinstance(self._exporter, Measured):
            self._exporter.measure(self.name, meter)

    def replace(self, exporter: Exporter, settings: ExporterSettings) -> None:
        """The old one may be in the middle of a request, so the loop closes it."""
        self._replaced.append(self._exporter)
        self._use(exporter, settings)
        self.retry_now()

    async def run(self) -> None:
        while True:
            while self._replaced:
                await self._replaced.pop().close()
            self._work.clear()
            payloads = [payload for payload, count in self._outbox.pending.items() if count]
            if not any([await self._step(payload) for payload in payloads]):
                now = time.monotonic()
                until = min([now + _IDLE_SECONDS, *(self._blames[each].next_time(now) for each in payloads)])
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(until - now):
                        await self._work.wait()

    async def close(self) -> None:
        for exporter in (*self._replaced, self._exporter):
            await exporter.close()

    def _use(self, exporter: Exporter, settings: ExporterSettings) -> None:
        self._exporter, self._backend = exporter, settings.describe()
        self._size = BatchSize(exporter.batch_bytes)
        self._taken = self._outbox.taken_by(self._backend)
        self._missing = MissingSignals(settings.optional_payloads, self._taken)

    async def _step(self, payload: str) -> bool:
        """Returns whether there was anything to do."""
        try:
            if self._missing.is_skipped(payload, time.monotonic()):
                return await self._skip(payload)
            blame = self._blames[payload]
            for choice in blame.choices(time.monotonic()):
                if lease := self._lease(payload, choice):
                    await self._deliver(lease, choice, blame)
                    return True
                if isinstance(choice, Part):
                    blame.forget(choice.row)  # `drop_oldest` has taken it
        except WriteFailed:
            await asyncio.sleep(_IDLE_SECONDS)
        finally:
            self._outbox.leased = []
        return False

    def _lease(self, payload: str, choice: Part | Source) -> Lease | None:
        outbox, blame = self._outbox, self._blames[payload]
        if isinstance(choice, Part):
            return outbox.lease_row(choice.row)
        if choice is Source.PROBE:
            return outbox.lease_any(payload, blame.rows(suspects_only=True))
        first = blame.good_from if choice is Source.NEWER else None
        return outbox.lease(self._size.bytes, payload, blame.rows(), first or 0)

    async def _skip(self, payload: str) -> bool:
        self._blames.pop(payload, None)
        self._faults.pop(payload, None)
        if lease := self._outbox.lease(self._exporter.batch_bytes, payload):
            await self._settle(lease, [], lambda count: self._undelivered(payload, SIGNAL_MISSING, count))
        return lease is not None

    async def _deliver(self, lease: Lease, choice: Part | Source, blame: Blame) -> None:
        batch, rest = lease.batch, list[Redacted]()
        failed_at = choice.failed_at if isinstance(choice, Part) else _NEVER_FAILED
        if lease.unreadable or (
            batch.count > 1 and len(batch.data) > self._size.bytes and choice is not Source.PROBE
        ):
            await self._take_apart(lease, blame, failed_at)
            return
        while choice is Source.PROBE and batch.count > 1:
            batch, other = random.sample(await asyncio.to_thread(halve, batch), 2)
            rest.append(other)
        try:
            rejected = await self._send_cut_to_fit(batch)
        except SendFailure as failure:
            await self._on_failure(lease, choice, failure)
            return

        def count(_: int) -> None:
            self._store.accounts.count(EXPORTED, batch.payload, self.name, batch.count - rejected)
            self._undelivered(batch.payload, "rejected_by_backend", rejected)
            if batch.payload not in self._taken:
                self._outbox.note_taken(self._backend, self._taken | {batch.payload})

        await self._settle(lease, rest, count)
        self._on_success(lease, choice, blame)

    async def _take_apart(self, lease: Lease, blame: Blame, failed_at: float) -> None:
        batch = lease.batch
        parts = await asyncio.to_thread(halve, batch) if batch.count > 1 else [batch] * batch.count
        rows = await self._settle(lease, parts)
        blame.forget(lease.ids[0])
        blame.set_apart(rows, failed_at)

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
                self._registry.add(TRUNCATED, (self.name,), sent is not batch)
                return min(max(rejected, 0), batch.count)

    async def _send(self, batch: Redacted) -> int:
        size, began = len(batch.data), time.monotonic()
        try:
            rejected = await self._exporter.send(batch)
        except SendFailure as failure:
            self._registry.add(EXPORT_FAILURES, (self.name, failure.kind))
            failure.seconds = time.monotonic() - began
            if isinstance(failure, TimedOut) and batch.count > 1:
                self._size.timed_out(size, failure.seconds, time.monotonic())
            elif isinstance(failure, TooLarge):
                self._size.too_large(size, time.monotonic())
            raise
        except Exception as error:
            logger.error("%s: the exporter failed", self.name, exc_info=error)
            self._registry.add(EXPORT_FAILURES, (self.name, TryAgain.kind))
            raise TryAgain("an internal error") from None
        self._size.passed(size, time.monotonic() - began, time.monotonic())
        return rejected

    def _on_success(self, lease: Lease, choice: Part | Source, blame: Blame) -> None:
        payload = lease.batch.payload
        self._taken |= {payload}
        blame.passed(choice, lease.ids[0], time.monotonic())
        for other in self._missing.passed(payload):
            self._blames[other].hurry()
        if not blame.rows() and payload in self._faults:
            del self._faults[payload]
            logger.info("%s: delivering %s again", self.name, payload)

    async def _on_failure(self, lease: Lease, choice: Part | Source, failure: SendFailure) -> None:
        batch, now = lease.batch, time.monotonic()
        blame = self._blames[batch.payload]
        self._report(batch.payload, failure, now)
        if isinstance(choice, Part) and choice.is_suspect:
            if blame.is_at_fault(choice, failure, now):
                await self._settle(lease, [], lambda _: self._make_dead_letter(batch, failure))
        elif (failed_at := blame.failed(choice, lease.ids[0], failure, now)) is not None:
            if batch.count > 1:
                if isinstance(failure, Throttled):  # smaller requests pass, so this is more than its burst
                    self._size.too_large(len(batch.data), now)
                await self._take_apart(lease, blame, failed_at)
            else:
                blame.suspect(lease.ids[0], failed_at, now)

    def _report(self, payload: str, failure: SendFailure, now: float) -> None:
        if self._missing.failed(payload, failure, now):
            logger.info(
                "%s: the backend takes traces but no %s (%s), so they are skipped",
                self.name,
                payload,
                failure,
            )
        elif str(failure) != str(self._faults.get(payload)) and not self._missing.was_missing(payload):
            until = "until the credential is fixed" if isinstance(failure, Unauthorized) else "and retried"
            hint = "; check its endpoint and signals" if isinstance(failure, Unsupported) else ""
            logger.warning("%s: %s for %s; the data is held %s%s", self.name, failure, payload, until, hint)
        self._faults[payload] = failure
        if not self._missing.was_missing(payload):
            self.last_fault = payload, str(failure), failure.kind, now

    def _make_dead_letter(self, batch: Redacted, failure: SendFailure) -> None:
        self._undelivered(batch.payload, "dead_letter", batch.count)
        self._store.dead_letters.add(self.name, batch, str(failure), time.time())
        self._store.trim_dead_letters()

    def _undelivered(self, payload: str, reason: str, count: int) -> None:
        self._store.accounts.record_undelivered(self.name, payload, reason, count)

    async def _settle(
        self, lease: Lease, rest: Sequence[Redacted], account: Callable[[int], object] = lambda count: None
    ) -> list[int]:
        """Puts `rest` in place of the leased rows, and returns its rows. `account` is given how many items left."""

        def change() -> list[int]:
            self._outbox.remove(lease.ids)
            self._undelivered(lease.batch.payload, "store_damaged", lease.unreadable)
            account(lease.batch.count - sum(each.count for each in rest))
            return self._outbox.add(rest, lease.at)

        return await self._committer.write_with_retry(change)
