"""Guesses a passage's language from its commonest words."""

from collections.abc import Iterable
from functools import cache

from collector_svc.pii.names.languages import ENGLISH, LANGUAGES, read_data

# Frequencies are in half powers of ten, so a lead of 2 makes a passage ten times as likely.
_ENGLISH_LEAD = 2
_FOREIGN_LEAD = 3
_FREQUENT = 3


class LanguageGuesser:
    def __init__(self, frequencies: dict[str, str]) -> None:
        """`frequencies` has a digit for each of LANGUAGES."""
        self._frequencies = {word: digits.encode() for word, digits in frequencies.items()}
        self.foreign_words = frozenset(
            word
            for word, digits in frequencies.items()
            if int(max(digits)) >= max(_FREQUENT, int(digits[0]) + _FOREIGN_LEAD)
        )
        """A passage with none of these is English."""

    def guess(self, words: Iterable[str]) -> str:
        folded = set(map(str.casefold, words))
        if folded.isdisjoint(self.foreign_words):
            return ENGLISH
        rows = filter(None, map(self._frequencies.get, folded))
        totals = list(map(sum, zip(*rows, strict=True)))
        totals[0] += _ENGLISH_LEAD
        return LANGUAGES[totals.index(max(totals))]


@cache
def load_guesser() -> LanguageGuesser:
    return LanguageGuesser(read_data("common_words"))
