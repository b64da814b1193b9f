"""What both transports do with a request: check who sent it, make room, decode it, and store it."""

import asyncio
import base64
import binascii
import hmac
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import Received
from collector_svc.otlp.signals import Signal
from collector_svc.receivers.settings import Auth
from collector_svc.store.accounts import REFUSED
from collector_svc.store.committer import Committer, StoreUnavailable, WriteFailed
from collector_svc.store.store import Store

REQUESTS_REFUSED = FAMILIES["collector_requests_refused_total"]

RETRY_AFTER_SECONDS = 1
READ_TIMEOUT_SECONDS = 60
# Anything larger, or compressed, is decoded on a thread so that other requests are still answered.
INLINE_BYTES = 1024 * 1024
# Under pressure, a larger request is refused without being decoded just to count its spans.
COUNTED_BYTES = 256 * 1024

_BUSY = {
    "outbox_full": "a backend is not taking data and its outbox is full",
    "intake_full": "the store is full of runs that wait to be processed",
    "memory_full": "too many runs are open",
    "disk_full": "the store cannot be written",
    "too_many_requests": "too many requests are in flight",
    "internal_error": "the request could not be stored because of a fault in the service",
    "shutting_down": "the service is shutting down",
}


class Busy(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(f"{_BUSY[reason]}; try again")
        self.reason = reason


class Admission:
    def __init__(self, store: Store, committer: Committer, registry: Registry) -> None:
        self._store = store
        self._committer = committer
        self._registry = registry
        self._in_flight = 0
        self._decoding = asyncio.Lock()
        self.closing = False

    def refusal(self, signal: Signal | None = None) -> str | None:
        return (
            "shutting_down"
            if self.closing
            else "disk_full"
            if self._committer.full
            else self._store.refusal(signal)
        )

    def count_refusal(self, transport: str, reason: str) -> None:
        self._registry.add(REQUESTS_REFUSED, (transport, reason))

    @contextmanager
    def memory(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that accounts for bytes this request holds, and raises Busy past the limit."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            # One request may pass the limit, or a large one could never get in.
            if self._in_flight - held >= self._store.limits.requests_in_memory:
                raise Busy("too_many_requests")
            held += size
            self._in_flight += size

        try:
            yield hold
        finally:
            self._in_flight -= held

    async def admit(
        self,
        decode: Callable[[], Received],
        size: int,
        quick: bool,
        hold: Callable[[int], None],
        transport: str,
    ) -> Any:
        """Returns the OTLP response once the request is on disk. Raises BadRequest or Busy."""
        if size > COUNTED_BYTES and (reason := self.refusal(Signal.TRACES)):
            raise Busy(reason)
        if quick:
            received = decode()
        else:
            async with self._decoding:
                hold(0)
                received = await asyncio.to_thread(decode)
                hold(received.size)
        if reason := self.refusal(received.signal) or await self._write(received, transport):
            self._registry.add(REFUSED[received.signal], (transport, reason), received.accepted)
            raise Busy(reason)
        response = received.signal.response()
        if received.rejected:
            setattr(response.partial_success, received.signal.rejected_field, received.rejected.total())
            response.partial_success.error_message = received.rejection_message()
            for reason, count in received.rejected.items():
                self._registry.add(REFUSED[received.signal], (transport, reason), count)
        return response

    async def _write(self, received: Received, transport: str) -> str | None:
        """Says why, if it could not."""
        try:
            if received.fragments:
                await self._committer.write(
                    lambda: self._store.accept(received, transport, self._store.clock.now())
                )
        except (StoreUnavailable, WriteFailed) as error:
            error.__traceback__ = None  # its future holds it, and that cycle would hold the request
            return "disk_full" if isinstance(error, StoreUnavailable) else "internal_error"
        return None


def is_authorized(auth: Auth | None, header: str) -> bool:
    if auth is None:
        return True
    scheme, _, credential = header.strip().partition(" ")
    offered = credential.strip().encode(errors="replace")
    if scheme.lower() == "basic":  # Langfuse's SDK can send nothing else
        try:
            offered = base64.b64decode(offered).partition(b":")[2]
        except binascii.Error:
            return False
    elif scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(offered, auth.bearer_token.get_secret_value().strip().encode())
