"""Empties one outbox into its exporter."""

import asyncio
import contextlib
import logging
import random
import time
from dataclasses import dataclass, field

from collector_svc.exporters.protocol import Exporter, Refused, TooLarge, TryAgain, Unauthorized, Unsupported
from collector_svc.exporters.splitting import cut, halve, split
from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.redaction.output import Redacted
from collector_svc.store.accounts import EXPORTED
from collector_svc.store.committer import Committer, WriteFailed
from collector_svc.store.outbox import Lease
from collector_svc.store.store import Store

logger = logging.getLogger(__name__)

EXPORT_FAILURES = FAMILIES["collector_export_failures_total"]
TRUNCATED = FAMILIES["collector_truncated_total"]

FIRST_DELAY, LONGEST_DELAY, LONGEST_REQUESTED_DELAY = 0.25, 15.0, 300.0
# With no success in between, this many refusals mean that the backend takes nothing: splitting stops.
MAX_REFUSALS_IN_A_ROW = 64
_SMALLEST_LIMIT = 16 * 1024
_IDLE_SECONDS = 1.0


@dataclass
class _Attempt:
    remaining: list[Redacted]
    exported: int = 0
    rejected: int = 0
    dead: list[tuple[Redacted, str]] = field(default_factory=list)
    stopped_by: TryAgain | None = None


class Delivery:
    def __init__(
        self, name: str, exporter: Exporter, store: Store, committer: Committer, registry: Registry
    ) -> None:
        self.name = name
        self._exporter = exporter
        self._batch_bytes = exporter.batch_bytes
        self._replaced: list[Exporter] = []
        self._store = store
        self._outbox = store.outboxes[name]
        self._committer = committer
        self._registry = registry
        self._work = asyncio.Event()
        self._hurry = asyncio.Event()
        self._failures = 0  # in a row
        self._unauthorized = False
        self._refusals = 0
        self._last_fault = ""

    def wake(self) -> None:
        self._work.set()

    def is_done_or_stuck(self) -> bool:
        """Whether a shutdown has nothing to gain by waiting. A backend that is down may yet come back."""
        return not self._outbox.size or self._unauthorized

    def retry_now(self) -> None:
        self._failures, self._unauthorized = min(self._failures, 1), False
        self._hurry.set()
        self._work.set()

    def replace(self, exporter: Exporter) -> None:
        """The old one may be in the middle of a request, so the loop closes it."""
        self._replaced.append(self._exporter)
        self._exporter, self._batch_bytes = exporter, exporter.batch_bytes
        self.retry_now()

    async def run(self) -> None:
        while True:
            while self._replaced:
                await self._replaced.pop().close()
            self._work.clear()
            self._hurry.clear()
            lease = self._outbox.lease(self._batch_bytes) if self._outbox.size else None
            if lease is None:
                await _wait(self._work, _IDLE_SECONDS)
            elif failure := await self._deliver(lease):
                await _wait(self._hurry, self._delay(failure))

    async def close(self) -> None:
        for exporter in (*self._replaced, self._exporter):
            await exporter.close()

    async def _deliver(self, lease: Lease) -> TryAgain | None:
        attempt = _Attempt(split(lease.batch, self._batch_bytes)[::-1] if lease.batch.count else [])
        while attempt.remaining and not attempt.stopped_by:
            await self._send_next(attempt)
        if attempt.exported or attempt.rejected or attempt.dead or lease.unreadable:
            try:
                await self._committer.write_with_retry(lambda: self._record(lease, attempt))
            except WriteFailed:
                attempt.stopped_by = TryAgain("an internal error")
        self._outbox.leased = []
        return attempt.stopped_by

    async def _send_next(self, attempt: _Attempt) -> None:
        batch, limit = attempt.remaining.pop(), self._exporter.max_bytes
        if limit and len(batch.data) > limit and batch.count == 1:
            await self._cut(attempt, batch, limit)
            return
        try:
            rejected = min(max(await self._exporter.send(batch), 0), batch.count)
        except Refused as refusal:
            await self._on_refusal(attempt, batch, refusal)
        except Exception as error:
            if not isinstance(error, TryAgain):
                logger.error("%s: the exporter failed", self.name, exc_info=error)
            attempt.remaining.append(batch)
            attempt.stopped_by = error if isinstance(error, TryAgain) else TryAgain("an internal error")
        else:
            attempt.exported += batch.count - rejected
            attempt.rejected += rejected
            if self._failures:
                logger.info("%s: delivering again", self.name)
                self._last_fault = ""
            self._failures, self._refusals, self._unauthorized = 0, 0, False

    async def _on_refusal(self, attempt: _Attempt, batch: Redacted, refusal: Refused) -> None:
        kind = {TooLarge: "too_large", Unsupported: "unsupported"}.get(type(refusal), "refused")
        self._registry.add(EXPORT_FAILURES, (self.name, kind))
        self._refusals += 1
        too_large = isinstance(refusal, TooLarge)
        if too_large:
            self._batch_bytes = max(min(self._batch_bytes, len(batch.data) // 2), _SMALLEST_LIMIT)
        if batch.count > 1 and kind != "unsupported" and self._refusals <= MAX_REFUSALS_IN_A_ROW:
            attempt.remaining += (await asyncio.to_thread(halve, batch))[::-1]
        elif too_large and batch.count == 1 and len(batch.data) > _SMALLEST_LIMIT:
            await self._cut(attempt, batch, len(batch.data) // 2)
        else:
            attempt.dead.append((batch, str(refusal)))
            hint = "; check its endpoint and signals" if kind == "unsupported" else ""
            self._warn(f"{batch.payload} refused ({refusal}) and kept as dead letters{hint}")

    async def _cut(self, attempt: _Attempt, single: Redacted, limit: int) -> None:
        if smaller := await asyncio.to_thread(cut, single, limit):
            self._registry.add(TRUNCATED, (self.name,))
            attempt.remaining.append(smaller)
        else:
            attempt.dead.append((single, "too large even with its content cut"))

    def _record(self, lease: Lease, attempt: _Attempt) -> None:
        store, payload, now = self._store, lease.batch.payload, time.time()
        self._outbox.remove(lease.ids)
        self._outbox.add(reversed(attempt.remaining), lease.at)
        store.accounts.count(EXPORTED, payload, self.name, attempt.exported)
        store.accounts.record_undelivered(self.name, payload, "rejected_by_backend", attempt.rejected)
        store.accounts.record_undelivered(self.name, payload, "store_damaged", lease.unreadable)
        store.accounts.record_undelivered(
            self.name, payload, "dead_letter", sum(batch.count for batch, _ in attempt.dead)
        )
        for batch, reason in attempt.dead:
            store.dead_letters.add(self.name, batch, reason, now)
        if attempt.dead:
            store.trim_dead_letters()

    def _delay(self, failure: TryAgain) -> float:
        self._unauthorized = unauthorized = isinstance(failure, Unauthorized)
        self._registry.add(EXPORT_FAILURES, (self.name, "unauthorized" if unauthorized else "retryable"))
        self._warn(
            f"{failure}; the data is held "
            + ("until the credential is fixed" if unauthorized else "and retried")
        )
        self._failures += 1
        if failure.after and failure.after > 0:
            return min(failure.after, LONGEST_REQUESTED_DELAY)
        return min(FIRST_DELAY * 2.0 ** min(self._failures - 1, 10), LONGEST_DELAY) * random.uniform(0.5, 1)

    def _warn(self, fault: str) -> None:
        if fault != self._last_fault:
            self._last_fault = fault
            logger.warning("%s: %s", self.name, fault)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
