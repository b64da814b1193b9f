"""The words of software, which say nothing of a person. `python -m training.vocabulary` builds the file."""

import re
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_suffix(".txt")

# `HTTPServer2go` is HTTP, Server, 2 and go.
pieces = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+").findall


@cache
def technical_words() -> frozenset[str]:
    return frozenset(FILE.read_text(encoding="utf-8").split())
