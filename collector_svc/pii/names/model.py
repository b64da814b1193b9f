"""Two logistic regressions: is this word part of a name, and does the word beside a name belong to it?"""

from functools import cache
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.pii.names import features
from collector_svc.pii.names.features import Casing, Word
from collector_svc.pii.names.languages import ENGLISH, Language, load_language, read_data
from collector_svc.pii.names.lexicon import Entry, Lexicon, load_lexicon, look_up
from collector_svc.pii.wordlists import without_accents

_CACHED_ENGLISH_BYTES = 16 * 1024 * 1024
_CACHED_OTHER_BYTES = 4 * 1024 * 1024
_CACHED_JOINING_WORDS = 4096
_LONGEST_WORD = 32


class Weights(dict[str, float]):
    def __missing__(self, feature: str) -> float:
        return 0.0

    def total(self, names: list[str]) -> float:
        return sum(map(self.__getitem__, names))


class Fit(NamedTuple):
    naming: Weights
    joining: Weights
    threshold: float
    """The log-odds from which a word with a capital is a name."""
    caseless_threshold: float


class Model:
    def __init__(self, lexicon: Lexicon, language: Language, fit: Fit) -> None:
        self.language = language
        self.naming = fit.naming
        self._lexicon = lexicon
        self._fit = fit
        size = _CACHED_ENGLISH_BYTES if language.code == ENGLISH else _CACHED_OTHER_BYTES
        self.words = Cache(self._word, size, lambda text, _: len(text) + 330)
        self._own_joining = Cache[Word, float](
            lambda word: fit.joining.total(features.own_features(word, language)), _CACHED_JOINING_WORDS
        )

    def _word(self, text: str) -> Word:
        if len(text) > _LONGEST_WORD:
            return Word("", "xX", "xX")
        word = features.describe(text, self._entry(text), self.language)
        if not features.could_be_a_name(word, self.language):
            return word
        return word._replace(score=self.naming.total(features.own_features(word, self.language)))

    def _entry(self, text: str) -> Entry:
        """The lexicon is English, so it may know a name only without its accents."""
        entry = look_up(self._lexicon, text)
        if entry.likeness or text.isascii():
            return entry
        plain = look_up(self._lexicon, without_accents(text))
        return plain._replace(listed=plain.listed | entry.listed) if plain.is_name else entry

    def read(self, spelled: str, casing: Casing) -> Word:
        """Among capitals, a capital says nothing, so the word is read as if all were in lower case."""
        return self.words[spelled.lower() if casing == "upper" else spelled]

    def threshold(self, word: Word) -> float:
        return self._fit.caseless_threshold if word.shape == "x" else self._fit.threshold

    def joining_score(self, side: str, name: Word, link: str, word: Word, beyond: Word) -> float:
        in_context = self._fit.joining.total(features.joining_features(side, name, link, word, beyond))
        return self._own_joining[word] + in_context


def fit_name(language: str) -> str:
    """English has weights of its own, which let it pass over far more words."""
    return "english" if language == ENGLISH else "other"


@cache
def _load_fit(name: str) -> Fit:
    naming, joining, *thresholds = read_data(f"weights/{name}")
    return Fit(Weights(naming), Weights(joining), *thresholds)


@cache
def load_model(language: str) -> Model:
    return Model(load_lexicon(), load_language(language), _load_fit(fit_name(language)))
