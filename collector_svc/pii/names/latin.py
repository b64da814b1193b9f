"""The built-in tagger for names in Latin script: score the few words that could be one, then grow them."""

import re
from collections.abc import Iterable

from collector_svc.cache import Cache
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names import extent, features
from collector_svc.pii.names.features import WORD, Word
from collector_svc.pii.names.model import load_model
from collector_svc.pii.names.vocabulary import AFTER_A_SUBJECT, CALENDAR, SOFTWARE, TITLES

_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(128)) + b" " * 128
_CACHED_WORD_BYTES = 8 * 1024 * 1024
# Up to this many distinct words are searched for one by one; more take a single pass.
_FEW_WORDS = 48
_CUES = TITLES | {"name", "Name"}
# Context seldom adds more than this to a word's log-odds, so weaker words are not even looked at.
_MOST_FROM_CONTEXT = 1.0
_CONFIDENT_LOG_ODDS = 1.0
# A few words with no sentence around them are usually a span's or an agent's name.
_LABEL = re.compile(r"[\w.-]{1,40}(?: [\w.-]{1,40}){0,3}(?<!\.)")
_LABEL_LOG_ODDS = 0.0

_CODE_BEFORE = re.compile(r"(?:[_\d@#$<]|[a-z\d]{3}\.|::|\d[A-Za-z]?-)\Z")
_CODE_AFTER = re.compile(
    r"[_\d=]|\((?![A-Z][a-z]+\)|\d+\))|\.[a-z]{2}|::|(?:-[A-Za-z]{1,12}){0,3}[-:]v?\d|[ /]v?\d+\.\d"
)
_JOINERS = frozenset("./\\-")


class LatinTagger:
    def __init__(self) -> None:
        self._model = load_model()
        self._may_start = Cache[bytes, bool](
            lambda word: self._may_start_a_name(word.decode()),
            _CACHED_WORD_BYTES,
            lambda word, _: len(word) + 100,
        )

    def find(self, text: str) -> list[Finding]:
        found: list[Finding] = []
        done = 0
        for start, end in self._candidates(text):
            if start >= done and (finding := self._name_at(text, start, end, done)):
                found.append(finding)
                done = finding.end
        return found

    def _candidates(self, text: str) -> Iterable[tuple[int, int]]:
        if text.isascii():
            spaced = text.encode().translate(_LETTERS_ONLY)
            wanted = list(set(filter(self._may_start.__getitem__, spaced.split())))
            if not wanted:
                return ()
            if len(wanted) <= _FEW_WORDS:
                return _positions(b" " + spaced + b" ", wanted)
        wanted_words = set(filter(self._may_start_a_name, set(WORD.findall(text))))
        return (
            [match.span() for match in WORD.finditer(text) if match[0] in wanted_words]
            if wanted_words
            else ()
        )

    def _may_start_a_name(self, spelled: str) -> bool:
        score = self._model.words[spelled].score
        return spelled in _CUES or (score is not None and score > self._model.threshold - _MOST_FROM_CONTEXT)

    def _name_at(self, text: str, start: int, end: int, earliest: int) -> Finding | None:
        model, spelled = self._model, text[start:end]
        if spelled in _CUES:
            span = extent.introduced(model, text, start, end)
            return Finding(*span, PERSON) if span else None
        word = model.words[spelled]
        if word.score is None or word.token in SOFTWARE:
            return None
        if _is_in_code(text, start, end) or (spelled.isupper() and not word.entry.likeness):
            span = extent.joined_pair(model, text, start, end)
            return Finding(*span, PERSON, confident=False) if span else None
        around = [model.words[token] for token in features.neighbours(text, start, end)]
        if _is_plain_english(word, *around[1:]):
            return None
        log_odds = word.score + model.context_score(word, around)
        if log_odds < model.threshold or (log_odds < _LABEL_LOG_ODDS and self._is_label(text)):
            return None
        span = extent.whole_name(model, text, start, end, earliest)
        return Finding(*span, PERSON, confident=log_odds >= _CONFIDENT_LOG_ODDS and span != (start, end))

    def _is_label(self, text: str) -> bool:
        if not _LABEL.fullmatch(text):
            return False
        # Unless it could be a full name, on its own.
        return " " not in text or any(self._model.words[word].score is None for word in text.split())


def _positions(spaced: bytes, words: list[bytes]) -> list[tuple[int, int]]:
    spans = []
    for word in words:
        padded = b" " + word + b" "
        at = spaced.find(padded)
        while at >= 0:
            spans.append((at, at + len(word)))
            at = spaced.find(padded, at + 1)
    return sorted(spans)


def _is_plain_english(word: Word, left: Word, right: Word, far_right: Word) -> bool:
    """A date's "Thu, 31", or an everyday word that has a capital only because it opens a clause."""
    if word.token in CALENDAR:
        return "0" in (left.token, right.token, far_right.token) or right.token in CALENDAR
    opens_a_clause = left.kind == "." and left.token != "," and right.kind.startswith("x")
    is_a_subject = right.token in AFTER_A_SUBJECT or right.token.endswith("ed")
    return opens_a_clause and word.entry.is_ordinary and word.entry.frequency >= 3 and not is_a_subject


def _is_in_code(text: str, start: int, end: int) -> bool:
    """Whether the word is part of an identifier, a path, a call or a versioned product's name."""
    if _CODE_AFTER.match(text, end):
        return True
    before = text[start - 1 : start]
    if before not in " \n" and _CODE_BEFORE.search(text, max(0, start - 4), start):
        return True
    is_joined = before in _JOINERS or (text[end : end + 1] in _JOINERS and text[end + 1 : end + 2].isalnum())
    return is_joined and text[start].islower()
