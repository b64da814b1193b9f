"""Tries each exporter with an empty request, and names the fault of one that does not work."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from collector_svc.exporters.file import FileSettings
from collector_svc.exporters.otlp import OtlpSettings, address_of
from collector_svc.exporters.otlp_http import HttpSettings
from collector_svc.exporters.presets import PRESETS
from collector_svc.exporters.probing import Fault, Probe, is_http2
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
from collector_svc.settings.keys import Key, Keys
from collector_svc.settings.network import Address

LONGEST_WAIT = 10.0
_NO_KEYS = Keys(Key("none", bytes(32)))  # asking for the real ones could create a secret


async def diagnose_all(exporters: Mapping[str, ExporterSettings]) -> dict[str, str | None]:
    return dict(zip(exporters, await asyncio.gather(*map(diagnose, exporters.values())), strict=True))


async def diagnose(settings: ExporterSettings) -> str | None:
    """The fault, in words that hold no credential and nothing that the backend said; else None."""
    try:
        if isinstance(settings, OtlpSettings):
            impatient = settings.model_copy(update={"timeout": min(settings.timeout, LONGEST_WAIT)})
            for signal in Signal:
                if signal in settings.signals or (signal is Signal.LOGS and settings.sends_events):
                    await _check_backend(impatient, signal, signal in settings.optional_payloads)
        elif path := getattr(settings, "path", None):
            _check_path(path, is_file=isinstance(settings, FileSettings))
    except Fault as fault:
        return str(fault)
    return None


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
        await exporter.send(Redacted(signal, 0, b""))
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
