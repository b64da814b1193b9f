"""Runs the detectors that the settings ask for, and reconciles what they find."""

import functools
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate

import re2

from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import BINARY_DATA, DENY_LIST, PERSON, Finding, without_overlaps
from collector_svc.pii.names.finder import NameFinder
from collector_svc.pii.patterns.built_in import built_in_rules, content_rules
from collector_svc.pii.patterns.rules import PatternRule, PatternRules
from collector_svc.pii.settings import DetectionSettings

_MATCH_SECONDS = 1.0
# Scripts written without spaces have no word boundaries to respect.
_WORD_CHARACTER = r"[^\W_\u0e00-\U0010ffff]"
_ACCENTS = re.compile("[\u0300-\u036f]")
_GAP_CHARACTER = r"[\s'’‘ʼ`´_\u200b\u2010-\u2015-]"
_GAP = re.compile(f"{_GAP_CHARACTER}+")
_PIECES = re.compile(rf"(?<=.){_GAP_CHARACTER}+(?=.)|.")


def _any_phrase(phrases: list[str]) -> str:
    longest_first = sorted(phrases, key=len, reverse=True)
    choices = "|".join(r"\s+".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return f"(?i)(?<!{_WORD_CHARACTER})(?:{choices})(?!{_WORD_CHARACTER})"


@functools.cache
def _accented_forms() -> dict[str, str]:
    forms: defaultdict[str, str] = defaultdict(str)
    for letter in map(chr, (*range(0xC0, 0x530), *range(0x1E00, 0x2000))):
        if (bare := _bare(letter)) != letter and len(bare) == 1:
            forms[bare] += letter
    return forms


def _bare(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def _loosely(phrase: str, for_gate: bool) -> str:
    """A pattern for the phrase however it is spaced, accented or apostrophised."""
    parts = []
    for piece in _PIECES.findall(unicodedata.normalize("NFC", _bare(phrase.lower()))):
        if _GAP.fullmatch(piece):
            parts.append(r"[\s'`?_-]*" if for_gate else f"{_GAP_CHARACTER}*")
        elif for_gate:
            has_accents = piece in _accented_forms()
            parts.append(
                rf"[{piece}?]\??"
                if has_accents and piece.isascii()
                else re2.escape(piece)
                if piece.isascii()
                else r"\?+"
            )
        else:
            parts.append(f"[{re.escape(piece)}{_accented_forms().get(piece, '')}]{_ACCENTS.pattern}*")
    return "".join(parts)


def deny_rules(phrases: list[str]) -> list[PatternRule]:
    if not phrases:
        return []
    longest_first = sorted(phrases, key=len, reverse=True)
    gate, exact = ("|".join(_loosely(each, for_gate) for each in longest_first) for for_gate in (True, False))
    pattern = f"(?i)(?<!{_WORD_CHARACTER})(?:{exact})(?!{_WORD_CHARACTER})"
    return [PatternRule(DENY_LIST, f"(?i){gate}", pattern, reach=len(longest_first[0]), confident=False)]


class AllowList:
    def __init__(self, values: list[str], patterns: list[str]) -> None:
        self._values = re.compile(_any_phrase(values)) if values else None
        self._patterns = []
        if patterns:
            import regex

            self._patterns = [regex.compile(pattern, regex.IGNORECASE) for pattern in patterns]

    def covers(self, value: str) -> bool:
        if self._values and self._values.fullmatch(value):
            return True
        return any(pattern.fullmatch(value, timeout=_MATCH_SECONDS) for pattern in self._patterns)

    def filter(self, text: str, found: list[Finding]) -> list[Finding]:
        """Drop what lies wholly inside an allowed value, such as the name in an allowed address."""
        allowed = [match.span() for match in self._values.finditer(text)] if self._values else []
        if self._patterns:
            allowed += [(f.start, f.end) for f in found if self.covers(text[f.start : f.end])]
        if not allowed:
            return found
        allowed.sort()
        starts = [start for start, _ in allowed]
        furthest_end = list(accumulate((end for _, end in allowed), max, initial=0))
        return [
            f for f in found if f.type == DENY_LIST or furthest_end[bisect_right(starts, f.start)] < f.end
        ]


LONGEST_PERSONAL_VALUE = 256
_AROUND_A_GAP = 80  # covers the escape or the line of base64 that it cut


class Detector:
    def __init__(self, settings: DetectionSettings) -> None:
        self.allowed = AllowList(settings.allow_list, settings.allow_patterns)
        rules = [*built_in_rules(settings.entities), *deny_rules(settings.deny_list)]
        self._rules = PatternRules(rules)
        self._content_rules = functools.cache(
            lambda: PatternRules([*rules, *content_rules(settings.entities)])
        )
        self._names = NameFinder(settings.names) if PERSON in settings.entities else None
        self._presidio: Callable[[str], list[Finding]] | None = None
        if settings.recognizers or settings.countries:
            # Presidio imports spaCy: seconds and a hundred megabytes that other configs do not pay.
            from collector_svc.pii.presidio_patterns import PresidioPatterns

            self._presidio = PresidioPatterns(settings.recognizers, settings.countries).find

    def find(self, source: Decoded, names: bool) -> list[Finding]:
        """Findings in the decoded text, in order and without overlaps."""
        found = (self._content_rules() if names else self._rules).find(source)
        if self._presidio:
            found = self._presidio(source.text) + found
        if names and self._names:
            found += self._names.find(source.text)
        if found:
            found = list(self.allowed.filter(source.text, found))
        for gap in source.gaps:  # nothing has read what it stands for, so no list can allow it
            end = min(gap + _AROUND_A_GAP, len(source.text))
            found.append(Finding(max(gap - _AROUND_A_GAP, 0), end, BINARY_DATA, confident=False))
        return without_overlaps(found) if found else found

    def personal_values(self, text: str, found: list[Finding]) -> tuple[tuple[str, str], ...]:
        values: dict[str, str] = {}
        for finding in found:
            if finding.confident and finding.end - finding.start <= LONGEST_PERSONAL_VALUE:
                value = text[finding.start : finding.end]
                forms = self._names.forms(value) if finding.type == PERSON and self._names else [value]
                values.update({form: finding.type for form in forms if not self.allowed.covers(form)})
        return tuple(values.items())
