"""The `receivers` section."""

import ssl
from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from collector_svc.settings.network import Address, Listener, PemFile, load_certificates
from collector_svc.settings.types import GIB, MIB, NotEmpty, Section, Size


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


class Auth(Section):
    bearer_token: SecretStr
    """Clients send `Authorization: Bearer <token>`, or the token as the password of Basic auth."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.bearer_token.get_secret_value().strip():
            raise ValueError("bearer_token is empty")
        return self


class Protocol(Section):
    endpoint: Listener
    tls: Annotated[ServerTls | None, NotEmpty] = None
    auth: Annotated[Auth | None, NotEmpty] = None
    max_request_size: Annotated[Size, Field(le=1 * GIB)] = 64 * MIB
    """The largest request, before and after decompression. A twelfth of `limits.memory` caps it."""


class Grpc(Protocol):
    endpoint: Listener = Address("127.0.0.1", 4317)
    """Where it listens."""


class Http(Protocol):
    endpoint: Listener = Address("127.0.0.1", 4318)
    """Where it listens."""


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


class ReceiverSettings(Section):
    otlp: Otlp = Field(default_factory=Otlp)
