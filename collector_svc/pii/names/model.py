"""A logistic regression that scores one word at a time."""

import gzip
import json
from functools import cache

from collector_svc.cache import Cache
from collector_svc.pii.names import features
from collector_svc.pii.names.features import Word
from collector_svc.pii.names.lexicon import DATA, Lexicon, load_lexicon, look_up

_CACHED_WORD_BYTES = 16 * 1024 * 1024
LONGEST_WORD = 32


class _Weights(dict[str, float]):
    def __missing__(self, feature: str) -> float:
        return 0.0


class Model:
    def __init__(
        self, lexicon: Lexicon, spelling: dict[str, float], weights: dict[str, float], threshold: float
    ) -> None:
        self.lexicon = lexicon
        self.threshold = threshold
        self._spelling = _Weights(spelling)
        self._weights = _Weights(weights)
        self.words = Cache(self._word, _CACHED_WORD_BYTES, lambda text, _: len(text) + 300)

    def _word(self, text: str) -> Word:
        if len(text) > LONGEST_WORD:
            return Word("", "xX")
        entry = look_up(self.lexicon, text)
        score = None
        if features.could_be_a_name(text, entry):
            score = sum(map(self._weights.__getitem__, self.own_features(text)))
        return Word("0" if text.isdigit() else text.lower(), features.kind(text, entry), entry, score)

    def own_features(self, text: str) -> list[str]:
        spelling = sum(map(self._spelling.__getitem__, features.letter_runs(text)))
        return features.own_features(text, look_up(self.lexicon, text), spelling)

    def context_score(self, word: Word, around: list[Word]) -> float:
        return sum(map(self._weights.__getitem__, features.context_features(word, *around)))


@cache
def load_model() -> Model:
    return Model(load_lexicon(), **json.loads(gzip.decompress((DATA / "weights.json.gz").read_bytes())))
