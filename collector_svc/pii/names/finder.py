"""Sends each script in a text to the detector that can read it."""

import re
from functools import cached_property
from typing import Protocol

from collector_svc.effort import EFFORT
from collector_svc.pii.findings import UNSCANNED_TEXT, Finding
from collector_svc.pii.names.features import WORD
from collector_svc.pii.names.latin import LatinTagger
from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.names.vocabulary import PARTICLES, SOFTWARE
from collector_svc.pii.settings import NameSettings

_CYRILLIC_WORD = re.compile("[\u0400-\u052f]{2}")
# Neither Latin nor Cyrillic, nor the symbols and mathematical alphabets that Unicode counts as letters.
_OTHER_LETTER = (
    r"[^\W\d_\x00-\u036f\u0400-\u052f\u1d00-\u1eff\u2000-\u2bff\ufb00-\ufb06\U0001d400-\U0001d7ff]"
)
# Vowel signs and joiners, which are part of a word without being letters.
_MARK = r"[\u0591-\u05c7\u064b-\u065f\u0900-\u0dff\u0e31-\u0ecd\u102b-\u103e\u17b6-\u17d3\u200c\u200d]"
# The words that would say what a number is were not read, so a number beside them goes too.
_IN_A_NUMBER = "[0-9A-Za-z+#*./_-]"
_HAS_FOUR_DIGITS = rf"(?={_IN_A_NUMBER}{{0,32}}?[0-9](?:[ -]?[0-9]){{3}})"
_NUMBER = rf"{_HAS_FOUR_DIGITS}{_IN_A_NUMBER}{{1,64}}(?<![.])(?:[ -][0-9]{{2,8}}){{0,5}}"
_OTHER_WORDS = re.compile(
    rf"(?:(?<!{_IN_A_NUMBER}){_NUMBER} ?)?{_OTHER_LETTER}(?:{_MARK}|(?:[:：= ]{{0,2}}{_NUMBER})| ?{_OTHER_LETTER})*"
)
_MAY_HAVE_OTHER_SCRIPTS = re.compile(
    "[\u0370-\u03ff\u0530-\u1fff\u2c00-\ufdff\ufe70-\U0001d3ff\U0001e000-\U0001efff\U00020000-\U0003ffff]"
)
_LAST_GREEK_LETTER = "\u03ff"


class Tagger(Protocol):
    def find(self, text: str) -> list[Finding]: ...


class NameFinder:
    def __init__(self, settings: NameSettings) -> None:
        self._mask_other_scripts = settings.other_scripts == "mask"
        self._engine: Tagger | None = None
        if settings.engine != "builtin":
            # Now rather than on first need, so that a missing model stops the start.
            from collector_svc.pii.names.engines import EngineTagger

            self._engine = EngineTagger(settings)

    def find(self, text: str) -> list[Finding]:
        found = self._latin.find(text)
        if text.isascii():
            return found
        if _CYRILLIC_WORD.search(text):
            found += self._cyrillic.find(text)
        if self._mask_other_scripts and _MAY_HAVE_OTHER_SCRIPTS.search(text):
            EFFORT.spend(len(text))
            found += [
                Finding(*match.span(), UNSCANNED_TEXT, confident=False)
                for match in _OTHER_WORDS.finditer(text)
                if len(match[0]) > 1 or match[0] > _LAST_GREEK_LETTER  # a lone Greek letter is a symbol
            ]
        return found

    def forms(self, name: str) -> list[str]:
        """The name and its parts, less any that would also mask an everyday word: Day, Will."""
        parts = re.findall(r"[^\W\d_]{3,}", name)
        return [form for form in dict.fromkeys([name, *parts]) if _is_distinctive(form)]

    @cached_property
    def _latin(self) -> Tagger:
        return self._engine or LatinTagger()

    @cached_property
    def _cyrillic(self) -> Tagger:
        from collector_svc.pii.names.russian import load_russian_tagger  # numpy, and the model's memory

        return load_russian_tagger()


def _is_distinctive(form: str) -> bool:
    if not WORD.fullmatch(form):
        return True
    word = form.lower()
    entry = load_lexicon().get(word, UNKNOWN)
    return not entry.is_ordinary and entry.frequency < 3 and word not in PARTICLES and word not in SOFTWARE
