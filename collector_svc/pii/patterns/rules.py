"""A rule is an exact pattern behind a rough one. RE2 tries a whole family of rough ones in a single pass.

A cue is a word that says what a value is. `words.yaml` lists them in every language.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import re2

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import Finding
from collector_svc.pii.wordlists import LISTS, any_of

Extent = tuple[int, int]
Match = re.Match[str]

# Below this length, finding windows costs more than it saves.
_SHORT_TEXT = 256

GATE_OPTIONS = re2.Options()
GATE_OPTIONS.encoding = re2.Options.Encoding.LATIN1
GATE_OPTIONS.never_capture = True
GATE_OPTIONS.log_errors = False
GATE_OPTIONS.max_mem = 12 << 20

MAX_FINDINGS = 100_000  # in one text
_MOST_COMPILED = 1024

# These scripts are written without spaces, so a word or a number may touch them. A wider range would take in
# the Kelvin sign and its like, which match Latin letters when case is ignored.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
_WORD_CHARACTER = rf"[^\W_{UNSPACED}]"
WORD_START, WORD_END = f"(?<!{_WORD_CHARACTER})", f"(?!{_WORD_CHARACTER})"


class TooManyFindingsError(Exception):
    """Keeping them all would take too much memory."""


class Gate:
    """Says which of its RE2 patterns occur in some bytes."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._set = re2.Set.SearchSet(GATE_OPTIONS)
        for pattern in patterns:
            self._set.Add(pattern.encode())
        # RE2 reports running out of memory as "no match". A pattern that always matches tells them apart.
        self._set.Add(b"^")
        self._set.Compile()

    def hits(self, data: bytes) -> list[int]:
        hits: list[int] | None = self._set.Match(data)
        if not hits:
            raise MemoryError
        hits.sort()
        hits.pop()  # the one that always matches
        return hits


def whole_value(match: Match) -> Extent:
    return match.span("value" if "value" in match.re.groupindex else 0)


def only_if(accept: Callable[[Match], object]) -> Callable[[Match], Extent | None]:
    return lambda match: whole_value(match) if accept(match) else None


def text_before(match: Match, length: int) -> str:
    return match.string[max(0, match.start() - length) : match.start()]


def text_after(match: Match, length: int) -> str:
    return match.string[match.end() : match.end() + length]


# On first need, since most rules never meet a text that passes their gate.
_exact = Cache[str, re.Pattern[str]](re.compile, _MOST_COMPILED)
_rough = Cache[str, Any](lambda gate: re2.compile(gate.encode(), GATE_OPTIONS), _MOST_COMPILED)


@dataclass(frozen=True)
class PatternRule:
    entity: str
    gate: str
    """RE2, matching some part of every match of `pattern`. It sees `?` for each non-ASCII character."""
    pattern: str
    """Python's `re`. To stay linear, what can fail after repeating must be bounded or start only once."""
    locate: Callable[[Match], Extent | None] = whole_value
    """Checks a match and says what to mask: by default its `value` group, or else all of it."""
    reach: int = 48
    """How far to either side of the gate's match the pattern needs to see."""
    confident: bool = True
    hint: str = ""
    """RE2, for the single pass in place of a `gate` that would give the automaton too many states to stay cached."""
    read: Callable[[Match, Decoded], list[Finding]] | None = None
    """In place of `entity` and `locate`, where the match says which entity it is, as a key does."""

    def add_findings(self, source: Decoded, data: bytes, found: list[Finding]) -> None:
        taken = {
            (each.start, each.end) for each in found
        }  # by earlier rules, so it need not be checked again
        text, exact = source.text, _exact[self.pattern]
        done = 0
        for start, end in self._windows(data):
            EFFORT.spend((end - start) // 4)
            while done < end and (seen := exact.search(text, max(start, done), end)):
                EFFORT.spend(20)
                # The window's edge may have cut the match short, or looked like a word's end.
                match = seen if end >= len(text) else exact.match(text, seen.start())
                done = (match or seen).end()
                if match and match.span() not in taken:
                    for finding in self._findings(match, source):
                        done = max(done, finding.end)
                        found.append(finding)
                    if len(found) > MAX_FINDINGS:
                        raise TooManyFindingsError

    def _findings(self, match: Match, source: Decoded) -> list[Finding]:
        if self.read:
            return self.read(match, source)
        span = self.locate(match)
        return [Finding(*span, self.entity, self.confident)] if span else []

    def _windows(self, data: bytes) -> list[Extent]:
        if len(data) < _SHORT_TEXT:
            return [(0, len(data))]
        windows: list[Extent] = []
        for hit in _rough[self.gate].finditer(data):
            EFFORT.spend(4)
            start, end = hit.span()
            start = max(0, start - self.reach)
            if windows and start <= windows[-1][1]:
                start = windows.pop()[0]
            windows.append((start, end + self.reach))
        return windows


class PatternRules:
    """Where two rules find the very same text, the earlier one names it.

    A pass needs a state for each combination of its patterns' partial matches. Unlike patterns multiply these until
    they no longer stay cached, which is fifty times as slow, so each family of like ones has its own pass.
    """

    def __init__(self, *families: Sequence[PatternRule]) -> None:
        self._families = [
            (Gate([rule.hint or rule.gate for rule in each]), each) for each in families if each
        ]

    def find(self, source: Decoded) -> list[Finding]:
        # One byte for each character, so that the gate's offsets are the text's.
        data = source.text.encode("ascii", "replace")
        found: list[Finding] = []
        for rule in [rules[index] for gate, rules in self._families for index in gate.hits(data)]:
            EFFORT.spend(2 * data.count(b"?"))  # a gate reads these slowly, since each could be any letter
            rule.add_findings(source, data, found)
        return found


def cue(name: str) -> str:
    """Any word of a list, as a whole word. Match it without regard to case."""
    return f"{cue_at_start(name)}(?:{WORD_END}|(?<=[{UNSPACED}]))"


def cue_at_start(name: str) -> str:
    return f"(?:{WORD_START}|(?=[{UNSPACED}])){cue_anywhere(name)}"


def cue_anywhere(name: str) -> str:
    """Any word of a list, also as part of a compound: `Kundenpasswort`."""
    return any_of(LISTS["cues"][name])


def cue_gate(name: str) -> str:
    return as_gated(cue_anywhere(name))


def as_gated(pattern: str) -> str:
    """The pattern for a gate, which sees `?` for each character outside ASCII."""
    return "".join(character if character.isascii() else r"\?" for character in pattern)


_FILLER = rf"(?:{cue_anywhere('number')}|{cue_anywhere('is')})(?:(?![^\W\d_{UNSPACED}])|(?<=[{UNSPACED}]))\.?"
LINK = rf"(?:[ '’_-]{{0,2}}{_FILLER}){{0,4}}[\s:#=№_-]{{0,4}}"
"""What may stand between a cue and its number: "passport number is"."""
