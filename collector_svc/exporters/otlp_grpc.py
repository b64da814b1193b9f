"""OTLP over gRPC."""

import asyncio
import contextlib
import os
import re
import ssl
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from collector_svc.exporters.otlp import GrpcSettings, address_of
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
)
from collector_svc.otlp.fragments import REASON_HEADER, SECRETS_DIFFER
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import Redacted

Code = grpc.StatusCode
_FAILURES: dict[Code, type[SendFailure]] = {
    **dict.fromkeys(
        (Code.CANCELLED, Code.ABORTED, Code.OUT_OF_RANGE, Code.UNAVAILABLE, Code.DATA_LOSS), TryAgain
    ),
    Code.DEADLINE_EXCEEDED: TimedOut,
    Code.INVALID_ARGUMENT: Invalid,
    Code.NOT_FOUND: Unsupported,
    Code.UNIMPLEMENTED: NoSuchSignal,
}
_SPEAKS_OF_SIZE = re.compile(r"larger than|too large|(message|request|payload) size", re.IGNORECASE).search


class GrpcExporter(Exporter):
    def __init__(self, settings: GrpcSettings) -> None:
        self._timeout = settings.timeout
        self._headers, self._headers_for = settings.plain_headers(), settings.headers_for
        self.batch_bytes = settings.max_request_size
        self.max_bytes = settings.max_request_size
        target, tls = str(address_of(settings.url)), settings.tls
        options: list[tuple[str, Any]] = [
            ("grpc.http_proxy", settings.proxy) if settings.proxy else ("grpc.enable_http_proxy", 0),
            ("grpc.service_config_disable_resolution", 1),
            ("grpc.initial_reconnect_backoff_ms", 250),
            ("grpc.max_reconnect_backoff_ms", 5000),
        ]
        if tls.server_name_override:
            options.append(("grpc.ssl_target_name_override", tls.server_name_override))
        gzip = (settings.compression or settings.usual_compression) == "gzip"
        compression = grpc.Compression.Gzip if gzip else None
        if settings.url.startswith("https"):
            ca, key, cert = (
                path.read_bytes() if path else None for path in (tls.ca_file, tls.key_file, tls.cert_file)
            )
            credentials = grpc.ssl_channel_credentials(ca or _system_authorities(), key, cert)
            self._channel = grpc.aio.secure_channel(target, credentials, options, compression)
        else:
            self._channel = grpc.aio.insecure_channel(target, options, compression)

    async def send(self, batch: Redacted) -> int:
        signal = Signal(batch.payload)
        export: Any = self._channel.unary_unary(f"/{signal.grpc_service}/Export")
        metadata = tuple((self._headers | self._headers_for(batch.tenant)).items())
        try:
            # gRPC's own deadline goes by the wall clock.
            async with asyncio.timeout(self._timeout):
                reply = await export(batch.request(), metadata=metadata)
            return int(getattr(signal.response.FromString(reply).partial_success, signal.rejected_field))
        except grpc.aio.AioRpcError as error:
            raise _failure(error) from error
        except TimeoutError:
            raise TimedOut("no answer in time") from None
        except DecodeError:
            raise NotOtlp("gRPC OK, but not an OTLP reply") from None

    async def close(self) -> None:
        await self._channel.close(None)


def _system_authorities() -> bytes | None:
    """The ones that OpenSSL trusts, which heeds SSL_CERT_FILE and SSL_CERT_DIR. gRPC has a list of its own."""
    paths = ssl.get_default_verify_paths()
    files = [*filter(None, [paths.cafile]), *(Path(paths.capath).glob("*.[0-9]") if paths.capath else ())]
    return b"\n".join(Path(each).read_bytes() for each in files if os.access(each, os.R_OK)) or None


def _failure(error: grpc.aio.AioRpcError) -> SendFailure:
    code, delay = error.code(), _retry_delay(error)
    reason = f"gRPC {code.name}"
    if code in (Code.UNAUTHENTICATED, Code.PERMISSION_DENIED):
        return Unauthorized(reason)
    if (REASON_HEADER, SECRETS_DIFFER) in tuple(error.trailing_metadata() or ()):
        return SecretsDiffer()
    # The same code stands for a spent quota, which cutting spans would not mend.
    is_size = delay is None and _SPEAKS_OF_SIZE(error.details() or "")
    if code is Code.RESOURCE_EXHAUSTED and is_size:
        return TooLarge(reason)
    if code is Code.RESOURCE_EXHAUSTED or delay is not None:
        return Throttled(reason, delay)
    return _FAILURES.get(code, Refused)(reason)


def _retry_delay(error: grpc.aio.AioRpcError) -> float | None:
    for key, value in tuple(error.trailing_metadata() or ()):
        with contextlib.suppress(DecodeError):
            info = error_details_pb2.RetryInfo()
            is_status = key == "grpc-status-details-bin"
            # The Python SDK and its peers also use RetryInfo as a trailer of its own.
            if key == "google.rpc.retryinfo-bin":
                info.ParseFromString(value)
            elif not (
                is_status and any(each.Unpack(info) for each in status_pb2.Status.FromString(value).details)
            ):
                continue
            return float(info.retry_delay.seconds + info.retry_delay.nanos / 1e9)
    return None
