"""The lists of `words.yaml`, and the words of software."""

import re
import unicodedata
from functools import cache
from pathlib import Path

from collector_svc.settings.yaml_file import read_packaged

LISTS = read_packaged(__package__, "words.yaml")

FILE = Path(__file__).with_name("technical_words.txt")

# `HTTPServer2go` is HTTP, Server, 2 and go.
pieces = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+").findall

_PLAIN_LETTERS = str.maketrans("łŁøØ", "lLoO") | dict.fromkeys(range(0x300, 0x370))
INTRODUCTIONS = tuple(pattern for patterns in LISTS["introductions"].values() for pattern in patterns)


def words(name: str) -> frozenset[str]:
    return frozenset(LISTS[name])


def any_of(text: str) -> str:
    """A pattern for any of these space-separated patterns. Write a space within one as `\\s`."""
    return f"(?:{'|'.join(text.split())})"


@cache
def technical_words() -> frozenset[str]:
    """They say nothing of a person. `python -m training.vocabulary` builds the file."""
    return frozenset(FILE.read_text(encoding="utf-8").split())


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFD", text).translate(_PLAIN_LETTERS)


# Words with a fixed role around names.
TITLES = words("titles")
PARTICLES = words("particles")
FUNCTION_WORDS = words("function_words")
CALENDAR = words("calendar")
AFTER_A_SUBJECT = words("after_a_subject")
SOFTWARE = words("software")
INTRODUCING_WORDS = words("introductions")
