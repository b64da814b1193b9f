"""More rows from the labelled ones: chat with names filled in, and text typed without capitals."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from collector_svc.pii.findings import PERSON
from collector_svc.pii.names.lexicon import ENGLISH
from training.corpus import Row, Span, listed_names

FILLINGS = 12
NAMES_FROM_ABROAD = 0.4
MISREAD_ONE_IN = 40
_SLOT = re.compile(r"\{(given|family|full)\}")
_FAKER_LOCALES = {"nb": "no"}


def written_rows() -> Iterator[Row]:
    chance = random.Random(0)
    anywhere = _names_of("")
    sentences = yaml.safe_load(Path(__file__).with_name("sentences.yaml").read_text("utf-8"))
    for language, templates in sentences.items():
        local = _names_of(_FAKER_LOCALES.get(language, language))
        for template in templates:
            for _ in range(FILLINGS if _SLOT.search(template) else FILLINGS // 3):
                names = anywhere if chance.random() < NAMES_FROM_ABROAD else local
                yield _filled(template, language, names, chance)


def _names_of(language: str) -> dict[str, list[list[str]]]:
    given, family = (sorted(listed_names(kind, language)) for kind in ("first", "last"))
    return {"given": [given], "family": [family], "full": [given, family]}


def _filled(template: str, language: str, names: dict[str, list[list[str]]], chance: random.Random) -> Row:
    text, *rest = _SLOT.split(template)
    spans = []
    for slot, following in zip(rest[::2], rest[1::2], strict=True):
        name = " ".join(chance.choice(choices).capitalize() for choices in names[slot])
        spans.append(Span(len(text), len(text) + len(name), PERSON))
        text += name + following
    return Row(text, spans, language)


def misread_as_english(rows: list[Row]) -> list[Row]:
    """The guess of a language can fail, and a run of unknown words must not then read as one long name."""
    return [row._replace(language=ENGLISH) for row in rows if row.language != ENGLISH][::MISREAD_ONE_IN]


def in_lower_case(row: Row) -> Row:
    return row._replace(text=_lowered(row.text))


def as_on_a_phone(row: Row) -> Row:
    """In lower case, but for the first letter."""
    return row._replace(text=row.text[:1] + _lowered(row.text[1:]))


def with_careless_names(row: Row) -> Row:
    text = row.text
    for start, end, label in row.spans:
        if label == PERSON:
            text = text[:start] + _lowered(text[start:end]) + text[end:]
    return row._replace(text=text)


def _lowered(text: str) -> str:
    # İ alone would grow, and move the labels.
    return text.replace("İ", "i").lower()
