"""Recall and over-masking, counted in letters and digits."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

Find = Callable[[str], Iterable[tuple[int, int]]]


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@dataclass
class Scores:
    labelled: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    plain_characters: int = 0
    plain_masked: int = 0
    rows: int = 0
    rows_touched: int = 0

    def recall(self, *types: str) -> float:
        """An entity counts only if every letter and digit of it is masked, under any type."""
        return sum(self.found[name] for name in types) / sum(self.labelled[name] for name in types)

    @property
    def over_masking(self) -> float:
        """The share of letters and digits outside every labelled entity that are masked."""
        return self.plain_masked / self.plain_characters


def score(find: Find, rows: list[dict]) -> Scores:
    scores = Scores(rows=len(rows))
    for row in rows:
        text = row["text"]
        masked = {i for start, end in find(text) for i in range(start, end)}
        plain = {i for i, character in enumerate(text) if character.isalnum()}
        for span in row["spans"]:
            inside = {i for i in range(span["start"], span["end"]) if text[i].isalnum()}
            scores.labelled[span["type"]] += 1
            scores.found[span["type"]] += inside <= masked
            plain -= inside
        scores.plain_characters += len(plain)
        scores.plain_masked += len(plain & masked)
        scores.rows_touched += bool(masked)
    return scores
