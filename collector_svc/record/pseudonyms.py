"""Keyed pseudonyms: equal for one person in every dialect and on every replica."""

import contextlib
import hmac
import re
import unicodedata

import msgspec

from collector_svc.genai.coerce import spelled
from collector_svc.genai.tags import PSEUDONYM_FORM
from collector_svc.settings.keys import Key

ARGS_HASH = "collector.tool.args_hash"
PSEUDONYM = re.compile(PSEUDONYM_FORM)


def canonical(value: str | int | float) -> str:
    text = spelled(value).strip()
    if text.startswith('"'):  # some libraries write every value as JSON
        with contextlib.suppress(msgspec.DecodeError):
            text = msgspec.json.decode(text, type=str).strip()
    text = unicodedata.normalize("NFC", text)
    return text.lower() if "@" in text else text


class Hasher:
    def __init__(self, key: Key) -> None:
        self._prefix = f"hash:{key.id}:"
        self._identity_key = hmac.new(key.derive("hash"), digestmod="sha256")
        self._arguments_key = hmac.new(key.derive("arguments"), digestmod="sha256")
        self._keys_key = hmac.new(key.derive("keys"), digestmod="sha256")
        self._series_key = hmac.new(key.derive("series"), digestmod="sha256")

    def identity(self, value: str | int | float | bytes) -> str:
        if isinstance(value, bytes):
            return self._pseudonym(self._identity_key, value)
        text = canonical(value)
        # An instance upstream has hashed it already; hashing again would break the join.
        if PSEUDONYM.fullmatch(text):
            return text
        return self._pseudonym(self._identity_key, text.encode(errors="surrogateescape"))

    def arguments(self, encoded: bytes) -> str:
        return self._pseudonym(self._arguments_key, encoded)

    def token(self, key: str, encoded: bytes) -> str:
        """Tells series apart, and no more. It is also valid as a metric's name."""
        digest, named = self._series_key.copy(), key.encode(errors="replace")
        digest.update(b"%d:%b%b" % (len(named), named, encoded))
        return "opaque_" + digest.hexdigest()[:32]

    def key_mark(self, key: str) -> str:
        """Tells hidden keys apart."""
        return self._pseudonym(self._keys_key, key.encode(errors="replace"))[-8:]

    def _pseudonym(self, keyed: hmac.HMAC, message: bytes) -> str:
        digest = keyed.copy()  # several times faster than keying afresh
        digest.update(message)
        return self._prefix + digest.hexdigest()[:32]
