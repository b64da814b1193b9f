"""Finds out what is at an address, one layer at a time. It sends no credential and no data."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from collector_svc.exporters.otlp import ClientTls
from collector_svc.settings.network import Address

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS_FRAME = bytes([4, 0, 0, 0, 0, 0])  # its type, flags and stream, which follow the length
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a certificate that is for another host or address
_OUT_OF_DATE = (9, 10)


class Fault(Exception):
    """Its text is the layer that failed, then what to do about it."""


class Probe:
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
