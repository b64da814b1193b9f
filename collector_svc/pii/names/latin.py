"""The built-in tagger for names in Latin script: score the few words that could be one, then grow them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

from collector_svc.cache import Cache
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names import extent, features
from collector_svc.pii.names.extent import Extent
from collector_svc.pii.names.features import WORD, Word
from collector_svc.pii.names.language_guess import load_guesser
from collector_svc.pii.names.languages import ENGLISH
from collector_svc.pii.names.model import Model, load_model
from collector_svc.pii.names.passages import utterances_at
from collector_svc.pii.names.vocabulary import AFTER_A_SUBJECT, CALENDAR, INTRODUCING_WORDS, SOFTWARE, TITLES

_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(128)) + b" " * 128
_LETTERS_AND_DIGITS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(128)) + b" " * 128
_CACHED_WORD_BYTES = 8 * 1024 * 1024
# Up to this many distinct words are searched for one by one; more take a single pass.
_FEW_WORDS = 48
# Context seldom adds more than this to a word's log-odds, so weaker words are not even looked at.
_MOST_FROM_CONTEXT = 0.75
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
    def __init__(self, model_for: Callable[[str], Model] = load_model) -> None:
        self._model_for = model_for
        self._english = model_for(ENGLISH)
        self._guesser = load_guesser()
        self._is_notable = Cache[bytes, bool](
            lambda word: self._is_notable_in_english(word.decode()),
            _CACHED_WORD_BYTES,
            lambda word, _: len(word) + 100,
        )

    def find(self, text: str) -> list[Finding]:
        found: list[Finding] = []
        done = 0
        for model, (start, end) in self._candidates(text):
            if start >= done and (finding := _name_at(model, text, start, end, done)):
                found.append(finding)
                done = finding.end
        return found

    def _candidates(self, text: str) -> Iterable[tuple[Model, Extent]]:
        """One pass settles English. Only an utterance with a foreign word in it is read again."""
        if not (notable := self._notable_words(text)):
            return ()
        spans = _positions(text, notable)
        if foreign := set(filter(self._guesser.is_foreign, notable)):
            return self._by_language(text, spans, foreign)
        return zip(repeat(self._english), spans)

    def _notable_words(self, text: str) -> set[str]:
        if text.isascii():
            words = text.encode().translate(_LETTERS_ONLY).split()
            return set(map(bytes.decode, filter(self._is_notable.__getitem__, words)))
        return {word for word in set(WORD.findall(text)) if self._is_notable[word.encode()]}

    def _is_notable_in_english(self, spelled: str) -> bool:
        return self._guesser.is_foreign(spelled) or _may_start_a_name(self._english, spelled)

    def _by_language(self, text: str, spans: list[Extent], foreign: set[str]) -> Iterator[tuple[Model, Extent]]:
        done = 0
        for start, utterance in utterances_at(text, [a for a, b in spans if text[a:b] in foreign]):
            words = set(WORD.findall(utterance))
            if (language := self._guesser.guess(words)) == ENGLISH:
                continue
            yield from zip(repeat(self._english), spans[done : bisect_left(spans, (start, 0))])
            done = bisect_left(spans, (start + len(utterance), 0))
            model = self._model_for(language)
            wanted = {word for word in words if _may_start_a_name(model, word)}
            yield from ((model, (start + a, start + b)) for a, b in _positions(utterance, wanted))
        yield from zip(repeat(self._english), spans[done:])


def _is_a_cue(spelled: str) -> bool:
    return spelled in TITLES or spelled.lower() in INTRODUCING_WORDS


def _may_start_a_name(model: Model, spelled: str) -> bool:
    readings = (
        [model.words[spelled], model.words[spelled.lower()]] if spelled.isupper() else [model.words[spelled]]
    )
    return _is_a_cue(spelled) or any(
        word.score is not None and word.score > model.threshold(word) - _MOST_FROM_CONTEXT
        for word in readings
    )


def _name_at(model: Model, text: str, start: int, end: int, earliest: int) -> Finding | None:
    spelled = text[start:end]
    if _is_a_cue(spelled):
        span = extent.introduced(model, text, start, end)
        return Finding(*span, PERSON) if span else None
    word = model.words[spelled]
    if word.token in SOFTWARE or (word.score is None and word.shape != "X"):
        return None
    if _is_in_code(text, start, end):
        return _pair_at(model, text, start, end)
    casing = "mixed" if word.shape == "Xx" else features.casing_around(text, start, end)
    word = model.read(spelled, casing)
    if word.score is None:
        return None
    if word.shape == "X" and not word.entry.likeness:
        return _pair_at(model, text, start, end)
    log_odds, threshold = word.score + model.casing_score(word, casing), model.threshold(word)
    if log_odds <= threshold - _MOST_FROM_CONTEXT:
        return None
    around = [model.read(token, casing) for token in features.neighbours(text, start, end)]
    if _is_plain_english(word, *around[1:]):
        return None
    log_odds += model.context_score(word, around)
    if log_odds < threshold:
        return None
    if log_odds < _LABEL_LOG_ODDS and (_is_label(model, text) or _is_a_keyword(text, start, end)):
        return None
    span = extent.whole_name(model, text, (start, end), earliest, casing)
    return Finding(*span, PERSON, confident=log_odds >= _CONFIDENT_LOG_ODDS and span != (start, end))


def _pair_at(model: Model, text: str, start: int, end: int) -> Finding | None:
    span = extent.joined_pair(model, text, start, end)
    return Finding(*span, PERSON, confident=False) if span else None


def _is_label(model: Model, text: str) -> bool:
    if not _LABEL.fullmatch(text):
        return False
    # Unless it could be a full name, on its own.
    return " " not in text or any(model.words[word].score is None for word in text.split())


def _is_a_keyword(text: str, start: int, end: int) -> bool:
    """A key, or a string of one word in lower case, which is usually one of a program's fixed choices."""
    is_quoted = start > 0 and text[start - 1] in "\"'" and text.startswith(text[start - 1], end)
    return is_quoted and (text[start].islower() or text.startswith(":", end + 1))


def _positions(text: str, words: set[str]) -> list[Extent]:
    if len(words) > _FEW_WORDS or not text.isascii():
        return [match.span() for match in WORD.finditer(text) if match[0] in words] if words else []
    # With the digits kept, the letters inside a hexadecimal id are not found.
    spaced = b" %b " % text.encode().translate(_LETTERS_AND_DIGITS)
    spans = []
    for word in words:
        padded = b" %b " % word.encode()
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
