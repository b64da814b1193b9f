"""The `receivers` section."""

import fnmatch
import hashlib
import re
import ssl
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, SecretStr, model_validator

from collector_svc.otlp.tenants import MAX_TENANTS, is_tenant_name
from collector_svc.settings.kafka import KafkaSettings
from collector_svc.settings.network import Address, Listener, PemFile, load_certificates
from collector_svc.settings.types import (
    GIB,
    MIB,
    AnyCase,
    Duration,
    Names,
    NotEmpty,
    OneOrMany,
    Section,
    Size,
)


class ServerTls(Section):
    cert_file: PemFile
    """The server's certificate chain."""
    key_file: PemFile
    """Its key."""
    client_ca_file: Annotated[PemFile | None, NotEmpty] = None
    """Require a client certificate from this authority."""

    @model_validator(mode="after")
    def _files_fit(self) -> Self:
        self.context()
        return self

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED if self.client_ca_file else ssl.CERT_NONE
        load_certificates(context, self.cert_file, self.key_file, self.client_ca_file)
        return context


def _not_blank(token: SecretStr) -> SecretStr:
    if not token.get_secret_value().strip():
        raise ValueError("the token is empty")
    return token


def _tenant_names(given: object) -> object:
    """The name is not quoted, since it may be a token in the wrong place."""
    for number, name in enumerate(given if isinstance(given, dict) else (), 1):
        if not is_tenant_name(name):
            form = "1 to 64 letters, digits or any of . - _, and starts with a letter or digit"
            raise ValueError(f"entry {number}: a tenant's name has {form}")
    return given


Token = Annotated[SecretStr, AfterValidator(_not_blank)]
Tokens = Annotated[list[Token], OneOrMany, Field(min_length=1), NotEmpty]


class Auth(Section):
    bearer_token: Annotated[Token | None, NotEmpty] = None
    """Clients send `Authorization: Bearer <token>`, or the token as the password of Basic auth."""
    tenants: Annotated[dict[str, Tokens], BeforeValidator(_tenant_names)] = Field(
        default_factory=dict, max_length=MAX_TENANTS
    )
    """For each tenant its token, or a list of them. What comes with one has that name as `collector.tenant`."""

    _holders: dict[bytes, str] = PrivateAttr()

    @model_validator(mode="after")
    def _tokens_are_distinct(self) -> Self:
        self._holders = {}
        for name, tokens in ({"": list(filter(None, [self.bearer_token]))} | self.tenants).items():
            for token in tokens:
                digest = hashlib.sha256(token.get_secret_value().strip().encode()).digest()
                if (first := self._holders.setdefault(digest, name)) != name:
                    raise ValueError(f"{name} has the same token as {first or 'bearer_token'}")
        if not self._holders:
            raise ValueError("give bearer_token or tenants")
        return self

    def holder_of(self, token: bytes) -> str | None:
        """Empty for `bearer_token`. It goes by digests, so its time tells nothing of any token."""
        return self._holders.get(hashlib.sha256(token).digest())


def _origin(given: str) -> str:
    """As a browser writes it."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", given.strip().lower().removesuffix("/"))
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.*-]+|\[[0-9a-f:]+\])(:(\d+|\*))?", origin):
        raise ValueError(
            "expected an origin with no path, such as https://app.example, https://*.example.com or *"
        )
    return origin


class Cors(Section):
    allowed_origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], OneOrMany]
    """The pages that may send, such as `https://app.example`. `*` stands for subdomains, a port, or any origin."""
    allowed_headers: Names = Field(default_factory=list)
    """Has no effect, since a listed origin may send any header."""
    max_age: Annotated[int, Field(ge=0)] = 600
    """The seconds for which a browser may remember the answer."""

    def allows(self, origin: str) -> bool:
        return any(fnmatch.fnmatchcase(origin, each.replace("[", "[[]")) for each in self.allowed_origins)


class Protocol(Section):
    endpoint: Listener
    tls: Annotated[ServerTls | None, NotEmpty] = None
    auth: Annotated[Auth | None, NotEmpty] = None
    trust_tenant: bool = False
    """Keeps the `collector.tenant` of what comes without a tenant's token, for an instance behind others of yours."""
    max_request_size: Annotated[Size, Field(le=1 * GIB)] = 64 * MIB
    """The largest request, before and after decompression. A twelfth of `limits.memory` caps it."""


class Grpc(Protocol):
    endpoint: Listener = Address("127.0.0.1", 4317)
    """Where it listens."""


class Http(Protocol):
    endpoint: Listener = Address("127.0.0.1", 4318)
    """Where it listens."""
    cors: Annotated[Cors | None, NotEmpty] = None


class Protocols(Section):
    grpc: Grpc | None = None
    http: Http | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _named_ones_are_on(cls, given: object, validate):  # type: ignore[no-untyped-def]
        if not given:
            given = {"grpc": None, "http": None}
        if isinstance(given, dict):
            given = {name: {} if value is None else value for name, value in given.items()}
        return validate(given)

    def enabled(self) -> dict[str, Protocol]:
        return {name: each for name, each in (("grpc", self.grpc), ("http", self.http)) if each}


class Otlp(Section):
    protocols: Protocols = Field(default_factory=Protocols)
    """Naming one protocol turns the other off."""


class KafkaReceiverSettings(KafkaSettings):
    group_id: Annotated[str, NotEmpty] = "collector-svc"
    """The instances that share one share the partitions."""
    signals: Annotated[list[Annotated[Literal["traces", "logs", "metrics"], AnyCase]], OneOrMany] = Field(
        ["traces", "logs", "metrics"], min_length=1
    )
    """Whose topics it reads."""
    initial_offset: Annotated[Literal["earliest", "latest"], AnyCase] = "earliest"
    """Where a new group starts."""
    session_timeout: Annotated[Duration, Field(ge=6, le=300)] = 15.0
    """How long the partitions of an instance that has died wait for another."""
    trust_tenant: bool = False
    """Keeps `collector.tenant`, for topics that only other instances of yours can write to."""


class ReceiverSettings(Section):
    otlp: Otlp = Field(default_factory=Otlp)
    kafka: Annotated[KafkaReceiverSettings | None, NotEmpty] = None
    """Naming only this turns the OTLP listeners off."""

    @model_validator(mode="before")
    @classmethod
    def _named_is_on(cls, given: object) -> object:
        return given | {"otlp": given["otlp"] or {}} if isinstance(given, dict) and "otlp" in given else given

    @property
    def protocols(self) -> dict[str, Protocol]:
        return self.otlp.protocols.enabled() if "otlp" in self.model_fields_set or not self.kafka else {}
