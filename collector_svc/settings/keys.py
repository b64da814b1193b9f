"""The service secret, and the separate keys that come from it."""

import hashlib
import hmac
import os
import secrets
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from collector_svc.settings.errors import UserError

SECRET_VARIABLE = "COLLECTOR_SECRET"
REQUIRE_VARIABLE = "COLLECTOR_REQUIRE_SECRET"


@dataclass(frozen=True)
class Key:
    id: str  # public: it is written into every pseudonym
    master: bytes = field(repr=False)

    @classmethod
    def from_secret(cls, secret: str) -> "Key":
        # The id is public, so guessing a secret that a person typed must be slow.
        master = hashlib.scrypt(secret.strip().encode(), salt=b"collector-svc", n=2**14, r=8, p=1, dklen=32)
        return cls(hmac.digest(master, b"id", "sha256")[:4].hex(), master)

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self.master, purpose.encode(), "sha256")


@dataclass(frozen=True)
class Keys:
    current: Key
    previous: tuple[Key, ...] = ()

    @property
    def all(self) -> tuple[Key, ...]:
        return (self.current, *self.previous)


def default_secret() -> str:
    """From the environment, else made once and kept apart from the data that it protects."""
    if secret := os.environ.get(SECRET_VARIABLE, "").strip():
        return secret
    if os.environ.get(REQUIRE_VARIABLE):
        raise UserError(
            f"no secret: set {SECRET_VARIABLE} or service.secret to a long random value and keep it. "
            "A generated one would be lost with this container while its data lives on"
        )
    path = platformdirs.user_config_path("collector-svc") / "secret"
    try:
        if not path.exists():
            _create(path)
        secret = path.read_text().strip()
    except OSError as error:
        raise UserError(f"cannot keep a secret in {path}: {error.strerror}; set {SECRET_VARIABLE}") from None
    if not secret:
        raise UserError(f"{path} is empty; restore it, or set {SECRET_VARIABLE}")
    return secret


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # mode 0600
        draft.write(secrets.token_urlsafe(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return  # another process got there first, and its secret stands
