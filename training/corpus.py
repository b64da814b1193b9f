"""The labelled text and the name lists that training reads."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import faker.providers.person

from collector_svc.pii.names.features import WORD


class Token(NamedTuple):
    text: str
    start: int
    end: int
    label: str
    row: int

    @property
    def word(self) -> str:
        return self.text[self.start : self.end]


def read_tokens(folder: Path) -> list[Token]:
    """Every word of the training files, less handles, hashtags and links, which are not prose."""
    lines = [line for path in sorted(folder.glob("*.train.jsonl")) for line in path.read_bytes().splitlines()]
    if not lines:
        raise SystemExit(f"no *.train.jsonl files in {folder}")
    return [token for number, line in enumerate(lines) for token in _tokens(json.loads(line), number)]


def _tokens(row: dict, number: int) -> Iterator[Token]:
    text = row["text"]
    for match in WORD.finditer(text):
        start, end = match.span()
        label = next((span["type"] for span in row["spans"] if span["start"] <= start < span["end"]), "")
        if label != "HANDLE" and not text[text.rfind(" ", 0, start) + 1 :].startswith(("@", "#", "http")):
            yield Token(text, start, end, label, number)


def listed_names(kind: str) -> set[str]:
    """Faker's `first` or `last` names in Latin script, from every locale, in lower case."""
    names: set[str] = set()
    for locale in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{locale.name}").Provider
        for attribute, values in vars(provider).items():
            if kind in attribute and "name" in attribute and isinstance(values, tuple | list | dict):
                names.update(
                    name.lower() for name in values if isinstance(name, str) and WORD.fullmatch(name)
                )
    return {name for name in names if len(name) > 1}
