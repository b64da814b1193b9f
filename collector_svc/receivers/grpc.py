"""OTLP over gRPC, with the standard health service."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from collector_svc.otlp.compression import encoding_of
from collector_svc.otlp.errors import BadRequest, TooLarge
from collector_svc.otlp.signals import Signal
from collector_svc.receivers.admission import (
    READ_TIMEOUT_SECONDS,
    RETRY_AFTER_SECONDS,
    Admission,
    Busy,
    Upload,
    interrupt,
    is_authorized,
)
from collector_svc.receivers.connections import ConnectionLimit
from collector_svc.receivers.listening import bind
from collector_svc.receivers.relay import Relay
from collector_svc.receivers.request_memory import Claim
from collector_svc.receivers.settings import Protocol, ServerTls
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address

Code = grpc.StatusCode

_OTHER_SERVICES = ("opentelemetry.proto.collector.profiles.v1development.ProfilesService",)


class GrpcReceiver:
    def __init__(self, settings: Protocol, admission: Admission) -> None:
        self._admission = admission
        self._relay = Relay(
            admission.memory, admission.most_connections, lambda: admission.note_wrong_protocol("grpc")
        )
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
        self._certificates: Any = _certificates(settings.tls) if settings.tls else None

    async def stop(self) -> None:
        self._is_stopping = True
        self._relay.stop_listening()
        await self._health.enter_graceful_shutdown()
        await self._server.stop(2)
        await self._relay.close()

    def _method_for(self, signal: Signal) -> Callable[[Any, Any], Awaitable[bytes]]:
        """gRPC inspects its handler at every call, which is slow for a `partial`."""

        async def export(_: Any, context: Any) -> bytes:
            return await self._export(signal, context)

        return export

    async def _export(self, signal: Signal, context: Any) -> bytes:
        if self._settings.auth:
            header = next(
                (value for key, value in context.invocation_metadata() if key == "authorization"), ""
            )
            if not is_authorized(self._settings.auth, header):
                return self._refuse(
                    context, Code.UNAUTHENTICATED, "unauthenticated", "a valid bearer token is required"
                )
        claim = Claim(self._admission.memory)
        try:
            response = await self._admission.admit(await self._read(signal, context), claim, "grpc")
        except Busy as busy:
            return self._refuse(context, Code.UNAVAILABLE, busy.reason, str(busy))
        except TimeoutError:
            return self._refuse(
                context, Code.UNAVAILABLE, "incomplete", "the message did not arrive whole; try again"
            )
        except TooLarge as error:
            return self._refuse(context, Code.RESOURCE_EXHAUSTED, "too_large", str(error))
        except BadRequest as error:
            return self._refuse(context, Code.INVALID_ARGUMENT, "malformed", str(error))
        finally:
            claim.release()
        encoded: bytes = response.SerializeToString()
        return encoded

    async def _read(self, signal: Signal, context: Any) -> Upload:
        connection = self._relay.connection_of(context.peer())
        if connection is None:  # it has closed
            raise TimeoutError
        deadline, body = asyncio.timeout(READ_TIMEOUT_SECONDS), None
        try:
            async with deadline:
                connection.begin_read(deadline)
                self._reading.take(deadline, lambda: interrupt(deadline))
                body = await context.read()
        except TimeoutError:
            if connection.overflowed:
                raise Busy("too_many_requests") from None
            raise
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
        return self._refuse(
            context, Code.UNIMPLEMENTED, "unsupported", "this service takes traces, logs and metrics only"
        )

    def _refuse(self, context: Any, code: grpc.StatusCode, reason: str, message: str) -> bytes:
        self._admission.count_refusal("grpc", reason)
        trailers: tuple[tuple[str, bytes], ...] = ()
        if code is Code.UNAVAILABLE:
            retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS})
            status = status_pb2.Status(code=code.value[0], message=message)
            status.details.add().Pack(retry)
            # The Python SDK looks for the second of these, and every other for the first.
            trailers = (
                ("grpc-status-details-bin", status.SerializeToString()),
                ("google.rpc.retryinfo-bin", retry.SerializeToString()),
            )
        # Not `abort`: its exception forms a cycle that keeps the request in memory until a collection.
        context.set_code(code)
        context.set_details(message)
        context.set_trailing_metadata(trailers)
        return b""


def _certificates(tls: ServerTls) -> Any:
    pair = (tls.key_file.read_bytes(), tls.cert_file.read_bytes())
    return grpc.ssl_server_certificate_configuration(
        [pair], tls.client_ca_file.read_bytes() if tls.client_ca_file else None
    )
