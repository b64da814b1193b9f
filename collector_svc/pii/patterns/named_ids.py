"""Identifiers whose kind is named before them, as in "my TFN is 876 543 210". Presidio checks their form."""

import re
from dataclasses import dataclass
from functools import cache

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import NATIONAL_ID, Finding
from collector_svc.pii.patterns.cues import as_gated
from collector_svc.pii.patterns.rules import Match, PatternRule, text_before
from collector_svc.pii.technical_words import pieces, technical_words
from collector_svc.pii.wordlists import words
from collector_svc.settings.yaml_file import read_packaged

_REACH = 40  # from a cue to its number
_LONGEST_CUE = 64
_AROUND = 24  # for letters that are set apart from the digits, as on a number plate
_SHORTEST = 5
_FILLERS = words("key_fillers") | {"card", "code", "numbers"}
_has_a_digit = re.compile(r"\d").search
_NUMBER = r"(?<![A-Za-z\d])[A-Za-z]{0,32}+\d[A-Za-z\d]{0,64}+(?:[ .+-]\d[A-Z\d]{0,9}){0,7}"


def words_of(text: str) -> list[str]:
    return [each.lower() for each in pieces(text)]


@cache
def _recognizers_by_cue() -> dict[str, list[str]]:
    by_cue: dict[str, list[str]] = {}
    for name, cues in read_packaged(__package__, "presidio_cues.yaml").items():
        for cue in cues:
            by_cue.setdefault(cue, []).append(name)
    return by_cue


def _named_in(before: str, reach: int) -> list[str]:
    """A word that software also uses, such as "policy", names only what follows it directly."""
    said = words_of(before)
    named: list[str] = []
    is_beside, distance = True, 0
    for end in range(len(said), 0, -1):
        for start in range(max(0, end - 5), end):
            cue = " ".join(said[start:end])
            if is_beside or cue not in technical_words():
                named += _recognizers_by_cue().get(cue, ())
        word = said[end - 1]
        is_beside = is_beside and (len(word) <= 3 or word in _FILLERS) and not word.isdigit()
        distance += len(word) + 1
        if not is_beside and distance > reach:
            break
    return list(dict.fromkeys(named))


_named_by_key: Cache[str, list[str]] = Cache(lambda key: _named_in(key, 0), 4096)


def _recognized(names: list[str], text: str) -> list[Finding]:
    # Presidio imports spaCy: a second and 65 MiB that other traffic does not pay.
    from collector_svc.pii.presidio_patterns import find_with

    EFFORT.spend(150 * len(names))
    return [each for each in find_with(names, text) if each.end - each.start >= _SHORTEST]


def entity_by_key(key: str, value: str) -> str | None:
    """The kind of identifier that a key names, if its whole value has that form."""
    if (
        not _SHORTEST <= len(value) <= 64
        or not _has_a_digit(value)
        or not (named := _named_by_key[key[-64:]])
    ):
        return None
    return next(
        (each.type for each in _recognized(named, value) if each.end - each.start == len(value)), None
    )


@dataclass(frozen=True)
class _NamedIdRule(PatternRule):
    def findings(self, match: Match, source: Decoded) -> list[Finding]:
        EFFORT.spend(30)
        named = _named_in(text_before(match, _REACH + _LONGEST_CUE), _REACH)
        if not named:
            return []
        offset = max(0, match.start() - _AROUND)
        return [
            Finding(offset + each.start, offset + each.end, each.type)
            for each in _recognized(named, source.text[offset : match.end() + _AROUND])
            if offset + each.start < match.end() and offset + each.end > match.start()
        ][:1]


def named_id_rule() -> PatternRule:
    def gate(cues: list[str]) -> str:
        return as_gated(f"(?:{'|'.join(cues)})").replace(" ", "[^a-z]{0,2}")

    common = gate([cue for cue in _recognizers_by_cue() if cue in technical_words()])
    rare = gate([cue for cue in _recognizers_by_cue() if cue not in technical_words()])
    beside = rf"{common}(?:[^a-z\d]+(?:[a-z]{{1,3}}|{'|'.join(sorted(_FILLERS))}))*[^a-z\d]+[a-z]{{0,8}}\d"
    return _NamedIdRule(
        NATIONAL_ID,
        rf"(?i)(?:^|[^a-z])(?:{rare}[^a-z]\D{{0,{_REACH}}}\d|{beside})",
        _NUMBER,
        reach=96,
        hint=rf"(?i)(?:^|[^a-z])(?:{rare}[^a-z]|{beside})",
    )
