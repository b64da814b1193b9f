"""The user's allow list and deny list."""

import re
from bisect import bisect_right
from itertools import accumulate

import re2

from collector_svc.pii.findings import DENY_LIST, Finding
from collector_svc.pii.patterns.rules import PatternRule

_MATCH_SECONDS = 1.0
# Scripts written without spaces have no word boundaries to respect.
_WORD_CHARACTER = r"[^\W_\u0e00-\U0010ffff]"


def _any_phrase(phrases: list[str]) -> str:
    longest_first = sorted(phrases, key=len, reverse=True)
    choices = "|".join(r"\s+".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return f"(?i)(?<!{_WORD_CHARACTER})(?:{choices})(?!{_WORD_CHARACTER})"


def deny_rules(phrases: list[str]) -> list[PatternRule]:
    if not phrases:
        return []
    as_gated = (phrase.encode("ascii", "replace").decode().split() for phrase in phrases)
    gate = "|".join(r"\s+".join(map(re2.escape, words)) for words in as_gated)
    return [
        PatternRule(
            DENY_LIST, f"(?i){gate}", _any_phrase(phrases), reach=max(map(len, phrases)), confident=False
        )
    ]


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
