"""Addresses and certificate files in settings."""

import ipaddress
import socket
import ssl
from pathlib import Path
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, PlainValidator, model_validator

from collector_svc.settings.errors import UserError
from collector_svc.settings.types import ConfigPath, NotEmpty, Section
from collector_svc.settings.yaml_file import read_source

_EVERY_INTERFACE = ("0.0.0.0", "::")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.rstrip(".") == "localhost"

    def reaches(self, listener: "Address") -> bool:
        """Whether connecting here would arrive at that listener, as far as can be told without DNS."""
        if self.port != listener.port or not self.port:
            return False
        if listener.host in _EVERY_INTERFACE:
            return self.is_loopback or self.host in (*_EVERY_INTERFACE, socket.gethostname().lower())
        same = ("localhost", "127.0.0.1", "::1", *_EVERY_INTERFACE)
        return self.host == listener.host or (self.host in same and listener.host in same)


def _parse_listener(given: object) -> Address:
    if isinstance(given, Address):
        return given
    text = str(given).strip().removeprefix("http://").removesuffix("/")
    try:
        parts = urlsplit(f"//127.0.0.1:{text}" if text.isdigit() else f"//{text}")
        if parts.port is not None and not parts.path:
            return Address(parts.hostname or "0.0.0.0", parts.port)
    except ValueError:
        pass
    raise ValueError("expected host:port, such as 127.0.0.1:4317")


def _readable(path: Path) -> Path:
    try:
        read_source(path)
    except UserError as error:
        raise ValueError(str(error)) from None
    return path


Listener = Annotated[Address, PlainValidator(_parse_listener), "host:port"]
PemFile = Annotated[ConfigPath, AfterValidator(_readable)]


def load_certificates(context: ssl.SSLContext, cert: Path | None, key: Path | None, ca: Path | None) -> None:
    try:
        if cert:
            context.load_cert_chain(cert, key, password="")  # never prompt for one
    except OSError:
        raise ValueError(f"{cert} and {key} are not a PEM certificate and its unencrypted key") from None
    try:
        if ca:
            context.load_verify_locations(ca)
    except OSError:
        raise ValueError(f"{ca} holds no PEM certificate") from None


class ClientTls(Section):
    insecure: bool = False
    """Use no TLS, for Kafka or for a gRPC endpoint that is written without a scheme."""
    ca_file: Annotated[PemFile | None, NotEmpty] = None
    """Trust this authority in place of the system's."""
    cert_file: PemFile | None = None
    """The client certificate, for mutual TLS."""
    key_file: PemFile | None = None
    """Its key."""
    server_name_override: str | None = None
    """The name to expect in the server's certificate."""

    @model_validator(mode="after")
    def _files_fit(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together")
        if self.has_files:
            self.context()
        return self

    @property
    def has_files(self) -> bool:
        return bool(self.ca_file or self.cert_file)

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not self.ca_file:
            context.load_default_certs()
        load_certificates(context, self.cert_file, self.key_file, self.ca_file)
        return context
