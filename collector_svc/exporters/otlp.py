"""The OTLP exporters' settings and presets. A client library is loaded only when its exporter is opened."""

import base64
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from collector_svc.exporters.cutting import cut
from collector_svc.exporters.protocol import Exporter, ExporterSettings
from collector_svc.exporters.rewriting import ROOM_IN_ONE_SPAN, CountingOnce, count_once
from collector_svc.exporters.score_requests import BY_PRESET
from collector_svc.otlp.signals import Signal
from collector_svc.record.batches import SCORES, Redacted
from collector_svc.settings.keys import Keys
from collector_svc.settings.network import Address, ClientTls
from collector_svc.settings.types import KIB, MIB, AnyCase, Duration, NotEmpty, Size
from collector_svc.settings.yaml_file import read_packaged

_NOT_A_URL = "the endpoint must be a URL, such as https://otlp.example.com or http://127.0.0.1:4318"


@dataclass(frozen=True)
class Preset:
    transports: list[str]
    base_path: str  # what stands before /v1/traces
    credentials: list[str]  # the settings that make up its `key_header`
    needs_credentials: bool
    encodings: list[str]
    compressions: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    key_header: str = "authorization"
    # The keys that it adds to the standard one of a count.
    added_to: dict[str, str] = field(default_factory=dict)

    def check(self, name: str, transport: str, credentials: list[str], headers: Container[str]) -> None:
        wanted, has_own_header = " and ".join(self.credentials), self.key_header in headers
        if transport not in self.transports:
            raise ValueError(f"{name} does not take {transport}; use an otlp_{self.transports[0]} exporter")
        if credentials and has_own_header:
            raise ValueError(f"give either {wanted} or the {self.key_header} header, not both")
        if self.needs_credentials and not has_own_header and len(credentials) < len(self.credentials):
            raise ValueError(f"{name} needs {wanted}")

    def check_body(self, name: str, encoding: str, compression: str | None) -> None:
        if encoding not in self.encodings:
            raise ValueError(f"{name} does not take {encoding}; leave encoding out")
        if compression and compression not in self.compressions:
            raise ValueError(f"{name} does not take {compression}; use gzip")

    def authorization(self, values: list[str]) -> str:
        if len(values) == 1:
            return f"Bearer {values[0]}" if self.key_header == "authorization" else values[0]
        return "Basic " + base64.b64encode(":".join(values).encode()).decode()


PRESETS = {name: Preset(**given) for name, given in read_packaged(__package__, "presets.yaml").items()}


def _check_header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise ValueError("a header's name holds only letters, digits, dots, - and _")
    if re.fullmatch("content-length|transfer-encoding|connection|te|grpc-.*|.*-bin", name.lower()):
        raise ValueError("HTTP or gRPC keeps a header of this name for itself")
    return name.lower()


def _check_header_value(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header's value must be one line of ASCII")
    return SecretStr(text)


HeaderName = Annotated[str, AfterValidator(_check_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_check_header_value)]


def address_of(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 0)
    except ValueError:
        raise ValueError(_NOT_A_URL) from None
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise ValueError(_NOT_A_URL)
    if parts.username or parts.password:
        raise ValueError("put credentials under headers, not in the endpoint")
    return Address(parts.hostname, port)


def _check_proxy(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value().strip())
        is_usable = parts.scheme == "http" and parts.hostname and parts.port != 0 and parts.path in ("", "/")
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ValueError("expected a URL such as http://proxy.example:3128")
    return url


ProxyUrl = Annotated[SecretStr, AfterValidator(_check_proxy)]


class OtlpSettings(ExporterSettings):
    transport: ClassVar[str]

    endpoint: str
    """The backend's URL."""
    preset: Annotated[Literal["phoenix", "langfuse", "weave"], AnyCase] | None = None
    """Sets that backend's path and authentication, sends only traces, and keeps it from counting usage twice."""
    count_once: bool | None = None
    """For a backend that adds up usage: renames it on the spans that repeat it. On by default with a preset."""
    api_key: HeaderValue | None = None
    """For the `weave` preset, and for `phoenix` where Phoenix has authentication on."""
    public_key: HeaderValue | None = None
    """For the `langfuse` preset: the project's public key."""
    secret_key: HeaderValue | None = None
    """For the `langfuse` preset: the project's secret key."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with every request, and never logged."""
    tenant_header: Annotated[HeaderName | None, NotEmpty] = None
    """Each request then holds one tenant's data, and has its name in this header."""
    proxy_url: ProxyUrl | None = None
    """An HTTP proxy to connect through, such as `http://proxy.example:3128`. It may hold a user and password."""
    tls: Annotated[ClientTls, NotEmpty] = ClientTls()
    timeout: Annotated[Duration, Field(gt=0)] = 30.0
    """For one request."""
    max_request_size: Annotated[Size, Field(ge=16 * KIB)] = 4 * MIB
    """Batches are split at this size before compression, and a larger span has its content cut."""

    @model_validator(mode="before")
    @classmethod
    def _presets_take_traces(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("preset") and given.get("signals") is None:
            return given | {"signals": ["traces"]}
        return given

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        given = [key for key in ("api_key", "public_key", "secret_key") if getattr(self, key)]
        for key in given:
            names = [name for name, each in PRESETS.items() if key in each.credentials]
            if self.preset not in names:
                raise ValueError(
                    f"{key} goes with preset: {' or '.join(names)}; other credentials go under headers"
                )
        if self.preset:
            PRESETS[self.preset].check(self.preset, self.transport, given, self.headers)
        address_of(self.url)
        if self.tls.has_files and self.url.startswith("http://"):
            raise ValueError("tls names certificates, but the endpoint is plain http://; use https://")
        return self

    @property
    def url(self) -> str:
        return self.endpoint.strip()

    @property
    def addresses(self) -> list[Address]:
        return [address_of(self.url)]

    @property
    def sends_by_tenant(self) -> bool:
        return self.tenant_header is not None

    def headers_for(self, tenant: str) -> dict[str, str]:
        """They go over `plain_headers`."""
        return {self.tenant_header: tenant} if self.tenant_header and tenant else {}

    @property
    def proxy(self) -> str | None:
        return self.proxy_url.get_secret_value().strip().rstrip("/") if self.proxy_url else None

    @property
    def usual_compression(self) -> str:
        """Compression costs more CPU than all the rest of an export, and saves nothing on loopback."""
        return "none" if address_of(self.url).is_loopback else "gzip"

    def plain_headers(self) -> dict[str, str]:
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        if preset := PRESETS.get(self.preset or ""):
            headers = preset.headers | headers
            values = [value.get_secret_value() for key in preset.credentials if (value := getattr(self, key))]
            if values:
                headers[preset.key_header] = preset.authorization(values)
        return headers

    @property
    def _counts_once(self) -> bool:
        return bool(self.preset) if self.count_once is None else self.count_once

    def _count_once(self, batch: Redacted) -> Redacted:
        may_reach_langfuse = self.preset in (None, "langfuse")
        return count_once(batch, may_reach_langfuse, PRESETS[self.preset].added_to if self.preset else {})

    def counting_once(self, exporter: Exporter) -> Exporter:
        return CountingOnce(exporter, self._count_once) if self._counts_once else exporter

    def as_sent(self, batch: Redacted) -> list[Redacted]:
        limit = self.max_request_size - (ROOM_IN_ONE_SPAN if self._counts_once else 0)
        parts = (cut(each, limit) if len(each.data) > limit else each for each in batch.split(limit))
        return [self._count_once(each) if self._counts_once else each for each in parts if each]

    def describe(self) -> str:
        return urlsplit(self.url)._replace(query="", fragment="").geturl()


class HttpSettings(OtlpSettings):
    transport = "http"

    traces_endpoint: str | None = None
    """The whole URL for traces, in place of `endpoint` and `/v1/traces`."""
    logs_endpoint: str | None = None
    """The whole URL for logs."""
    metrics_endpoint: str | None = None
    """The whole URL for metrics."""
    encoding: Annotated[Literal["proto", "json"], AnyCase] = "proto"
    """The request body's format."""
    compression: Annotated[Literal["gzip", "zstd", "deflate", "none"], AnyCase] | None = None
    """By default gzip, or none on loopback."""
    scores: bool = True
    """With the `phoenix` or `langfuse` preset: also sends scores and feedback to the backend's API for those."""

    @model_validator(mode="after")
    def _urls_and_body_are_usable(self) -> Self:
        for signal in Signal:
            address_of(self.url_for(signal))
        if self.preset:
            PRESETS[self.preset].check_body(self.preset, self.encoding, self.compression)
        return self

    @property
    def addresses(self) -> list[Address]:
        return [address_of(self.url_for(signal)) for signal in Signal]

    @property
    def payloads(self) -> frozenset[str]:
        return super().payloads | self._score_payload

    @property
    def optional_payloads(self) -> frozenset[str]:
        return super().optional_payloads | self._score_payload

    @property
    def _score_payload(self) -> set[str]:
        return (
            {SCORES} if self.scores and self.preset in BY_PRESET and Signal.TRACES in self.signals else set()
        )

    def url_of_api(self, path: str) -> str:
        """Of the preset's backend."""
        base = self.url_for(Signal.TRACES).partition("?")[0].removesuffix("/v1/traces")
        return base.removesuffix(PRESETS[self.preset or ""].base_path) + path

    def url_for(self, signal: Signal) -> str:
        if whole := getattr(self, f"{signal}_endpoint", None):
            return str(whole).strip()
        parts = urlsplit(self.url)
        # Backends' own docs often give the traces URL.
        base = parts.path.rstrip("/").removesuffix("/v1/traces")
        if self.preset:
            below = PRESETS[self.preset].base_path
            base = base.removesuffix(below) + below
        return parts._replace(path=f"{base}/v1/{signal}").geturl()

    def open(self, keys: Keys) -> Exporter:
        from collector_svc.exporters.otlp_http import HttpExporter

        return self.counting_once(HttpExporter(self))


class GrpcSettings(OtlpSettings):
    transport = "grpc"

    compression: Annotated[Literal["gzip", "none"], AnyCase] | None = None
    """By default gzip, or none on loopback."""

    @property
    def url(self) -> str:
        """A bare host:port means TLS, as in the Collector, except on loopback."""
        endpoint = self.endpoint.strip()
        if "://" in endpoint:
            return endpoint
        is_local = address_of(f"http://{endpoint}").is_loopback and not self.tls.has_files
        return f"http://{endpoint}" if self.tls.insecure or is_local else f"https://{endpoint}"

    def open(self, keys: Keys) -> Exporter:
        from collector_svc.exporters.otlp_grpc import GrpcExporter

        return self.counting_once(GrpcExporter(self))
