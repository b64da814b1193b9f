"""OTLP over gRPC, with the standard health service."""

import asyncio
import contextlib
import itertools
import os
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.rpc import error_details_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from collector_svc.otlp.fragments import REASON_HEADER
from collector_svc.otlp.limits import TooLarge, encoding_of
from collector_svc.otlp.signals import Signal
from collector_svc.receivers.admission import (
    READ_TIMEOUT_SECONDS,
    RETRY_AFTER_SECONDS,
    Admission,
    Refusal,
    Reply,
    Upload,
    check_token,
)
from collector_svc.receivers.connections import Claim, ConnectionLimit, MemoryFull, bind, interrupt
from collector_svc.receivers.settings import Protocol, ServerTls
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_INCOMPLETE = 503, "incomplete", "the message did not arrive whole; try again"
_OTHER_SERVICES = ("opentelemetry.proto.collector.profiles.v1development.ProfilesService",)

_LAST_REPLIES_SECONDS = 0.05
_MOST_UNREAD_BYTES = 1024 * 1024


class GrpcReceiver:
    def __init__(self, settings: Protocol, admission: Admission) -> None:
        self._admission = admission
        self._relay = Relay(admission)
        self._reading = ConnectionLimit(admission.most_connections)
        self._is_stopping = False
        self._health = health.aio.HealthServicer()
        self._server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", admission.largest_request(settings)),
                # gRPC would expand every message at once, outside any limit of ours.
                ("grpc.per_message_decompression", 0),
                # Left to grow, the window lets each waiting request buffer megabytes.
                ("grpc.http2.bdp_probe", 0),
                ("grpc.http2.lookahead_bytes", 256 * 1024),
                ("grpc.http2.max_frame_size", 1024 * 1024),
            ]
        )
        self.reload(settings)

    async def start(self) -> Address:
        # Declared as streams, the methods start before their one message has been taken into memory.
        exports = {signal.grpc_service: self._method_for(signal) for signal in Signal}
        for service, export in (exports | dict.fromkeys(_OTHER_SERVICES, self._unsupported)).items():
            methods: dict[str, Any] = {"Export": grpc.stream_unary_rpc_method_handler(export)}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        address = self._settings.endpoint
        listener = bind(address, "OTLP over gRPC")
        try:
            if self._certificates and (tls := self._settings.tls):
                credentials = grpc.dynamic_ssl_server_credentials(
                    self._certificates, lambda: self._certificates, bool(tls.client_ca_file)
                )
                self._server.add_secure_port(self._relay.target, credentials)
            else:
                self._server.add_insecure_port(self._relay.target)
        except RuntimeError:
            listener.close()
            raise UserError(f"cannot listen on {address} for OTLP over gRPC") from None
        await self._server.start()
        port = listener.getsockname()[1]
        await self._relay.start(listener)
        for service in exports:
            await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        return Address(address.host, port)

    def reload(self, settings: Protocol) -> None:
        self._settings = settings
        self._certificates: Any = _read_certificates(settings.tls) if settings.tls else None

    async def stop(self) -> None:
        self._is_stopping = True
        self._relay.stop_listening()
        await self._health.enter_graceful_shutdown()
        await self._server.stop(2)
        await self._relay.close()

    def _method_for(self, signal: Signal) -> Callable[[Any, Any], Awaitable[bytes]]:
        """gRPC inspects its handler at every call, which is slow for a `partial`."""

        async def export(_: Any, context: Any) -> bytes:
            return _send(context, await self._admission.answer("grpc", lambda _: self._read(signal, context)))

        return export

    async def _read(self, signal: Signal, context: Any) -> Upload:
        if self._settings.auth:
            headers = (value for key, value in context.invocation_metadata() if key == "authorization")
            check_token(self._settings.auth, next(headers, ""))
        connection = self._relay.connection_of(context.peer())
        if connection is None:  # it has closed
            raise Refusal(*_INCOMPLETE)
        deadline, body = asyncio.timeout(READ_TIMEOUT_SECONDS), None
        try:
            async with deadline:
                connection.begin_read(deadline)
                self._reading.take(deadline, lambda: interrupt(deadline))
                body = await context.read()
        except TimeoutError:
            raise MemoryFull if connection.overflowed else Refusal(*_INCOMPLETE) from None
        except asyncio.CancelledError:
            if not self._is_stopping:
                self._admission.count_refusal("grpc", "unreadable")
                self._warn_of_unreadable()
            raise
        finally:
            self._reading.leave(deadline)
            connection.end_read(deadline, len(body) if isinstance(body, bytes) else 0)
        largest = self._admission.largest_request(self._settings)
        if not isinstance(body, bytes):  # gRPC has refused it already, or the client has gone
            self._warn_of_unreadable()
            raise TooLarge(f"the request is over {largest:,} bytes, or was cut short")
        return Upload(signal, body, largest, encoding_of(body))

    def _warn_of_unreadable(self) -> None:
        """gRPC answers such a call itself, and does not tell us why."""
        self._admission.warn_now_and_then(
            "A gRPC call ended before its message could be read: it was cancelled, too large, or compressed "
            "with zstd or snappy. If a sender reports \"Error parsing 'grpc-encoding' metadata\", set its "
            "compression to gzip or none, or send zstd over HTTP"
        )

    async def _unsupported(self, _: Any, context: Any) -> bytes:
        message = "this service takes traces, logs and metrics only"
        return _send(context, self._admission.refuse("grpc", 404, "unsupported", message))


def _send(context: Any, reply: Reply) -> bytes:
    status, message, reason = reply
    if status == 200:
        return bytes(message.SerializeToString())
    # Not `abort`: its exception forms a cycle that keeps the request in memory until a collection.
    context.set_code(_CODES[message.code])
    context.set_details(message.message)
    if status == 503:
        retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS})
        message.details.add().Pack(retry)
        # The Python SDK looks for the second of these, and every other for the first.
        trailers = {"grpc-status-details-bin": message, "google.rpc.retryinfo-bin": retry}
        encoded = [(key, each.SerializeToString()) for key, each in trailers.items()]
        context.set_trailing_metadata([*encoded, (REASON_HEADER, reason)])
    return b""


def _read_certificates(tls: ServerTls) -> Any:
    pair = (tls.key_file.read_bytes(), tls.cert_file.read_bytes())
    authority = tls.client_ca_file.read_bytes() if tls.client_ca_file else None
    return grpc.ssl_server_certificate_configuration([pair], authority)


class _End(asyncio.Protocol):
    """Writes what it reads to the other end, no faster than that takes it."""

    transport: Any = None
    other: "_End"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.write(data)

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if self.other.transport:
            self.other.transport.close()


class Connection(_End):
    """A sender's end."""

    def __init__(self, relay: "Relay", name: str) -> None:
        self.other = _End()
        self.other.other = self
        self._relay = relay
        self._name = name
        self._reads: list[asyncio.Timeout] = []  # oldest first
        self._claim = Claim(relay.admission.memory, self._interrupt_reads)
        self._early: list[bytes] = []  # what came before the other end was open
        self._is_joined = self._has_spoken = False
        self.overflowed = False  # whether its last interruption was for lack of room

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._relay.connections[self._name] = self
        self._relay.connection_limit.take(self, self.transport.abort)
        self._joining = asyncio.create_task(self._join())

    async def _join(self) -> None:
        try:
            inner = self._relay.connect(self._name)
            await asyncio.get_running_loop().create_unix_connection(lambda: self.other, sock=inner)
        except OSError:
            self.transport.abort()
            return
        self._is_joined = True
        if self.transport.is_closing():
            self.other.transport.close()
        elif self._early:
            self.transport.resume_reading()
            self.data_received(b"".join(self._early))
            self._early.clear()

    def data_received(self, data: bytes) -> None:
        if not self._is_joined:
            self._early.append(data)
            self.transport.pause_reading()
            return
        if not self._has_spoken and data.startswith(b"POST /"):
            self._relay.admission.note_wrong_protocol("grpc")
        self._has_spoken = True
        self._relay.connection_limit.note_activity(self)
        if not self._reads and self._claim.size > _MOST_UNREAD_BYTES:
            self._claim.release()  # of calls that were refused unread, which gRPC has thrown away
        held = self._claim.size
        try:
            self._claim.add(len(data))
        except MemoryFull:
            self._shed(held)
        super().data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._claim.release()
        self._relay.connection_limit.leave(self)
        del self._relay.connections[self._name]

    def begin_read(self, deadline: asyncio.Timeout) -> None:
        if not self._reads:
            self._claim.start()
        self._reads.append(deadline)

    def end_read(self, deadline: asyncio.Timeout, size: int) -> None:
        if deadline in self._reads:
            self._reads.remove(deadline)
        self._hold(self._claim.size - size if self._reads else 0)

    def _shed(self, held: int) -> None:
        """Of several messages the oldest goes on, or a sender of many at once would never finish one."""
        count = len(self._reads)
        self._interrupt_reads(spared=1 if count > 1 else 0)
        self.overflowed = True
        if self._reads:
            self._hold(held // count)  # streams take turns, so each has about as much

    def _hold(self, size: int) -> None:
        try:
            self._claim.resize(size)
        except MemoryFull:
            self._interrupt_reads()

    def _interrupt_reads(self, spared: int = 0) -> None:
        self.overflowed = False
        for deadline in self._reads[spared:]:
            interrupt(deadline)
        del self._reads[spared:]


class Relay:
    """Passes gRPC's connections through the event loop, to count their bytes.

    gRPC gathers each message whole on threads of its own, and tells nothing of it until then. Without the
    relay, neither the memory that uploads hold nor which of them has stalled could be known.
    """

    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self.connection_limit = ConnectionLimit(admission.most_connections)
        self.connections: dict[str, Connection] = {}
        # Linux names sockets without a file, which suits a read-only container.
        self._directory = "" if sys.platform == "linux" else tempfile.mkdtemp()
        self._path = f"{self._directory}/grpc" if self._directory else f"\0collector-{secrets.token_hex(16)}"
        # Where gRPC itself is to listen.
        self.target = f"unix:{self._path}" if self._directory else f"unix-abstract:{self._path[1:]}"
        self._server: asyncio.Server | None = None

    async def start(self, listener: socket.socket) -> None:
        names = map(str, itertools.count())
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self, next(names)), sock=listener, backlog=1024
        )

    def connect(self, name: str) -> socket.socket:
        """The socket is named, so that a call's peer tells which connection it came on."""
        with contextlib.ExitStack() as undo:
            inner = undo.enter_context(socket.socket(socket.AF_UNIX))
            inner.setblocking(False)
            inner.bind(f"{self._path}-{name}")
            if self._directory:
                os.unlink(f"{self._path}-{name}")
            inner.connect(self._path)
            undo.pop_all()
        return inner

    def connection_of(self, peer: str) -> Connection | None:
        return self.connections.get(peer.rpartition("-")[2])

    def stop_listening(self) -> None:
        if self._server:
            self._server.close()

    async def close(self) -> None:
        await asyncio.sleep(_LAST_REPLIES_SECONDS if self.connections else 0)
        self.connection_limit.close_all()
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)
