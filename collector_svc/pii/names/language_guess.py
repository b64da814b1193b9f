"""Guesses a passage's language from its commonest words."""

import re
import string
from functools import cache

from collector_svc.pii.names.languages import LANGUAGES, read_data

# Frequencies are in half powers of ten, so a lead of 2 makes a passage ten times as likely.
_ENGLISH_LEAD = 2
_LATER_CAPITALISED = re.compile(r" [A-Z][^\W\d_A-Z]+")
_SEPARATORS = bytes(32 if chr(byte) in string.punctuation + string.digits else byte for byte in range(256))
# Each word's frequencies are the bytes of one integer, so one sum adds up every language's. A frequency is
# at most 9, so this many words cannot overflow a byte.
_MOST_WORDS = 28


def guess_language(passage: str) -> str:
    # A name's words belong to its bearer's language, so capitalised words count only where there are no others.
    lower = _LATER_CAPITALISED.sub("", passage)
    passage = lower if len(lower.split()) > 2 else passage
    words = passage.casefold().encode(errors="replace").translate(_SEPARATORS).split()
    known = list(filter(None, map(_load_frequencies().get, dict.fromkeys(words))))
    totals = sum(known[:_MOST_WORDS], _ENGLISH_LEAD).to_bytes(len(LANGUAGES), "little")
    return LANGUAGES[totals.index(max(totals))]


def is_common_in_some_language(word: str) -> bool:
    return word.casefold().encode(errors="replace") in _load_frequencies()


@cache
def _load_frequencies() -> dict[bytes, int]:
    """In the file, each word has a digit for each of LANGUAGES."""
    return {
        word.encode(): int("0" + "0".join(digits[::-1]), 16)
        for word, digits in read_data("common_words").items()
    }
