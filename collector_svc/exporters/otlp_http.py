"""OTLP over HTTP."""

import asyncio
import re
import zlib
from importlib.metadata import version

import aiohttp
import msgspec
from google.protobuf.message import DecodeError

from collector_svc.exporters.otlp import HttpSettings
from collector_svc.exporters.protocol import (
    Exporter,
    Invalid,
    NoSuchSignal,
    NotOtlp,
    Refused,
    SecretsDiffer,
    SendFailure,
    Throttled,
    TimedOut,
    TooLarge,
    TryAgain,
    Unauthorized,
    Unsupported,
    retry_after,
)
from collector_svc.exporters.score_requests import BY_PRESET
from collector_svc.otlp.fragments import REASON_HEADER, SECRETS_DIFFER
from collector_svc.otlp.json_reader import decode_json_message
from collector_svc.otlp.json_writer import request_to_json
from collector_svc.otlp.limits import BadRequest, zstd
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import SCORES, Redacted
from collector_svc.record.quality import decode_scores

_JSON = "application/json"
_MAX_REPLY_BYTES = 64 * 1024
_FAILURES: dict[int, type[SendFailure]] = {
    **dict.fromkeys((400, 422), Invalid),
    **dict.fromkeys((404, 405, 501), NoSuchSignal),
    **dict.fromkeys((408, 504), TimedOut),
    **dict.fromkeys((502, 503), TryAgain),
    413: TooLarge,
    415: Unsupported,
}
_is_a_page = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[!?a-zA-Z]").match


class HttpExporter(Exporter):
    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._as_json = settings.encoding == "json"
        self._compression = settings.compression or settings.usual_compression
        self.max_bytes = settings.max_request_size
        self.batch_bytes = settings.max_request_size // (4 if self._as_json else 1)
        headers = {"user-agent": f"collector-svc/{version('collector-svc')}", **settings.plain_headers()}
        self._of_otlp = {"content-type": _JSON if self._as_json else "application/x-protobuf"}
        if self._compression != "none":
            self._of_otlp["content-encoding"] = self._compression
        secure = any(settings.url_for(signal).startswith("https") for signal in Signal)
        self._session = aiohttp.ClientSession(
            headers=headers,
            # A cookie may stand for a tenant.
            cookie_jar=aiohttp.DummyCookieJar() if settings.tenant_header else None,
            timeout=aiohttp.ClientTimeout(total=settings.timeout),
            connector=aiohttp.TCPConnector(ssl=settings.tls.context() if secure else True),
        )

    async def send(self, batch: Redacted) -> int:
        own = self._settings.headers_for(batch.tenant)
        if batch.payload == SCORES:
            for path, document in BY_PRESET[self._settings.preset or ""](decode_scores(batch.data)):
                url = self._settings.url_of_api(path)
                await self._post(url, msgspec.json.encode(document), own | {"content-type": _JSON})
            return 0
        signal, body = Signal(batch.payload), batch.request()
        if self._as_json or self._compression != "none":
            body = await asyncio.to_thread(self._encode, signal, body)
        return _rejected(signal, await self._post(self._settings.url_for(signal), body, own | self._of_otlp))

    async def _post(self, url: str, body: bytes, headers: dict[str, str]) -> bytes:
        try:
            # A redirect could lead the data and the credential anywhere.
            async with self._session.post(
                url,
                headers=headers,
                data=aiohttp.BytesPayload(body),
                allow_redirects=False,
                proxy=self._settings.proxy,
                server_hostname=self._settings.tls.server_name_override,
            ) as response:
                _raise_for(response)
                reply = await _read_some(response)
                if _is_a_page(reply) or (response.content_type == "text/html" and b"</" in reply):
                    raise NotOtlp(f"HTTP {response.status} with a web page, and not an OTLP reply")
                return reply
        except TimeoutError:
            raise TimedOut("no answer in time") from None
        except aiohttp.ClientHttpProxyError as error:
            failure = Unauthorized if error.status in (403, 407) else TryAgain
            raise failure(f"HTTP {error.status} from the proxy") from None
        except aiohttp.ClientError as error:
            raise TryAgain(_connection_fault(error)) from error

    async def close(self) -> None:
        await self._session.close()

    def _encode(self, signal: Signal, body: bytes) -> bytes:
        if self._as_json:
            body = request_to_json(signal, body)
        if self._compression == "zstd":
            return zstd.compress(body, 1)
        if self._compression == "none":
            return body
        return zlib.compress(body, 1, wbits=31 if self._compression == "gzip" else 15)


def _raise_for(response: aiohttp.ClientResponse) -> None:
    status = response.status
    if 200 <= status < 300:
        return
    reason = f"HTTP {status}"
    if status in (401, 403, 407):
        raise Unauthorized(reason)
    if response.headers.get(REASON_HEADER) == SECRETS_DIFFER:
        raise SecretsDiffer
    after = retry_after(response.headers)
    if status == 429 or (after is not None and status >= 400):
        raise Throttled(reason, after)
    raise (Unsupported if status < 400 else _FAILURES.get(status, Refused))(reason)


async def _read_some(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(_MAX_REPLY_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def _rejected(signal: Signal, reply: bytes) -> int:
    """The status has said that it arrived; the body may be protobuf, JSON or neither."""
    try:
        is_json = reply.lstrip(b" ").startswith(b"{")
        message = (
            decode_json_message(signal.response, reply) if is_json else signal.response.FromString(reply)
        )
    except (DecodeError, BadRequest):
        return 0
    return int(getattr(message.partial_success, signal.rejected_field))


def _connection_fault(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "no connection to the proxy"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name does not resolve"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return "no connection" if isinstance(error, aiohttp.ClientConnectorError) else "the connection broke"
