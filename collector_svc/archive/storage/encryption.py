"""Encrypts content under the service secret."""

from typing import Any

import msgspec

from collector_svc.otlp.compression import zstd
from collector_svc.settings.keys import Keys
from collector_svc.store.cipher import Cipher, Unreadable


class Sealer:
    def __init__(self, keys: Keys) -> None:
        self.key_id = keys.current.id
        self._ciphers = {key.id: Cipher(key.derive("archive")) for key in keys.all}

    def seal(self, document: object) -> bytes:
        return self._ciphers[self.key_id].seal(zstd.compress(msgspec.json.encode(document), 1))

    def text(self, key_id: str, sealed: bytes) -> str | None:
        """The document as JSON; None if its secret is not among ours, or it is damaged."""
        try:
            return zstd.decompress(self._ciphers[key_id].open(sealed)).decode()
        except (KeyError, Unreadable):
            return None

    def open(self, key_id: str, sealed: bytes) -> dict[str, Any] | None:
        text = self.text(key_id, sealed)
        return None if text is None else msgspec.json.decode(text, type=dict[str, Any])
