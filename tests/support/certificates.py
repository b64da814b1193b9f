"""A throw-away authority, and a certificate from it for 127.0.0.1 that serves both ends."""

import datetime
import ipaddress
import ssl

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificates:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        self.ca, self.cert, self.key = (directory / name for name in ("ca.pem", "cert.pem", "key.pem"))
        self.ca.write_bytes(
            _certificate("authority", authority_key, authority_key, x509.BasicConstraints(True, None))
        )
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        self.cert.write_bytes(_certificate("peer", key, authority_key, address))
        plain = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self.key.write_bytes(key.private_bytes(*plain))

    def settings(self, authority_key):
        return {"cert_file": str(self.cert), "key_file": str(self.key), authority_key: str(self.ca)}

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        context.load_verify_locations(self.ca)
        context.verify_mode = ssl.CERT_REQUIRED
        return context

    def grpc_server_credentials(self):
        return grpc.ssl_server_credentials(
            [(self.key.read_bytes(), self.cert.read_bytes())], self.ca.read_bytes(), True
        )


def _certificate(name, key, authority_key, extension):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        named("authority"), named(name), key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return (
        builder.add_extension(extension, False)
        .sign(authority_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
