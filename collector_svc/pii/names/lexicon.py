"""What is known about a word out of context. `training/` builds the file."""

import gzip
from functools import cache
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).with_name("data")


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
_ENDINGS = ("s", "er", "ers", "or", "ors", "ed", "ing", "ings", "able", "izer")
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
