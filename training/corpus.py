"""The labelled text and the name lists that training reads."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import faker.providers.person

from collector_svc.pii.names.lexicon import ENGLISH
from collector_svc.pii.names.model import WORD


class Span(NamedTuple):
    start: int
    end: int
    type: str


class Row(NamedTuple):
    text: str
    spans: list[Span]
    language: str

    def label_at(self, position: int) -> str:
        return next((span.type for span in self.spans if span.start <= position < span.end), "")


class Token(NamedTuple):
    start: int
    end: int
    word: str
    label: str


def read_fully_labelled(folder: Path) -> list[Row]:
    """English in which places and companies are labelled too."""
    return [row for path in _training_files(folder) for row in _rows(path, ENGLISH)]


def read_by_language(folder: Path) -> list[Row]:
    """Text in which only persons are labelled. A file's name starts with its language."""
    return [row for path in _training_files(folder / "more") for row in _rows(path, path.name[:2])]


def _training_files(folder: Path) -> list[Path]:
    if not (paths := sorted(folder.glob("*.train.jsonl"))):
        raise SystemExit(f"no *.train.jsonl files in {folder}")
    return paths


def _rows(path: Path, language: str) -> Iterator[Row]:
    for row in map(json.loads, path.read_bytes().splitlines()):
        yield Row(row["text"], [Span(**span) for span in row["spans"]], language)


def tokens_of(row: Row) -> Iterator[Token]:
    """Every word, less handles, hashtags and links, which are not prose."""
    text = row.text
    for match in WORD.finditer(text):
        start, end = match.span()
        label = row.label_at(start)
        if label != "HANDLE" and not text.startswith(("@", "#", "http"), text.rfind(" ", 0, start) + 1):
            yield Token(start, end, match[0], label)


def listed_names(kind: str, language: str = "") -> set[str]:
    """Faker's `first` or `last` names in Latin script, in lower case, from one language's locales or all."""
    names: set[str] = set()
    for locale in pkgutil.iter_modules(faker.providers.person.__path__):
        if not locale.name.startswith(language):
            continue
        provider = importlib.import_module(f"faker.providers.person.{locale.name}").Provider
        for attribute, values in vars(provider).items():
            if kind in attribute and "name" in attribute and isinstance(values, tuple | list | dict):
                names.update(
                    name.lower() for name in values if isinstance(name, str) and WORD.fullmatch(name)
                )
    return {name for name in names if len(name) > 1}
