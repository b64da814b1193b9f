"""Authenticated encryption of what is kept on disk."""

import hmac
import itertools
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from collector_svc.cache import Cache

_SALT, _NONCE = 12, 12


class Unreadable(Exception):
    """Sealed under another key, or damaged."""


class Cipher:
    """AES-256-GCM. A sealed value is salt, nonce and ciphertext.

    Each instance seals under a key of its own, derived with a random salt, so that a counter can be the
    nonce. Random nonces under one key would run out within days at full load.
    """

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._for_salt = Cache(self._derive, 64)
        self._salt = os.urandom(_SALT)
        self._encrypt = self._for_salt[self._salt].encrypt
        self._counter = itertools.count()

    def seal(self, plain: bytes) -> bytes:
        nonce = next(self._counter).to_bytes(_NONCE)
        return self._salt + nonce + self._encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes:
        try:
            nonce, ciphertext = sealed[_SALT : _SALT + _NONCE], memoryview(sealed)[_SALT + _NONCE :]
            return self._for_salt[sealed[:_SALT]].decrypt(nonce, ciphertext, None)
        except (InvalidTag, ValueError):
            raise Unreadable from None

    def _derive(self, salt: bytes) -> AESGCM:
        return AESGCM(hmac.digest(self._key, salt, "sha256"))
