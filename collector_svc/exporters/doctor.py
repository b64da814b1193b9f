"""Tries each exporter with an empty request, and names the fault of one that does not work."""

import asyncio
import contextlib
import os
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from collector_svc.exporters.archive import ArchiveSettings
from collector_svc.exporters.file import FileSettings
from collector_svc.exporters.judge.settings import JudgeSettings
from collector_svc.exporters.kafka import KafkaExporter, KafkaExporterSettings
from collector_svc.exporters.otlp import PRESETS, HttpSettings, OtlpSettings, address_of
from collector_svc.exporters.protocol import (
    ExporterSettings,
    NoSuchSignal,
    NotOtlp,
    SendFailure,
    TryAgain,
    Unauthorized,
    Unsupported,
)
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Key, Keys
from collector_svc.settings.network import Address, ClientTls

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS_FRAME = bytes([4, 0, 0, 0, 0, 0])  # its type, flags and stream, which follow the length
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a certificate that is for another host or address
_OUT_OF_DATE = (9, 10)
LONGEST_WAIT = 10.0
_NO_KEYS = Keys(Key("none", bytes(32)))  # asking for the real ones could create a secret


class Fault(Exception):
    """Its text is the layer that failed, then what to do about it."""


class Probe:
    """Finds out what is at an address, one layer at a time. It sends no credential and no data."""

    def __init__(self, address: Address, tls: ClientTls | None, timeout: float) -> None:
        self._address = address
        self._tls = tls
        self._timeout = timeout

    def check(self) -> None:
        """Raises Fault unless the name resolves, the port answers and any TLS handshake succeeds."""
        with self._connect():
            pass

    def speaks_tls(self) -> bool:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it trusts nobody, so it gets no further
        context.set_alpn_protocols(["h2", "http/1.1"])
        try:
            with self._dial() as plain, context.wrap_socket(plain, server_hostname=self._address.host):
                return True
        except OSError as error:
            return isinstance(error, ssl.SSLCertVerificationError)

    def greeting(self) -> bytes:
        """The start of its answer to HTTP/2's opening words; empty if it hangs up or says nothing."""
        with self._connect() as connection:
            try:
                connection.sendall(_HTTP2_GREETING)
                return connection.recv(9)
            except ssl.SSLError as error:
                # Under TLS 1.3, a server turns a client away only after the handshake.
                if "ALERT" in (error.reason or ""):
                    raise Fault(_tls_fault(error)) from None
                return b""
            except OSError:
                return b""

    def _dial(self) -> socket.socket:
        try:
            return socket.create_connection(self._address, self._timeout)
        except (socket.gaierror, UnicodeError):
            raise Fault(f"DNS: {self._address.host} does not resolve") from None
        except ConnectionRefusedError:
            raise Fault(f"wrong port, or the backend is down: nothing listens on {self._address}") from None
        except OSError as error:
            cause = error.strerror or "no answer in time"
            raise Fault(f"network: cannot reach {self._address} ({cause}); check firewalls") from None

    @contextmanager
    def _connect(self) -> Iterator[socket.socket]:
        with self._dial() as plain:
            if self._tls is None:
                yield plain
                return
            context = self._tls.context()
            context.set_alpn_protocols(["h2", "http/1.1"])
            name = self._tls.server_name_override or self._address.host
            try:
                secure = context.wrap_socket(plain, server_hostname=name)
            except OSError as error:
                raise Fault(_tls_fault(error)) from None
            with secure:
                yield secure


def is_http2(greeting: bytes) -> bool:
    return greeting[3:] == _SETTINGS_FRAME


def _tls_fault(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _WRONG_NAME:
            return "TLS: the certificate is for another name; check the host, or set tls.server_name_override"
        if error.verify_code in _OUT_OF_DATE:
            return "TLS: the certificate has expired or is not yet valid; check it, and this machine's clock"
        return "TLS: the certificate's authority is not trusted; name it in tls.ca_file"
    reason = getattr(error, "reason", None) or ""
    if "ALERT" in reason:
        return f"TLS: the server turned this client away ({reason}); it may want tls.cert_file"
    if reason in _NOT_TLS:
        return "TLS: this port does not speak TLS; use http://, or the backend's TLS port"
    return "TLS: the handshake got no answer; if this port is plain, use http://"


async def diagnose_all(exporters: Mapping[str, ExporterSettings]) -> dict[str, str | None]:
    return dict(zip(exporters, await asyncio.gather(*map(diagnose, exporters.values())), strict=True))


async def diagnose(settings: ExporterSettings) -> str | None:
    """The fault, in words that hold no credential and nothing that the backend said; else None."""
    try:
        if isinstance(settings, OtlpSettings | JudgeSettings | KafkaExporterSettings):
            settings = settings.model_copy(update={"timeout": min(settings.timeout, LONGEST_WAIT)})
        if isinstance(settings, OtlpSettings):
            for signal in Signal:
                if signal in settings.signals or (signal is Signal.LOGS and settings.sends_events):
                    await _check_backend(settings, signal, signal in settings.optional_payloads)
        elif isinstance(settings, JudgeSettings):
            await _check_judge(settings)
        elif isinstance(settings, KafkaExporterSettings):
            await _check_kafka(settings)
        elif isinstance(settings, ArchiveSettings) and settings.database:
            await asyncio.to_thread(settings.check_database)
        elif path := getattr(settings, "path", None):
            _check_path(path, is_file=isinstance(settings, FileSettings))
    except (Fault, UserError) as fault:
        return str(fault)
    return None


async def _check_kafka(settings: KafkaExporterSettings) -> None:
    exporter = KafkaExporter(settings)
    try:
        for name in sorted(settings.payloads - settings.optional_payloads):
            await asyncio.to_thread(exporter.check, Signal.LOGS if name == RUNS else name)
    except SendFailure as failure:
        raise Fault(str(failure)) from None
    finally:
        await exporter.close()


async def _check_judge(settings: JudgeSettings) -> None:
    """An API that works refuses a request with no message as invalid, or answers it with one token."""
    from collector_svc.exporters.chat_api import ChatFailure

    try:
        async with contextlib.aclosing(settings.client()) as api:
            await api.ask({"model": settings.model, "messages": [], "max_tokens": 1})
    except ChatFailure as failure:
        if failure.status not in (400, 422, 429):
            hint = {401: "api_key", 403: "api_key", 404: "the endpoint's path and model"}.get(failure.status)
            raise Fault(f"{failure}; check {hint}" if hint else str(failure)) from None


def _check_path(path: Path, is_file: bool) -> None:
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    if is_file and path.is_dir():
        raise Fault(f"path: {path} is a directory")
    if not nearest.is_dir() and not (is_file and nearest == path):
        raise Fault(f"path: {nearest} is not a directory")
    if not os.access(nearest, os.W_OK):
        raise Fault(f"path: this user cannot write to {nearest}")


async def _check_backend(settings: OtlpSettings, signal: Signal, is_optional: bool) -> None:
    url = settings.url_for(signal) if isinstance(settings, HttpSettings) else settings.url
    is_secure = url.startswith("https")
    probe = Probe(address_of(url), settings.tls if is_secure else None, settings.timeout)
    if settings.proxy:
        await asyncio.to_thread(_check_proxy, settings.proxy, settings.timeout)
    else:
        await asyncio.to_thread(probe.check)
    exporter = settings.open(_NO_KEYS)
    try:
        await exporter.send(Redacted.empty(signal))
    except Unauthorized as failure:
        keys = " and ".join(PRESETS[settings.preset].credentials) if settings.preset else "headers"
        state = "was refused" if settings.plain_headers() else "is missing"
        raise Fault(f"authentication: the credential {state} ({failure}); check {keys}") from None
    except SendFailure as failure:
        if is_optional and isinstance(failure, NoSuchSignal):
            return  # delivery finds this out too, and skips the signal
        mismatch = await asyncio.to_thread(_mismatch, probe, settings, is_secure, failure)
        raise Fault(mismatch or _answer(failure, settings, signal)) from None
    finally:
        await exporter.close()


def _check_proxy(url: str, timeout: float) -> None:
    parts = urlsplit(url)
    try:
        Probe(Address(parts.hostname or "", parts.port or 80), None, timeout).check()
    except Fault as fault:
        raise Fault(f"proxy_url: {fault}") from None


def _mismatch(probe: Probe, settings: OtlpSettings, is_secure: bool, failure: SendFailure) -> str | None:
    """Whether the port speaks something other than what the exporter does."""
    if settings.proxy:
        return None
    if not is_secure and probe.speaks_tls():
        return "TLS: this port expects TLS; use https://"
    if str(failure).startswith("HTTP"):
        return None
    greeting = probe.greeting()
    if settings.transport == "http" and is_http2(greeting) and "in time" not in str(failure):
        return "wrong protocol: this port speaks gRPC; use otlp_grpc, or the HTTP port (often 4318)"
    if settings.transport == "grpc" and greeting and not is_http2(greeting):
        return "wrong protocol: this port does not speak gRPC; use otlp_http, or the gRPC port (often 4317)"
    if is_secure and not greeting and not settings.tls.cert_file:
        return "TLS: the server hangs up after the handshake; it may want tls.cert_file"
    return None


def _answer(failure: SendFailure, settings: OtlpSettings, signal: Signal) -> str:
    if isinstance(failure, Unsupported):
        if signal is not Signal.TRACES and Signal.TRACES in settings.signals:
            lacking = (signal, RUNS) if signal is Signal.LOGS else (signal,)
            others = ", ".join(each for each in settings.signals if each not in lacking)
            return f"signals: it takes traces but not {signal} ({failure}); set signals: [{others}]"
        if str(failure).startswith("HTTP 3"):
            return f"wrong path: it redirects ({failure}), which is never followed; give the final URL"
        if str(failure) == "HTTP 415":
            return f"wrong protocol: it does not take this encoding or compression ({failure})"
        return f"wrong path or port: no OTLP {signal} are taken here ({failure})"
    if isinstance(failure, NotOtlp):
        return (
            f"not a backend: the answer is {failure}; it may be a sign-in page or the backend's own interface"
        )
    if isinstance(failure, TryAgain):
        return f"unavailable: connected, but then {failure}; it may be overloaded, or not an OTLP port"
    return f"refused: it did not accept an empty request ({failure}); real spans may still pass"
