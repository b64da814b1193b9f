"""Fits the tagger's weights: which words are names, and which words beside a name belong to it."""

import random
from collections.abc import Iterator

from collector_svc.pii.findings import PERSON
from collector_svc.pii.names.latin import could_join, word_after, word_before
from collector_svc.pii.names.lexicon import Language, Lexicon
from collector_svc.pii.names.model import (
    Fit,
    Model,
    Weights,
    Word,
    casing_around,
    casing_feature,
    context_features,
    joining_features,
    neighbours,
    own_features,
)
from training import variants
from training.corpus import Row, tokens_of
from training.regression import Example, fit

# Masking a place or a company is a smaller fault than masking an ordinary word.
OTHER_ENTITY_WEIGHT = 0.6
# The labelled names are mostly famous, and users' names are not: some rows are seen with most names unknown.
FORGOTTEN_SHARE = 0.25
PHONE_SHARE = 0.15
CARELESS_SHARE = 0.04
_UNFITTED = Fit(Weights(), Weights(), 0, 0)


class Reader:
    """Turns rows into examples, by the code that the tagger runs."""

    def __init__(self, lexicon: Lexicon, language: Language, given_names: set[str]) -> None:
        self._given_names = given_names
        self._model = Model(lexicon, language, _UNFITTED)
        self._own: dict[Word, list[str]] = {}

    def naming(self, row: Row) -> Iterator[Example]:
        model = self._model
        for start, end, spelled, label in tokens_of(row):
            if model.words[spelled].score is None and not spelled.isupper():
                continue
            casing = casing_around(row.text, start, end)
            word = model.read(spelled, casing)
            # Labellers pass over some names. "My partner Sarah" must not teach that a partner is nobody.
            if word.score is not None and (label or word.is_ordinary or word.token not in self._given_names):
                around = [model.read(token, casing) for token in neighbours(row.text, start, end)]
                seen = [casing_feature(word, casing), *context_features(word, *around)]
                weight = 1.0 if label in ("", PERSON) else OTHER_ENTITY_WEIGHT
                yield Example(self._own_features(word) + seen, label == PERSON, weight)

    def joining(self, row: Row) -> Iterator[Example]:
        model, text = self._model, row.text
        for start, end, spelled, label in tokens_of(row) if row.spans else ():
            if label != PERSON:
                continue
            casing = casing_around(text, start, end)
            name = model.read(spelled, casing)
            before = word_before(model, text, start, 0, casing)
            for side, link, word, beyond, span in filter(
                None, (before, word_after(model, text, end, casing))
            ):
                if could_join(name, link, word):
                    seen = joining_features(side, name, link, word, beyond)
                    yield Example(self._own_features(word) + seen, row.label_at(span[0]) == PERSON)

    def _own_features(self, word: Word) -> list[str]:
        if word not in self._own:
            self._own[word] = own_features(word, self._model.language)
        return self._own[word]


def fit_weights(lexicon: Lexicon, languages: dict[str, Language], rows: list[Row]) -> tuple[Weights, Weights]:
    chance = random.Random(0)
    remembered = _with_names_forgotten(lexicon, chance)
    given_names = {
        word
        for word, entry in lexicon.items()
        if entry.is_name and entry.likeness == 8 and entry.listed >= 2 and not entry.place
    }
    readers = {code: Reader(lexicon, language, given_names) for code, language in languages.items()}
    forgetful = {
        code: Reader(remembered, _without(language, lexicon.keys() - remembered.keys()), given_names)
        for code, language in languages.items()
    }
    views = [
        ((forgetful if chance.random() < FORGOTTEN_SHARE else readers)[row.language], variant)
        for row in rows
        for variant in _as_people_type(row, chance)
    ]
    naming = (example for reader, row in views for example in reader.naming(row))
    joining = (example for reader, row in views for example in reader.joining(row))
    return (
        Weights(fit(naming, strength=0.15, rarest=4, smallest=0.04)),
        Weights(fit(joining, strength=0.15, rarest=4, smallest=0.04)),
    )


def _as_people_type(row: Row, chance: random.Random) -> Iterator[Row]:
    yield row
    yield variants.in_lower_case(row)
    if chance.random() < PHONE_SHARE:
        yield variants.as_on_a_phone(row)
    if chance.random() < CARELESS_SHARE and row.spans:
        yield variants.with_careless_names(row)


def _with_names_forgotten(lexicon: Lexicon, chance: random.Random) -> Lexicon:
    """Of the names, a third stay as they are, a third are in no list, and a third are unheard of."""
    remembered: Lexicon = {}
    for word, entry in sorted(lexicon.items()):
        fate = chance.randrange(3) if entry.is_name or (entry.listed and entry.frequency < 2) else 0
        if fate < 2:
            remembered[word] = entry._replace(listed=0) if fate else entry
    return remembered


def _without(language: Language, words: set[str]) -> Language:
    return language._replace(
        usage={word: usage for word, usage in language.usage.items() if word not in words}
    )
