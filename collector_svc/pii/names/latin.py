"""The built-in tagger for names in Latin script: score the few words that could be one, then grow them."""

import re
from collections.abc import Callable, Iterable
from itertools import repeat

from collector_svc.cache import Cache
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names import extent, features
from collector_svc.pii.names.extent import Extent
from collector_svc.pii.names.features import WORD, Word
from collector_svc.pii.names.language_guess import load_guesser
from collector_svc.pii.names.languages import ENGLISH
from collector_svc.pii.names.model import Model, load_model
from collector_svc.pii.names.passages import utterances
from collector_svc.pii.names.vocabulary import AFTER_A_SUBJECT, CALENDAR, INTRODUCING_WORDS, SOFTWARE, TITLES

_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(128)) + b" " * 128
_CACHED_WORD_BYTES = 8 * 1024 * 1024
# Up to this many distinct words are searched for one by one; more take a single pass.
_FEW_WORDS = 48
# Context seldom adds more than this to a word's log-odds, so weaker words are not even looked at.
_MOST_FROM_CONTEXT = 1.5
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
        """One pass settles English. A text with a foreign word is read again, an utterance at a time."""
        notable = self._notable_words(text)
        if not notable:
            return []
        if self._guesser.foreign_words.isdisjoint(map(str.casefold, notable)):
            return _names(text, zip(repeat(self._english), _positions(text, notable)))
        return _names(text, self._candidates_by_language(text))

    def _notable_words(self, text: str) -> set[str]:
        if text.isascii():
            words = text.encode().translate(_LETTERS_ONLY).split()
            return set(map(bytes.decode, filter(self._is_notable.__getitem__, words)))
        return {word for word in set(WORD.findall(text)) if self._is_notable[word.encode()]}

    def _is_notable_in_english(self, spelled: str) -> bool:
        return spelled.casefold() in self._guesser.foreign_words or _may_start_a_name(self._english, spelled)

    def _candidates_by_language(self, text: str) -> Iterable[tuple[Model, Extent]]:
        for start, utterance in utterances(text):
            words = set(WORD.findall(utterance))
            model = self._model_for(self._guesser.guess(words))
            if model is self._english:
                wanted = {word for word in words if self._is_notable[word.encode()]}
            else:
                wanted = {word for word in words if _may_start_a_name(model, word)}
            for first, last in _positions(utterance, wanted):
                yield model, (start + first, start + last)


def _names(text: str, candidates: Iterable[tuple[Model, Extent]]) -> list[Finding]:
    found: list[Finding] = []
    done = 0
    for model, (start, end) in candidates:
        if start >= done and (finding := _name_at(model, text, start, end, done)):
            found.append(finding)
            done = finding.end
    return found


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
    casing = "mixed" if model.words[spelled].shape == "Xx" else features.casing_around(text, start, end)
    word = model.read(spelled, casing)
    if word.score is None or word.token in SOFTWARE:
        return None
    if _is_in_code(text, start, end) or (word.shape == "X" and not word.entry.likeness):
        span = extent.joined_pair(model, text, start, end)
        return Finding(*span, PERSON, confident=False) if span else None
    log_odds, threshold = word.score + model.casing_score(word, casing), model.threshold(word)
    if log_odds <= threshold - _MOST_FROM_CONTEXT:
        return None
    around = [model.read(token, casing) for token in features.neighbours(text, start, end)]
    if _is_plain_english(word, *around[1:]):
        return None
    log_odds += model.context_score(word, around)
    if log_odds < threshold or (log_odds < _LABEL_LOG_ODDS and _is_label(model, text)):
        return None
    span = extent.whole_name(model, text, (start, end), earliest, casing)
    return Finding(*span, PERSON, confident=log_odds >= _CONFIDENT_LOG_ODDS and span != (start, end))


def _is_label(model: Model, text: str) -> bool:
    if not _LABEL.fullmatch(text):
        return False
    # Unless it could be a full name, on its own.
    return " " not in text or any(model.words[word].score is None for word in text.split())


def _positions(text: str, words: set[str]) -> list[Extent]:
    if len(words) > _FEW_WORDS or not text.isascii():
        return [match.span() for match in WORD.finditer(text) if match[0] in words] if words else []
    spaced = b" %b " % text.encode().translate(_LETTERS_ONLY)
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
