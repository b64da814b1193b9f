"""OTLP over gRPC, with the standard health service."""

import asyncio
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
)
from collector_svc.receivers.connections import (
    ConnectionLimit,
    MemoryFull,
    RenewedTls,
    bind,
    interrupt,
)
from collector_svc.receivers.relay import Relay
from collector_svc.receivers.settings import Protocol
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_INCOMPLETE = 503, "incomplete", "the message did not arrive whole; try again"
_OTHER_SERVICES = ("opentelemetry.proto.collector.profiles.v1development.ProfilesService",)


class GrpcReceiver:
    def __init__(self, settings: Protocol, admission: Admission) -> None:
        self._admission = admission
        self._relay = Relay(admission)
        self._reading = ConnectionLimit(admission.most_connections)
        self._is_stopping = False
        self._health = health.aio.HealthServicer()
        self._server = grpc.aio.server(
            options=[
                ("grpc.max_receive_message_length", admission.within_limits(settings.max_request_size)),
                # gRPC would expand every message at once, outside any limit of ours.
                ("grpc.per_message_decompression", 0),
                # Left to grow, the window lets each waiting request buffer megabytes.
                ("grpc.http2.bdp_probe", 0),
                ("grpc.http2.lookahead_bytes", 256 * 1024),
                ("grpc.http2.max_frame_size", 1024 * 1024),
                # By default an idle sender that pings more often than every two hours is cut off.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_ping_strikes", 0),
            ]
        )
        self._tls = RenewedTls("h2")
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
            self._server.add_insecure_port(self._relay.target)
        except RuntimeError:
            listener.close()
            raise UserError(f"cannot listen on {address} for OTLP over gRPC") from None
        await self._server.start()
        port = listener.getsockname()[1]
        await self._relay.start(listener, self._tls.listening())
        for service in exports:
            await self._health.set(service, health_pb2.HealthCheckResponse.SERVING)
        return Address(address.host, port)

    def reload(self, settings: Protocol) -> None:
        self._settings = settings
        self._tls.use(settings.tls)

    async def stop(self) -> None:
        self._is_stopping = True
        self._relay.stop_listening()
        await self._health.enter_graceful_shutdown()
        await self._server.stop(2)
        await self._relay.close()

    def _method_for(self, signal: Signal) -> Callable[[Any, Any], Awaitable[bytes]]:
        """gRPC inspects its handler at every call, which is slow for a `partial`."""

        async def export(_: Any, context: Any) -> bytes:
            headers = context.invocation_metadata() if self._settings.auth else ()
            token = next((value for key, value in headers if key == "authorization"), "") if headers else ""
            reply = await self._admission.answer(
                "grpc", self._settings, token, lambda _: self._read(signal, context)
            )
            return _send(context, reply)

        return export

    async def _read(self, signal: Signal, context: Any) -> Upload:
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
        largest = self._admission.within_limits(self._settings.max_request_size)
        if not isinstance(body, bytes):  # gRPC has refused it already, or the client has gone
            self._warn_of_unreadable()
            raise TooLarge(f"the request is over {largest:,} bytes, or was cut short")
        return Upload(signal, body, largest, encoding_of(body))

    def _warn_of_unreadable(self) -> None:
        """gRPC answers such a call itself, and does not tell us why."""
        self._admission.warn_now_and_then(
            "A gRPC call ended before its message could be read: it was cancelled, too large, or compressed "
            "with zstd or snappy. For those, set the sender's compression to gzip or none, or send zstd over HTTP"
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
