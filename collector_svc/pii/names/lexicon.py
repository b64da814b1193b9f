"""What is known about a word out of context, in English and in other languages. `training/` builds the files."""

import gzip
import json
import re
import string
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).with_name("data")
_ENDINGS = ("s", "er", "ers", "or", "ors", "ed", "ing", "ings", "able", "izer")

ENGLISH = "en"
POOLED = "pooled"
"""Thirteen more languages in Latin script as one, so that their everyday words are not taken for names."""
LANGUAGES = (ENGLISH, "da", "de", "es", "fi", "fr", "it", "nb", "nl", "pl", "pt", "sv", POOLED)
_SHORTEST_PART = 4

# Frequencies are in half powers of ten, so a lead of 2 makes a passage ten times as likely.
_ENGLISH_LEAD = 2
_LATER_CAPITALISED = re.compile(r" [A-Z][^\W\d_A-Z]+")
_SEPARATORS = bytes(32 if chr(byte) in string.punctuation + string.digits else byte for byte in range(256))
# Each word's frequencies are the bytes of one integer, so one sum adds up every language's. A frequency is
# at most 9, so this many words cannot overflow a byte.
_MOST_WORDS = 28


class Entry(NamedTuple):
    """Levels count from 1; 0 means that the word is too rare to tell."""

    likeness: int = 0
    """How like a person's name the word is used, up to 8."""
    frequency: int = 0
    """How frequent it is in lower case, up to 4."""
    properness: int = 0
    """How much more often it is capitalised than not, up to 5. At 3, the two are level."""
    listed: int = 0
    """1 in a list of surnames, 2 in a list of given names, 3 in both."""
    place: int = 0
    """How like the name of a place the word is used, from 0 to 2."""

    @property
    def is_ordinary(self) -> bool:
        """An everyday word, even if it is also a name: `will`, `baker`."""
        return self.frequency >= 2 and self.properness <= 2

    @property
    def is_name(self) -> bool:
        """Hardly ever anything but a name."""
        return self.likeness >= 6 and not self.is_ordinary


UNKNOWN = Entry()
Lexicon = dict[str, Entry]


def look_up(lexicon: Lexicon, word: str) -> Entry:
    """A word that is missing takes after its stem, if that is nothing like a name: `Embeddings`."""
    word = word.lower()
    if entry := lexicon.get(word):
        return entry
    for ending in _ENDINGS:
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) >= 5:
            entry = lexicon.get(stem) or lexicon.get(stem + "e")
            if entry and entry.likeness in (1, 2) and not entry.listed:
                return entry
    return UNKNOWN


@cache
def load_lexicon() -> Lexicon:
    """Each line is an entry's digits, then the lower-case words that have it."""
    lexicon: Lexicon = {}
    with gzip.open(DATA / "lexicon.txt.gz", "rt", encoding="utf-8") as lines:
        for line in lines:
            digits, *words = line.split()
            lexicon.update(dict.fromkeys(words, Entry(*map(int, digits))))
    return lexicon


class Usage(NamedTuple):
    """Levels count from 1; 0 means that the word is too rare to tell."""

    frequency: int = 0
    """How frequent the word is in this language, up to 4."""
    nativeness: int = 0
    """How much more frequent it is here than in other languages, up to 5. A name is at home in many."""


UNUSED = Usage()


class Language(NamedTuple):
    code: str
    usage: dict[str, Usage]
    """By case-folded word: `Straße` is `strasse`."""
    spelling: dict[str, float]
    """For each run of letters, the log-odds that it belongs to a name rather than to a word."""

    def native_parts(self, word: str) -> str:
        """Whether a rare word starts and ends with a native one, as compounds and inflections do."""
        cuts = range(_SHORTEST_PART, len(word))
        starts = max((cut for cut in cuts if self._is_native(word[:cut])), default=0)
        ends = max((cut for cut in cuts if self._is_native(word[-cut:])), default=0)
        return f"{min(starts, 7) // 2} {min(ends, 7) // 2} {starts + ends >= len(word) - 1}"

    def _is_native(self, word: str) -> bool:
        return self.usage.get(word, UNUSED).nativeness >= 4


def read_data(name: str) -> Any:
    return json.loads(gzip.decompress((DATA / f"{name}.json.gz").read_bytes()))


@cache
def load_language(code: str) -> Language:
    data = read_data(f"languages/{code}")
    usage: dict[str, Usage] = {}
    for digits, words in data["usage"].items():
        usage.update(dict.fromkeys(words.split(), Usage(*map(int, digits))))
    return Language(code, usage, data["spelling"])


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
