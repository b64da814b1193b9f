"""Identifiers whose kind is named before them, as in "my TFN is 876 543 210". Presidio checks their form."""

import re
from collections.abc import Collection
from functools import cache

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii import keys
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import NATIONAL_ID, Finding
from collector_svc.pii.patterns.rules import Match, PatternRule, as_gated, text_before
from collector_svc.pii.wordlists import pieces, words
from collector_svc.settings.yaml_file import read_packaged

_REACH = 40  # from a cue to its number
_LONGEST_CUE = 64
_AROUND = 24  # for letters that are set apart from the digits, as on a number plate
_SHORTEST = 5
_FILLERS = words("key_fillers") | {"card", "code", "id", "numbers"}
# Digits that could be an identifier, or a part of one, and not merely an amount.
_is_long_enough = re.compile(
    r"\d(?:[ -]?\d){4}|[A-Z][ -]?\d|\d[ -]?[A-Z]|\d[a-z]+\d|[\da-f]:\d|\d\.\d+\.\d"
).search
_PLURAL = re.compile(r"(?<=[A-Z]{2})s\b")
_NUMBER = r"(?<![A-Za-z\d])[A-Za-z]{0,32}+\d[A-Za-z\d]{0,64}+(?:[ .+-]\d[A-Z\d]{0,9}){0,7}"


def words_of(text: str) -> list[str]:
    return [each.lower() for each in pieces(_PLURAL.sub("", text))]


@cache
def _recognizers_by_cue() -> dict[str, list[str]]:
    by_cue: dict[str, list[str]] = {}
    for name, cues in read_packaged(__package__, "presidio_cues.yaml").items():
        for cue in cues:
            by_cue.setdefault(cue, []).append(name)
    return by_cue


def _named_in(said: list[str], first_end: int) -> list[str]:
    """The recognizers of the cues, singular or plural, that have at least this many words up to their end."""
    ends = range(len(said), max(first_end, 1) - 1, -1)
    cues = (" ".join(said[start:end]) for end in ends for start in range(max(0, end - 5), end))
    by_cue = _recognizers_by_cue()
    listed = (by_cue.get(cue) or by_cue.get(cue.removesuffix("s"), []) for cue in cues)
    return list(dict.fromkeys(name for names in listed for name in names))


def _named_by(key: str) -> list[str]:
    said = words_of(key)
    return _named_in(said, len(said) - (bool(said) and said[-1] in _FILLERS))


_named_by_key = Cache(_named_by, 4096)


def is_a_naming_key(key: str) -> bool:
    return bool(keys.entity_of(key) or _named_by_key[key[-64:]])


def _recognized(names: list[str], text: str) -> list[Finding]:
    # Presidio imports spaCy: a second and 65 MiB that other traffic does not pay.
    from collector_svc.pii.presidio_patterns import find_with

    EFFORT.spend(150 * len(names))
    return [each for each in find_with(names, text) if each.end - each.start >= _SHORTEST]


def entity_by_key(key: str, value: str, selected: Collection[str]) -> str | None:
    """The entity that a key says its value is: `user.ssn` gives US_SSN, `max_tokens` nothing."""
    if entity := keys.entity_of(key):
        return entity if entity in selected and keys.could_be(entity, value) else None
    if NATIONAL_ID not in selected or len(value) > 64 or not _is_long_enough(value):
        return None
    named, value = _named_by_key[key[-64:]], value.removesuffix(".0")
    found = _recognized(named, value) if named else ()
    return next((each.type for each in found if each.end - each.start == len(value)), None)


def _named_ids(match: Match, source: Decoded) -> list[Finding]:
    offset = max(0, match.start() - _AROUND)
    if not _is_long_enough(source.text, max(0, match.start() - 4), match.end() + 4):
        return []
    EFFORT.spend(30)
    said = words_of(text_before(match, _REACH + _LONGEST_CUE))
    if not (named := _named_in(said, len(said) + 1 - len(words_of(text_before(match, _REACH + 1))))):
        return []
    return [
        Finding(offset + each.start, offset + each.end, each.type)
        for each in _recognized(named, source.text[offset : match.end() + _AROUND])
        if offset + each.start < match.end() and offset + each.end > match.start()
    ]


def named_id_rule() -> PatternRule:
    cues = as_gated("|".join(_recognizers_by_cue())).replace(" ", "[^a-z]{0,3}")
    cue = f"(?i)(?:^|[^a-z])(?:{cues})s?[^a-z]"
    return PatternRule(NATIONAL_ID, rf"{cue}\D{{0,{_REACH}}}\d", _NUMBER, reach=96, hint=cue, read=_named_ids)
