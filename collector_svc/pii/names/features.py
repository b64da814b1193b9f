"""What the name tagger sees of a word and its neighbours. Training uses the same code."""

import re
from typing import NamedTuple

from collector_svc.pii.names.lexicon import UNKNOWN, Entry

LETTER = "A-Za-zÀ-ÖØ-öø-\u024f\u0300-\u036f\u1e00-\u1eff"
WORD = re.compile(f"[{LETTER}]+")
_TWO_TOKENS = re.compile(
    rf"[ +]{{0,4}}([{LETTER}]{{1,32}}|\d{{1,32}}|.|)[ +]{{0,4}}([{LETTER}]{{1,32}}|\d|.|)", re.DOTALL
)
_PREFIXED = re.compile(r"(?:Ma?c|D[aeiu]|L[ae]|Van|Fitz|Jo|Mary)[A-Z][a-z]+")
_BREAKS = frozenset(["", "\n", "\r", "\t", ".", "!", "?", '"', "*", "-", "•", "“"])


class Word(NamedTuple):
    token: str
    """Lower case, with every number read as 0."""
    kind: str
    """Its shape, and roughly how like a name it is."""
    entry: Entry = UNKNOWN
    score: float | None = None
    """Log-odds from the word alone; None if it could not be a name on its own."""


def shape(word: str) -> str:
    if not word[:1].isalpha():
        return "0" if word.isdigit() else "."
    if len(word) == 1:
        return "i" if word.islower() else "I"
    if word.istitle() or _PREFIXED.fullmatch(word) or (word[0].isupper() and word[1:].islower()):
        return "Xx"
    return "x" if word.islower() else "X" if word.isupper() else "xX"


def kind(word: str, entry: Entry) -> str:
    if not word[:1].isalpha():
        return shape(word)
    return shape(word) + ("o" if entry.is_ordinary else "") + "?aaabbccd"[entry.likeness]


def could_be_a_name(word: str, entry: Entry) -> bool:
    """Most words stop here, which is what makes the tagger fast."""
    match shape(word):
        case "Xx" if entry.frequency >= 2 and entry.likeness <= 3 and not entry.listed:
            return False  # well known, and as something else: Python, Monday
        case "Xx":
            return not entry.is_ordinary or entry.likeness >= 4 or (entry.listed > 0 and entry.likeness >= 3)
        case "x":
            return len(word) > 2 and not entry.is_ordinary and entry.properness >= 3 and entry.likeness >= 5
        case "X":
            is_rare = entry.likeness == 0 and len(word) > 4
            return len(word) > 2 and not entry.is_ordinary and (entry.likeness >= 5 or is_rare)
    return False


def letter_runs(word: str) -> list[str]:
    """The spelling of a word, for one that the lexicon lacks."""
    marked = f"^{word.lower()}$"
    return [marked[i : i + size] for size in (2, 3, 4) for i in range(len(marked) - size + 1)]


def own_features(word: str, entry: Entry, spelling: float) -> list[str]:
    form = shape(word)
    rarity = "rare" if entry.likeness == 0 else "seen"
    return [
        f"kind {kind(word, entry)}",
        f"likeness {form} {entry.likeness}",
        f"frequency {form} {entry.frequency} {entry.properness}",
        f"listed {form} {entry.listed} {rarity}",
        f"place {entry.place} {entry.listed > 0}",
        f"length {min(len(word), 5)}",
        f"spelling {rarity} {max(-4, min(3, round(spelling)))}",
    ]


def neighbours(text: str, start: int, end: int) -> tuple[str, str, str, str]:
    """Two tokens to the left and two to the right, in reading order; empty past the text's ends."""
    left = _TWO_TOKENS.match(text[max(0, start - 40) : start][::-1])
    right = _TWO_TOKENS.match(text, end)
    assert left and right  # every part of the pattern is optional
    return left[2][::-1], left[1][::-1], right[1], right[2]


def context_features(word: Word, far_left: Word, left: Word, right: Word, far_right: Word) -> list[str]:
    return [
        f"before {left.token}",
        f"after {right.token}",
        f"{'place' if word.entry.place else 'other'} before {left.token}",
        f"far before {far_left.token}",
        f"far after {far_right.token}",
        f"left {left.kind}",
        f"right {right.kind}",
        f"{word.kind} left {'break' if left.token in _BREAKS else left.kind}",
        f"{word.kind} right {right.kind}",
        f"two before {far_left.kind} {left.token}",
        f"two after {right.token} {far_right.kind}",
    ]
