"""Boils word vectors down to a few levels for each word, so that no vectors need to be shipped."""

import math
import operator
import zlib
from bisect import bisect
from pathlib import Path

import numpy as np
import spacy
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from collector_svc.pii.names.lexicon import Entry, Lexicon
from collector_svc.pii.names.model import WORD
from training.corpus import Token, listed_names

FOLDS = 3
# Rarer words are left out, unless they look like names, to keep the file small.
KEPT_RANK = 200_000
LIKENESS_STEPS = (-5.0, -3.5, -2.5, -1.5, -0.5, 0.5, 1.5)
FREQUENCY_STEPS = (150_000, 40_000, 10_000, 2_000)
PROPERNESS_STEPS = (-1.2, -0.3, 0.5, 1.3)
PLACE_STEPS = (-1.5, 0.0)
UNSEEN_RANK = 1_000_000


class Vectors:
    """A spaCy model's vectors. It lists its words by frequency, with a line for each casing."""

    def __init__(self, model: Path) -> None:
        vocabulary = spacy.vocab.Vocab().from_disk(model / "vocab")
        data = vocabulary.vectors.data
        self._data = data / (np.linalg.norm(data, axis=1, keepdims=True) + 1e-9) * 10
        self.rank: dict[str, int] = {}
        self.row: dict[str, int] = {}
        for rank, (key, row) in enumerate(vocabulary.vectors.key2row.items(), start=1):
            if WORD.fullmatch(word := vocabulary.strings[key]):
                self.rank[word] = rank
                self.row.setdefault(word.lower(), row)

    def of(self, words: list[str]) -> np.ndarray:
        return self._data[[self.row[word] for word in words]]

    def ranks(self, word: str) -> tuple[int, int]:
        """In lower case, and capitalised."""
        return self.rank.get(word, UNSEEN_RANK), self.rank.get(word.capitalize(), UNSEEN_RANK)


def build_lexicon(model: Path, tokens: list[Token]) -> Lexicon:
    vectors = Vectors(model)
    given, family = listed_names("first"), listed_names("last")
    listed = {word: 2 * (word in given) + (word in family) for word in given | family}
    lexicon = {word: Entry(listed=level) for word, level in listed.items()}
    places = _log_odds(
        vectors, _labelled(vectors, tokens, "LOCATION"), LogisticRegression(C=0.1, max_iter=300)
    )
    for word, log_odds in _name_likeness(vectors, tokens, set(listed)).items():
        lower, capitalised = vectors.ranks(word)
        entry = Entry(
            likeness=1 + bisect(LIKENESS_STEPS, log_odds),
            frequency=sum(lower < step for step in FREQUENCY_STEPS),
            properness=1 + bisect(PROPERNESS_STEPS, math.log(lower / capitalised)),
            listed=listed.get(word, 0),
            place=bisect(PLACE_STEPS, places[word]),
        )
        if min(lower, capitalised) < KEPT_RANK or entry.listed or entry.likeness >= 6:
            lexicon[word] = entry
    return lexicon


def _name_likeness(vectors: Vectors, tokens: list[Token], listed: set[str]) -> dict[str, float]:
    """The mean of two opinions: is the word used as labelled names are, and is it like listed names?"""
    by_use = _log_odds(vectors, _labelled(vectors, tokens, "PERSON"), LogisticRegression(C=0.1, max_iter=300))
    frequent = [word for word in vectors.row if min(vectors.ranks(word)) < KEPT_RANK or word in listed]
    in_lists = [(word, word in listed and operator.gt(*vectors.ranks(word))) for word in frequent]
    network = MLPClassifier(
        (48,), alpha=0.01, batch_size=512, early_stopping=True, n_iter_no_change=3, random_state=0
    )
    by_lists = _log_odds(vectors, in_lists, network)
    return {word: (by_use[word] + by_lists[word]) / 2 for word in by_use}


def _labelled(vectors: Vectors, tokens: list[Token], label: str) -> list[tuple[str, bool]]:
    capitalised = {(token.word.lower(), token.label == label) for token in tokens if token.word.istitle()}
    return sorted(example for example in capitalised if example[0] in vectors.row)


def _log_odds(
    vectors: Vectors, examples: list[tuple[str, bool]], classifier: LogisticRegression | MLPClassifier
) -> dict[str, float]:
    """Each word is scored by a model that never saw it, so the tagger learns how far to trust the score."""
    scores = {}
    for fold in range(FOLDS):
        words = [word for word in vectors.row if _fold(word) == fold]
        seen, labels = zip(*(example for example in examples if _fold(example[0]) != fold), strict=True)
        chance = classifier.fit(vectors.of(list(seen)), labels).predict_proba(vectors.of(words))[:, 1]
        scores.update(zip(words, logit(chance.clip(1e-4, 1 - 1e-4)).tolist(), strict=True))
    return scores


def _fold(word: str) -> int:
    return zlib.crc32(word.encode()) % FOLDS
