"""OTLP over HTTP."""

import asyncio
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from collector_svc.otlp.fragments import REASON_HEADER
from collector_svc.otlp.json_writer import to_json
from collector_svc.otlp.limits import ENCODINGS
from collector_svc.otlp.signals import Signal
from collector_svc.receivers import scores
from collector_svc.receivers.admission import (
    READ_TIMEOUT_SECONDS,
    RETRY_AFTER_SECONDS,
    Admission,
    Refusal,
    Upload,
    too_large,
)
from collector_svc.receivers.connections import Claim, ConnectionLimit, RenewedTls, interrupt, listen
from collector_svc.receivers.settings import Http, Protocol
from collector_svc.settings.network import Address

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_ROUTES = {f"/v1/{signal}": signal for signal in Signal} | {"/api/public/otel/v1/traces": Signal.TRACES}
_SCORES = "/v1/scores"
_ONLY_ROUTES = f"this service takes {', '.join(f'/v1/{signal}' for signal in Signal)} and {_SCORES} only"
_ONLY_HTTP_1 = "this port takes OTLP over HTTP/1, and the request is not that"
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
        response = web.Response(status=400, text=_ONLY_HTTP_1)
        response.force_close()
        return response


class _LimitedServer(web.Server):
    def __init__(self, handle: Any, admission: Admission) -> None:
        super().__init__(handle)
        self.connection_limit = ConnectionLimit(admission.most_connections)
        self._admission = admission

    def __call__(self) -> web.RequestHandler:
        return _Connection(self, self._admission)

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self.connection_limit.take(handler, transport.abort)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.connection_limit.leave(handler)


class HttpReceiver:
    def __init__(self, settings: Protocol, admission: Admission) -> None:
        self._admission = admission
        self._server = _LimitedServer(self._handle, admission)
        self._runner = web.ServerRunner(self._server, shutdown_timeout=2)
        self._tls = RenewedTls("http/1.1")
        self.reload(settings)

    async def start(self) -> Address:
        return await listen(self._runner, self._settings.endpoint, "OTLP over HTTP", self._tls.listening())

    def reload(self, settings: Protocol) -> None:
        self._settings = settings
        self._tls.use(settings.tls)

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        shared = self._cors_headers(request)
        if request.method == "OPTIONS" and "Origin" in request.headers:  # a browser asks first, with no token
            if shared:
                return web.Response(status=204, headers=shared)
            self._admission.count_refusal("http", "origin_not_allowed")
            return web.Response(status=403, text="this page's origin is not under cors.allowed_origins")
        status, message, reason = await self._admission.answer(
            "http",
            self._settings,
            request.headers.get("Authorization", ""),
            lambda claim: self._read(request, claim),
        )
        is_protobuf = request.content_type == PROTOBUF
        return web.Response(
            status=status,
            body=message.SerializeToString() if is_protobuf else to_json(message),
            content_type=PROTOBUF if is_protobuf else JSON,
            headers=shared | _EXTRA_HEADERS.get(status, {}) | ({REASON_HEADER: reason} if reason else {}),
        )

    def _cors_headers(self, request: web.BaseRequest) -> dict[str, str]:
        cors = self._settings.cors if isinstance(self._settings, Http) else None
        origin = request.headers.get("Origin", "")
        if not (cors and origin and origin.isascii() and cors.allows(origin)):
            return {}
        asked = request.headers.get("Access-Control-Request-Headers", "")
        # A beacon always asks for credentials, which would lend a client certificate to any page at all.
        is_exposed = self._settings.tls and cors.allows("https://any.invalid")
        return {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Credentials": "false" if is_exposed else "true",
            "Access-Control-Allow-Methods": "POST",
            "Access-Control-Allow-Headers": asked if asked.isascii() else "",
            "Access-Control-Expose-Headers": "Retry-After",
            "Access-Control-Max-Age": str(cors.max_age),
            "Vary": "Origin",
        }

    async def _read(self, request: web.BaseRequest, claim: Claim) -> Upload:
        is_scores = request.path.rstrip("/") == _SCORES
        signal = Signal.LOGS if is_scores else _ROUTES.get(request.path.rstrip("/"))
        if signal is None:
            raise Refusal(404, "unsupported", _ONLY_ROUTES)
        if request.method != "POST":
            raise Refusal(405, "malformed", "OTLP requests use POST")
        if is_scores and request.content_type != JSON:
            raise Refusal(415, "malformed", f"the content type of scores must be {JSON}")
        if request.content_type not in (JSON, PROTOBUF):
            raise Refusal(415, "malformed", f"the content type must be {PROTOBUF} or {JSON}")
        encoding = request.headers.get("Content-Encoding", "").strip().lower().replace("identity", "")
        if encoding and encoding not in ENCODINGS:
            raise Refusal(415, "malformed", "the content encoding must be gzip, deflate or zstd")
        largest = self._admission.within_limits(self._settings.max_request_size)
        largest = min(largest, scores.MAX_BYTES) if is_scores else largest
        try:
            body = await self._read_body(request, claim, largest)
        except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(503, "incomplete", "the body did not arrive whole; try again") from None
        return Upload(signal, body, largest, encoding, request.content_type == JSON, is_scores)

    async def _read_body(self, request: web.BaseRequest, claim: Claim, largest: int) -> bytearray:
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
                    self._server.connection_limit.note_activity(request.protocol)
                    claim.add(len(chunk))
                    body += chunk
        except BaseException:
            body.clear()  # the traceback may outlive the claim
            raise
        finally:
            claim.interrupt = None
        return body
