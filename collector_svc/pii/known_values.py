"""Masks values that are known to be personal wherever else they appear in a run."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from collector_svc.pii.escapes import Decoded, rewrite
from collector_svc.pii.findings import (
    IDENTITY,
    LONGEST_PERSONAL_VALUE,
    PERSON,
    Finding,
    Masked,
    without_overlaps,
)
from collector_svc.pii.names.lexicon import UNKNOWN, is_common_in_some_language, load_lexicon
from collector_svc.pii.wordlists import technical_words, words

MAX_VALUES = 256
_SHORT = 100  # texts under this length are searched together, even if they hold escapes
_LONG, _AT_ONCE = 4096, 256  # bound the copies that searching together makes
_NOBODY_IN_PARTICULAR = words("nobody_in_particular")
_REPLACEMENT = re.compile(r"<[A-Z][A-Z0-9_]*>|\bhash:\w+:[0-9a-f]+")
_FIRST_UNSPACED_SCRIPT = "\u0e00"


class KnownValues:
    """Keeps the first MAX_VALUES of the (value, entity) pairs that could identify someone."""

    __slots__ = ("_entities",)

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._entities: dict[str, str] = {}
        for value, entity in pairs:
            if len(self._entities) >= MAX_VALUES:
                break
            if len(value) <= LONGEST_PERSONAL_VALUE:
                folded = _fold(Decoded(value).text).strip()
                if _is_identifying(folded, entity):
                    self._entities.setdefault(folded, entity)

    def __bool__(self) -> bool:
        return bool(self._entities)

    def occur_in(self, texts: Iterable[str]) -> bool:
        together, alone = list[str](), list[str]()
        for text in texts:
            is_small = len(text) < _SHORT or (len(text) < _LONG and _is_plain(text))
            (together if is_small else alone).append(text)
        pages = ("\n".join(together[at : at + _AT_ONCE]) for at in range(0, len(together), _AT_ONCE))
        return any(self.replace(text).entities for text in chain(pages, alone))

    def replace(self, text: str) -> Masked:
        if not self._entities:
            return Masked(text)
        source = None if _is_plain(text) else Decoded(text)
        folded = _fold(source.text if source else text)
        found: list[Finding] = []
        for value in self._entities:
            if value in folded:
                found += _whole_words(folded, value, self._entities[value])
        if not found:
            return Masked(text)
        source = source or Decoded(text)
        taken = bytearray(len(source.text))
        for match in _REPLACEMENT.finditer(source.text):
            taken[match.start() : match.end()] = b"\1" * len(match[0])
        found = without_overlaps(f for f in found if not (taken[f.start] or taken[f.end - 1]))
        return Masked(rewrite(source, found), tuple(f.type for f in found)) if found else Masked(text)


def _is_plain(text: str) -> bool:
    return text.isascii() and "\\" not in text and "%" not in text and ("#" not in text or "&#" not in text)


def _fold(text: str) -> str:
    """Lower case of the same length (İ alone would grow), with a form's `+` read as a space."""
    return text.replace("İ", "i").lower().replace("+", " ")


def _is_identifying(value: str, entity: str) -> bool:
    if value.isdigit():
        return len(value) >= 5 and len(value.strip("0")) > 1
    shortest = 2 if value >= _FIRST_UNSPACED_SCRIPT else 3 if entity == PERSON else 4
    return len(value) >= shortest and any(map(str.isalnum, value)) and not _is_common(value, entity)


def _is_common(value: str, entity: str) -> bool:
    """Masking such a word across the run would garble it, and would tell what the hidden value was."""
    if entity in (PERSON, IDENTITY):
        return _is_an_everyday_word(value)  # but two such words can be a name
    return all(_is_an_everyday_word(word) or is_common_in_some_language(word) for word in value.split())


def _is_an_everyday_word(word: str) -> bool:
    if word in _NOBODY_IN_PARTICULAR or word in technical_words():
        return True
    return word.isalpha() and load_lexicon().get(word, UNKNOWN).is_ordinary


def _whole_words(text: str, value: str, entity: str) -> Iterator[Finding]:
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        before, after = text[max(0, start - 2) : start], text[end : end + 2]
        if not _continues(value[0], before[::-1]) and not _continues(value[-1], after):
            yield Finding(start, end, entity)
        start = text.find(value, end)


def _continues(edge: str, beyond: str) -> bool:
    """Whether the word or decimal number that has this character at its edge goes on."""
    if edge.isdigit() and beyond[:1] == "." and beyond[1:].isdigit():
        return True
    return beyond[:1].isalnum() and max(edge, beyond[0]) < _FIRST_UNSPACED_SCRIPT
