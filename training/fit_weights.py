"""Fits the tagger's weights: one regression for spelling, then one for a word in its sentence."""

import random
from collections import Counter

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from collector_svc.pii.names import features
from collector_svc.pii.names.lexicon import Lexicon
from collector_svc.pii.names.model import Model
from training.corpus import Token

# The threshold is set where this share of the letters outside any entity is masked, on held-out rows.
OVER_MASKING = 0.011
# Masking a place or a company is a smaller fault than masking an ordinary word.
OTHER_ENTITY_WEIGHT = 0.6
# The labelled names are mostly famous, and users' names are not: some rows are seen again with these hidden.
FORGOTTEN_SHARE = 0.15


def fit_spelling(lexicon: Lexicon) -> dict[str, float]:
    words = sorted(word for word, entry in lexicon.items() if entry.listed or entry.likeness <= 3)
    labels = [lexicon[word].listed > 0 and not lexicon[word].is_ordinary for word in words]
    return _fit([features.letter_runs(word) for word in words], labels, None, strength=0.2, rarest=25)


def fit_tagger(
    lexicon: Lexicon, spelling: dict[str, float], tokens: list[Token]
) -> tuple[dict[str, float], float]:
    """The weights, and the log-odds from which a word is a name."""
    model = Model(lexicon, spelling, {}, 0)
    trial = _fit_tokens(model, spelling, [token for token in tokens if token.row % 4])
    held_out = [token for token in tokens if token.row % 4 == 0 and not token.label]
    scored = sorted(
        (
            (sum(trial.get(name, 0) for name in _features(model, token)), len(token.word))
            for token in held_out
            if model.words[token.word].score is not None
        ),
        reverse=True,
    )
    allowance = OVER_MASKING * sum(len(token.word) for token in held_out)
    threshold = scored[int(np.searchsorted(np.cumsum([length for _, length in scored]), allowance))][0]
    return _fit_tokens(model, spelling, tokens), round(threshold, 2)


def _fit_tokens(model: Model, spelling: dict[str, float], tokens: list[Token]) -> dict[str, float]:
    chance = random.Random(0)
    remembered = {
        word: entry
        for word, entry in sorted(model.lexicon.items())
        if not entry.is_name or chance.random() < 0.3
    }
    forgetful = Model(remembered, spelling, {}, 0)
    rows = {row for row in sorted({token.row for token in tokens}) if chance.random() < FORGOTTEN_SHARE}
    views = [(model, token) for token in tokens] + [
        (forgetful, token) for token in tokens if token.row in rows
    ]
    views = [(view, token) for view, token in views if view[token.word].score is not None]
    return _fit(
        [_features(view, token) for view, token in views],
        [token.label == "PERSON" for _, token in views],
        [1.0 if token.label in ("", "PERSON") else OTHER_ENTITY_WEIGHT for _, token in views],
        strength=0.3,
        rarest=4,
    )


def _features(model: Model, token: Token) -> list[str]:
    around = [model.words[text] for text in features.neighbours(token.text, token.start, token.end)]
    return model.own_features(token.word) + features.context_features(model.words[token.word], *around)


def _fit(
    rows: list[list[str]], labels: list[bool], weights: list[float] | None, strength: float, rarest: int
) -> dict[str, float]:
    seen = Counter(name for row in rows for name in row)
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(Counter(name for name in row if seen[name] >= rarest) for row in rows)
    fitted = LogisticRegression(C=strength, fit_intercept=False, max_iter=1000).fit(matrix, labels, weights)
    named = zip(vectorizer.feature_names_, fitted.coef_[0].tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in named if abs(weight) >= 0.02}
