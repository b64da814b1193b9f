"""Words as they are typed on a keyboard without accents."""

import unicodedata

_PLAIN_LETTERS = str.maketrans("łŁøØ", "lLoO") | dict.fromkeys(range(0x300, 0x370))


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFD", text).translate(_PLAIN_LETTERS)
