"""What both transports do with a request: check who sent it, make room, decode it, and store it."""

import asyncio
import base64
import binascii
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from google.rpc import code_pb2, status_pb2

from collector_svc.allocator import return_free_memory
from collector_svc.metrics.meter import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import REJECTIONS, SECRETS_DIFFER, Received, split_request
from collector_svc.otlp.json_reader import json_to_protobuf
from collector_svc.otlp.limits import BadRequest, Sizes, TooLarge, expand
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import tenant_of
from collector_svc.pipeline.recording.events import EventReader
from collector_svc.receivers.connections import (
    ORDINARY_BYTES,
    Claim,
    MemoryFull,
    RequestMemory,
    affordable_connections,
)
from collector_svc.receivers.scores import scores_as_logs
from collector_svc.receivers.settings import Auth, Protocol
from collector_svc.record.batches import Redacted
from collector_svc.store.accounts import REFUSED
from collector_svc.store.committer import Committer, StoreUnavailable, WriteFailed
from collector_svc.store.store import Store

logger = logging.getLogger(__name__)

REQUESTS_REFUSED = FAMILIES["collector_requests_refused_total"]
TENANT_REFUSED = FAMILIES["collector_tenant_requests_refused_total"]
OVERSIZED = FAMILIES["collector_oversized_total"]

RETRY_AFTER_SECONDS = 1
READ_TIMEOUT_SECONDS = 60
# Anything larger, or compressed, is decoded on a thread so that other requests are still answered.
INLINE_BYTES = 1024 * 1024
# Under pressure, a larger request is refused without being decoded just to count its spans.
COUNTED_BYTES = 256 * 1024
# For framing, and for what gRPC must read to find that a message is too large.
_SLACK_BYTES = 2 * 1024 * 1024

_WARNING_SECONDS = 60
MAX_REQUESTS_OF_A_TENANT = 64  # at once

_GRPC_CODES = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    404: code_pb2.UNIMPLEMENTED,
    405: code_pb2.UNIMPLEMENTED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    503: code_pb2.UNAVAILABLE,
}
_FIXABLE = (SECRETS_DIFFER, "newer_summary", "summary_unwanted")
_BUSY = {
    **{reason: REJECTIONS[reason] for reason in _FIXABLE},
    "outbox_full": "a backend is not taking data and its outbox is full",
    "intake_full": "the store is full of runs that wait to be processed",
    "tenant_backlog_full": "this tenant's backend is not taking its data, and its backlog is full",
    "tenant_over_share": "this tenant has more than its share of the service in use",
    "memory_full": "too many runs are open",
    "disk_full": "the store cannot be written",
    "too_many_requests": "too many requests are in flight",
    "internal_error": "the request could not be stored because of a fault in the service",
    "shutting_down": "the service is shutting down",
}

_FOR_WRONG_PROTOCOL = {
    "http": "A sender spoke something other than HTTP/1 to the HTTP port. If its SDK sends gRPC, as Python's does by "
    "default, set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf or use the gRPC port. Check also that both sides or "
    "neither use TLS",
    "grpc": "A sender spoke HTTP/1 to the gRPC port. Set OTEL_EXPORTER_OTLP_PROTOCOL=grpc, or use the HTTP port",
}


class Refusal(Exception):
    """Its arguments are an HTTP status, the reason under which it is counted, and a message for the sender."""


def busy(reason: str) -> Refusal:
    return Refusal(503, reason, f"{_BUSY[reason]}; try again")


class Reply(NamedTuple):
    status: int  # HTTP's
    message: Any  # the OTLP response with 200, and otherwise a google.rpc.Status
    reason: str = ""


def _no_tenant(resource: bytes) -> str:
    return ""


@dataclass
class Upload:
    """A request that has arrived whole. Nothing else holds its body, so that decoding can let go of it."""

    signal: Signal
    body: bytes | bytearray
    largest: int  # bytes, once expanded
    encoding: str = ""
    is_json: bool = False
    is_scores: bool = False
    owner: str = ""  # these two as `split_request` takes them
    tenant_in: Callable[[bytes], str] = _no_tenant

    @property
    def is_quick(self) -> bool:
        return not self.encoding and len(self.body) * (16 if self.is_json else 1) <= INLINE_BYTES

    def expand_within(self, most: int) -> bool:
        """False, and nothing changes, if the content is longer."""
        content = expand(self.encoding, self.body, most + 1) if self.encoding and self.body else self.body
        if len(content) <= most:
            self.body, self.encoding = content, ""
        return len(content) <= most

    def decode(self, sizes: Sizes) -> Received:
        if not self.expand_within(self.largest):
            raise too_large(self.largest)
        body, self.body, trimmed = self.body, b"", Counter[str]()
        if self.is_scores:
            body = scores_as_logs(bytes(body))
        elif self.is_json and body:
            body = json_to_protobuf(self.signal, body, sizes, trimmed)
        received = split_request(self.signal, body, sizes, self.owner, self.tenant_in)
        if trimmed:
            received.trimmed += trimmed
        return received

    def decode_if_ordinary(self, sizes: Sizes) -> Received | None:
        return self.decode(sizes) if self.expand_within(min(ORDINARY_BYTES, self.largest)) else None


def too_large(largest: int) -> TooLarge:
    return TooLarge(f"the request is over {largest:,} bytes; send smaller batches")


class Admission:
    def __init__(self, store: Store, committer: Committer, registry: Registry, events: EventReader) -> None:
        self.events = events
        self._next_warnings: dict[str, float] = {}
        self._store = store
        self._committer = committer
        self._registry = registry
        limits = store.limits
        self._sizes = Sizes.within(limits.memory)
        self.memory = RequestMemory(limits.requests_in_memory, limits.largest_request + _SLACK_BYTES)
        self.most_connections = affordable_connections(limits.connections)
        # A large request can take seconds, which an ordinary one must not wait for.
        self._decoding_ordinary, self._decoding_large = asyncio.Lock(), asyncio.Lock()
        self.closing = False
        self._claims: dict[str, set[Claim]] = {}  # of each tenant's requests that are in flight

    def refusal(self) -> str | None:
        """Why an ordinary request of traces would be refused just now."""
        return self._cannot_store(Signal.TRACES) or ("too_many_requests" if self.memory.is_crowded else None)

    def _cannot_store(self, signal: Signal, tenant: str = "") -> str | None:
        if self.closing:
            return "shutting_down"
        return "disk_full" if self._committer.full else self._store.room.refusal(signal, tenant)

    def within_limits(self, request_size: int) -> int:
        return min(request_size, self._store.limits.largest_request)

    def tenant_reader(self, trusts_senders: bool) -> Callable[[bytes], str]:
        """For a resource that came with no tenant's token."""
        return tenant_of if trusts_senders else self.events.mark.signed_tenant

    def count_refusal(self, transport: str, reason: str) -> None:
        self._registry.add(REQUESTS_REFUSED, (transport, reason))

    def note_wrong_protocol(self, transport: str) -> None:
        self.count_refusal(transport, "wrong_protocol")
        self.warn_now_and_then(_FOR_WRONG_PROTOCOL[transport])

    def warn_now_and_then(self, message: str, *arguments: str) -> None:
        """For what a sender repeats with every retry."""
        if time.monotonic() >= self._next_warnings.get(message, 0):
            self._next_warnings[message] = time.monotonic() + _WARNING_SECONDS
            logger.warning(message, *arguments)

    async def answer(
        self,
        transport: str,
        settings: Protocol,
        authorization: str,
        read: Callable[[Claim], Awaitable[Upload]],
    ) -> Reply:
        """Says 200 once the request is on disk. `read` gives it whole, or raises Refusal."""
        claim, tenant = Claim(self.memory), ""
        try:
            if settings.auth and (tenant := _holder_of(settings.auth, authorization)):
                self._count_in_flight(tenant, claim)
            upload = await read(claim)
            upload.owner, upload.tenant_in = tenant, self.tenant_reader(settings.trust_tenant)
            return Reply(200, await self._admit(upload, claim, transport))
        except Refusal as refusal:
            if tenant and refusal.args[1] in _BUSY:
                self._registry.add(TENANT_REFUSED, (tenant, refusal.args[1]))
            return self.refuse(transport, *refusal.args)
        except MemoryFull:
            return self.refuse(transport, *busy("too_many_requests").args)
        except TooLarge as error:
            return self.refuse(transport, 413, "too_large", str(error))
        except BadRequest as error:
            return self.refuse(transport, 400, "malformed", str(error))
        finally:
            claim.release()
            if tenant:
                self._claims[tenant].discard(claim)

    def _count_in_flight(self, tenant: str, claim: Claim) -> None:
        others = self._claims.setdefault(tenant, set())
        is_large = 4 * sum(each.size for each in others) >= self._store.limits.requests_in_memory
        if is_large or len(others) >= MAX_REQUESTS_OF_A_TENANT:
            raise busy("tenant_over_share")
        others.add(claim)

    async def take_all(self, uploads: list[Upload], transport: str, place_of: Callable[[int], str]) -> bool:
        """For messages, which nobody can send again: a bad one is counted and passed over. False if they must wait."""
        if any(map(self._cannot_store, {each.signal for each in uploads})):
            return False

        def decoded() -> list[Received | str]:
            return list(map(self._decoded_or_reason, uploads))

        is_quick = sum(len(each.body) * (16 if each.is_json else 1) for each in uploads) <= INLINE_BYTES
        found = decoded() if is_quick else await asyncio.to_thread(decoded)
        taken = [(each, await self._take_summaries(each)) for each in found if isinstance(each, Received)]
        if await self._write(taken, transport):
            return False
        for position, each in enumerate(found):
            if isinstance(each, Received):
                self._count_faults(each, transport)
            else:
                self.count_refusal(transport, each)
                self.warn_now_and_then(
                    "The message at %s was passed over as %s; check its encoding", place_of(position), each
                )
        return True

    def _decoded_or_reason(self, upload: Upload) -> Received | str:
        try:
            return upload.decode(self._sizes)
        except (TooLarge, BadRequest) as error:
            return "too_large" if isinstance(error, TooLarge) else "malformed"

    def refuse(self, transport: str, status: int, reason: str, message: str) -> Reply:
        self.count_refusal(transport, reason)
        return Reply(status, status_pb2.Status(code=_GRPC_CODES[status], message=message), reason)

    async def _admit(self, upload: Upload, claim: Claim, transport: str) -> Any:
        if len(upload.body) > COUNTED_BYTES and (reason := self._cannot_store(upload.signal, upload.owner)):
            raise busy(reason)
        claim.resize(len(upload.body))
        if received := await self._decode_if_ordinary(upload):
            claim.resize(min(received.size, self._store.limits.largest_request))
            return await self._store_request(received, transport)
        # One at a time until it is stored, which bounds their copies however far each expands.
        async with self._decoding_large:
            try:
                await asyncio.to_thread(return_free_memory)
                return await self._store_request(
                    await asyncio.to_thread(upload.decode, self._sizes), transport
                )
            finally:
                return_free_memory()

    async def _decode_if_ordinary(self, upload: Upload) -> Received | None:
        if upload.is_quick:
            return upload.decode(self._sizes)
        if len(upload.body) > ORDINARY_BYTES:
            return None
        async with self._decoding_ordinary:
            return await asyncio.to_thread(upload.decode_if_ordinary, self._sizes)

    async def _store_request(self, received: Received, transport: str) -> Any:
        items, summaries = received.accepted, await self._take_summaries(received)
        if reason := (
            self._cannot_store(received.signal, received.tenant)
            or (not summaries and _awaited_fix(received))
            or await self._write([(received, summaries)], transport)
        ):
            self._registry.add(REFUSED[received.signal], (transport, reason), items)
            raise busy(reason)
        self._count_faults(received, transport)
        response = received.signal.response()
        if received.rejected:
            setattr(response.partial_success, received.signal.rejected_field, received.rejected.total())
            response.partial_success.error_message = received.rejection_message()
        return response

    def _count_faults(self, received: Received, transport: str) -> None:
        for what, count in received.trimmed.items():
            self._registry.add(OVERSIZED, (what,), count)
        for reason, count in received.rejected.items():
            self._registry.add(REFUSED[received.signal], (transport, reason), count)

    async def _take_summaries(self, received: Received) -> list[Redacted]:
        if received.signal is Signal.LOGS and received.size > INLINE_BYTES:
            summaries = await asyncio.to_thread(self.events.take_from, received)
        else:
            summaries = self.events.take_from(received)
        if received.foreign_key_id:
            self.warn_now_and_then(
                "Run summaries are refused, because secrets differ: the sender's has key id %s, and ours has %s. "
                "Give both the same service.secret, or list the sender's under service.previous_secrets",
                received.foreign_key_id,
                self.events.key_id,
            )
        return summaries

    async def _write(self, requests: list[tuple[Received, list[Redacted]]], transport: str) -> str | None:
        """Says why, if it could not."""

        def accept() -> None:
            now = self._store.clock.now()
            for received, summaries in requests:
                self._store.accept(received, transport, now)
                self._store.accept_summaries(summaries, transport, now)

        try:
            if any(received.fragments or summaries for received, summaries in requests):
                await self._committer.write(accept)
        except (StoreUnavailable, WriteFailed) as error:
            error.__traceback__ = None  # its future holds it, and that cycle would hold the request
            return "disk_full" if isinstance(error, StoreUnavailable) else "internal_error"
        return None


def _awaited_fix(received: Received) -> str | None:
    """A request that holds only summaries which a changed config would let in is left with its sender."""
    return None if received.accepted else next(filter(received.rejected.__contains__, _FIXABLE), None)


def _holder_of(auth: Auth, header: str) -> str:
    scheme, _, credential = header.strip().partition(" ")
    offered = credential.strip().encode(errors="replace") if scheme.lower() in ("bearer", "basic") else b""
    if scheme.lower() == "basic":  # Langfuse's SDK can send nothing else
        try:
            offered = base64.b64decode(offered).partition(b":")[2]
        except binascii.Error:
            offered = b""
    if (tenant := auth.holder_of(offered)) is None:
        raise Refusal(401, "unauthenticated", "a valid bearer token is required")
    return tenant
