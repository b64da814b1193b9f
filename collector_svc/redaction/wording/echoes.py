"""Finds where text that is about to leave repeats a run's hidden content."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from collector_svc.cache import Cache
from collector_svc.genai.tags import REDACTED
from collector_svc.redaction.wording.words import joined

Echoes = frozenset[tuple[str, str, str]]  # three words in a row, in lower case

_WORD = re.compile(r"<[A-Z_]+>|\w+(?:[-./'’]\w+)*")
_ESCAPED_SPACE = re.compile(r"\\{1,8}[ntr]")
_WORTH_A_FIRST_LOOK = 32
_CACHED_BYTES = 2 * 1024 * 1024
_PAGE = 256 * 1024
_OVERLAP = 16 * 1024  # longer than any three words that can leave


def _triples(words: list[str]) -> Iterator[tuple[str, str, str]]:
    return zip(words, words[1:], words[2:], strict=False)


def _words(text: str) -> list[str]:
    return _WORD.findall(_ESCAPED_SPACE.sub("  ", text.lower()))


_triples_of = Cache[str, list[tuple[str, str, str]]](
    lambda phrase: [triple for part in phrase.split(REDACTED) for triple in _triples(_words(part))],
    _CACHED_BYTES,
    lambda phrase, triples: len(phrase) + 150 * (1 + len(triples)),
)


def find_echoes(phrases: Iterable[str], hidden: Iterable[str]) -> Echoes:
    """`hidden` is read only if a phrase has three words."""
    wanted = set(chain.from_iterable(map(_triples_of.__getitem__, set(phrases))))
    found: set[tuple[str, str, str]] = set()
    if wanted:
        for page in map(str.lower, _pages(hidden)):
            sought = wanted - found
            if len(sought) <= _WORTH_A_FIRST_LOOK:
                # Searching is many times faster than splitting into words, and mostly finds nothing.
                sought = {triple for triple in sought if all(word in page for word in triple)}
            if sought:
                found |= sought.intersection(_triples(_words(page)))
    return frozenset(found)


def _pages(texts: Iterable[str]) -> Iterator[str]:
    """Short texts joined and long ones cut, since a list of words is twenty times the size of its text."""
    page, size = [], 0
    for text in texts:
        for start in range(0, len(text), _PAGE):
            page.append(text[start : start + _PAGE + _OVERLAP])
            size += len(page[-1])
            if size >= _PAGE:
                yield "\n".join(page)
                page, size = [], 0
    yield "\n".join(page)


def without_echoes(text: str, echoes: Echoes) -> str:
    found = list(_WORD.finditer(_ESCAPED_SPACE.sub(lambda each: " " * len(each[0]), text)))
    parts, end = list[str](), 0
    for index, triple in enumerate(_triples([word[0].lower() for word in found])):
        if triple in echoes:
            if not parts or found[index].start() >= end:
                parts += text[end : found[index].start()], REDACTED
            end = found[index + 2].end()
    return joined("".join(parts) + text[end:])
