"""OTLP over HTTP."""

import asyncio
import ssl
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.rpc import code_pb2, status_pb2

from collector_svc.otlp.compression import ENCODINGS
from collector_svc.otlp.errors import BadRequest, TooLarge
from collector_svc.otlp.json_writer import to_json
from collector_svc.otlp.signals import Signal
from collector_svc.receivers.admission import (
    READ_TIMEOUT_SECONDS,
    RETRY_AFTER_SECONDS,
    Admission,
    Busy,
    Upload,
    interrupt,
    is_authorized,
    too_large,
)
from collector_svc.receivers.connections import ConnectionLimit
from collector_svc.receivers.listening import listen
from collector_svc.receivers.request_memory import Claim, MemoryFull
from collector_svc.receivers.settings import Protocol
from collector_svc.settings.network import Address

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_ROUTES = {f"/v1/{signal}": signal for signal in Signal} | {"/api/public/otel/v1/traces": Signal.TRACES}
_ONLY_ROUTES = f"this service takes {', '.join(f'/v1/{signal}' for signal in Signal)} only"
_CODES = {
    400: code_pb2.INVALID_ARGUMENT,
    401: code_pb2.UNAUTHENTICATED,
    404: code_pb2.UNIMPLEMENTED,
    405: code_pb2.UNIMPLEMENTED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.INVALID_ARGUMENT,
    503: code_pb2.UNAVAILABLE,
}
_EXTRA_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": str(RETRY_AFTER_SECONDS)},
}


class _Connection(web.RequestHandler):
    def __init__(self, server: web.Server, admission: Admission) -> None:
        options: dict[str, Any] = {"auto_decompress": False, "access_log": None}
        super().__init__(server, loop=asyncio.get_running_loop(), **options)
        self._admission = admission

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if not isinstance(exc, HttpProcessingError):
            return super().handle_error(request, status, exc, message)
        # The library's own reply and log line quote the request.
        self._admission.note_wrong_protocol("http")
        response = web.Response(
            status=400, text="this port takes OTLP over HTTP/1, and the request is not that"
        )
        response.force_close()
        return response


class _LimitedServer(web.Server):
    def __init__(self, handle: Any, connection_limit: ConnectionLimit, admission: Admission) -> None:
        super().__init__(handle)
        self._connection_limit = connection_limit
        self._admission = admission

    def __call__(self) -> web.RequestHandler:
        return _Connection(self, self._admission)

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._connection_limit.take(handler, transport.abort)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._connection_limit.leave(handler)


class HttpReceiver:
    def __init__(self, settings: Protocol, admission: Admission) -> None:
        self._settings = settings
        self._admission = admission
        self._tls = settings.tls.context() if settings.tls else None
        self._connection_limit = ConnectionLimit(admission.most_connections)
        self._runner = web.ServerRunner(
            _LimitedServer(self._handle, self._connection_limit, admission), shutdown_timeout=2
        )

    async def start(self) -> Address:
        if self._tls:
            # Each handshake takes the current context, so that a reload renews the certificate.
            self._tls.sni_callback = self._use_current_tls
        return await listen(self._runner, self._settings.endpoint, "OTLP over HTTP", self._tls)

    def reload(self, settings: Protocol) -> None:
        self._settings = settings
        self._tls = settings.tls.context() if settings.tls else None

    async def stop(self) -> None:
        await self._runner.cleanup()

    def _use_current_tls(self, connection: Any, name: str | None, context: Any) -> None:
        assert isinstance(self._tls, ssl.SSLContext)
        connection.context = self._tls

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if not is_authorized(self._settings.auth, request.headers.get("Authorization", "")):
            return self._refuse(request, 401, "unauthenticated", "a valid bearer token is required")
        signal = _ROUTES.get(request.path.rstrip("/"))
        if signal is None:
            return self._refuse(request, 404, "unsupported", _ONLY_ROUTES)
        if request.method != "POST":
            return self._refuse(request, 405, "malformed", "OTLP requests use POST")
        if request.content_type not in (JSON, PROTOBUF):
            return self._refuse(request, 415, "malformed", f"the content type must be {PROTOBUF} or {JSON}")
        encoding = request.headers.get("Content-Encoding", "").strip().lower().replace("identity", "")
        if encoding and encoding not in ENCODINGS:
            return self._refuse(
                request, 415, "malformed", "the content encoding must be gzip, deflate or zstd"
            )
        claim, largest = Claim(self._admission.memory), self._admission.largest_request(self._settings)
        is_json = request.content_type == JSON
        try:
            upload = Upload(signal, await self._read(request, claim, largest), largest, encoding, is_json)
            response = await self._admission.admit(upload, claim, "http")
        except Busy as busy:
            return self._refuse(request, 503, busy.reason, str(busy))
        except TooLarge as error:
            return self._refuse(request, 413, "too_large", str(error))
        except BadRequest as error:
            return self._refuse(request, 400, "malformed", str(error))
        except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
            return self._refuse(request, 503, "incomplete", "the body did not arrive whole; try again")
        finally:
            claim.release()
        return _reply(request, 200, response)

    async def _read(self, request: web.BaseRequest, claim: Claim, largest: int) -> bytearray:
        if (request.content_length or 0) > largest:
            raise too_large(largest)
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        body = bytearray()
        try:
            async with asyncio.timeout(READ_TIMEOUT_SECONDS) as deadline:
                claim.interrupt = lambda: interrupt(deadline)
                while chunk := await request.content.readany():
                    if len(body) + len(chunk) > largest:
                        raise too_large(largest)
                    self._connection_limit.note_activity(request.protocol)
                    claim.add(len(chunk))
                    body += chunk
        except BaseException as error:
            body.clear()  # the traceback may outlive the claim
            if isinstance(error, MemoryFull):
                raise Busy("too_many_requests") from None
            raise
        finally:
            claim.interrupt = None
        return body

    def _refuse(self, request: web.BaseRequest, status: int, reason: str, message: str) -> web.Response:
        self._admission.count_refusal("http", reason)
        return _reply(request, status, status_pb2.Status(code=_CODES[status], message=message))


def _reply(request: web.BaseRequest, status: int, message: Any) -> web.Response:
    is_protobuf = request.content_type == PROTOBUF
    return web.Response(
        status=status,
        body=message.SerializeToString() if is_protobuf else to_json(message),
        content_type=PROTOBUF if is_protobuf else JSON,
        headers=_EXTRA_HEADERS.get(status),
    )
