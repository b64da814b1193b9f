"""Guesses a passage's language from its commonest words."""

from collections.abc import Iterable
from functools import cache

from collector_svc.pii.names.languages import ENGLISH, LANGUAGES, read_data

# Frequencies are in half powers of ten, so a lead of 2 makes a passage ten times as likely.
_ENGLISH_LEAD = 2


class LanguageGuesser:
    def __init__(self, frequencies: dict[str, str], foreign_words: str) -> None:
        """`frequencies` has a digit for each of LANGUAGES."""
        self._frequencies = frequencies
        self._foreign_words = frozenset(foreign_words.split())

    def is_foreign(self, word: str) -> bool:
        """A passage with no such word is English."""
        return word.casefold() in self._foreign_words

    def guess(self, words: Iterable[str]) -> str:
        folded = set(map(str.casefold, words))
        rows = map(str.encode, filter(None, map(self._frequencies.get, folded)))
        totals = list(map(sum, zip(*rows, strict=True))) or [0]
        totals[0] += _ENGLISH_LEAD
        return LANGUAGES[totals.index(max(totals))]


@cache
def load_guesser() -> LanguageGuesser:
    return LanguageGuesser(**read_data("common_words"))
