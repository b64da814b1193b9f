"""What the name tagger sees of a word, and its two logistic regressions. Training uses the same code.

One says whether a word is part of a name, and the other whether the word beside a name belongs to it.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from collector_svc.cache import Cache
from collector_svc.pii.names.lexicon import (
    ENGLISH,
    UNKNOWN,
    UNUSED,
    Entry,
    Language,
    Lexicon,
    Usage,
    load_language,
    load_lexicon,
    look_up,
    read_data,
)
from collector_svc.pii.wordlists import without_accents

ACCENTED_LETTER = "À-ÖØ-öø-\u024f\u0300-\u036f\u1e00-\u1eff"
LETTER = f"A-Za-z{ACCENTED_LETTER}"
WORD = re.compile(f"[{LETTER}]+")
_TWO_TOKENS = re.compile(
    rf"[ +]{{0,4}}([{LETTER}]{{1,32}}|\d{{1,32}}|.|)[ +]{{0,4}}([{LETTER}]{{1,32}}|\d|.|)", re.DOTALL
)
_PREFIXED = re.compile(r"(?:Ma?c|D[aeiu]|L[ae]|Van|Fitz|Jo|Mary)[A-Z][a-z]+")
_BREAKS = frozenset(["", "\n", "\r", "\t", ".", "!", "?", '"', "*", "-", "•", "“"])
_CASING_REACH = 80
# A search is many times faster if its pattern starts with a set of rare characters, so these look behind.
_CHOSEN_CAPITAL = re.compile(r"[A-ZÀ-ÖØ-Þ](?<=[\w,] .)(?<!I\b)")
_CODE = re.compile(r"[(\[=](?:(?<=\w[(\[])[\w.]*[),\]]|(?<=[ =<>!+-]=) )")

Casing = Literal["lower", "upper", "sentence", "mixed"]
"""With `sentence`, the only capitals are those that a phone's keyboard would put in."""

_CACHED_ENGLISH_BYTES = 16 * 1024 * 1024
_CACHED_OTHER_BYTES = 4 * 1024 * 1024
_CACHED_JOINING_WORDS = 4096
_LONGEST_WORD = 32


class Word(NamedTuple):
    token: str
    """Lower case, with every number read as 0."""
    shape: str
    kind: str
    """Its shape, and roughly how like a name it is."""
    entry: Entry = UNKNOWN
    usage: Usage = UNUSED
    is_ordinary: bool = False
    """An everyday word of the passage's language."""
    score: float | None = None
    """Log-odds from the word alone; None if it could not be a name on its own."""


def describe(text: str, entry: Entry, language: Language) -> Word:
    form = shape(text)
    if not text[:1].isalpha():
        return Word("0" if text.isdigit() else text, form, form)
    usage = language.usage.get(text.casefold(), UNUSED)
    if language.code == ENGLISH:
        is_ordinary = entry.is_ordinary
    else:
        is_ordinary = usage.frequency == 4 or (usage.nativeness >= 4 and not entry.listed)
    kind = form + ("o" if is_ordinary else "") + "?aaabbccd"[entry.likeness]
    return Word(text.lower(), form, kind, entry, usage, is_ordinary)


def shape(word: str) -> str:
    if not word[:1].isalpha():
        return "0" if word.isdigit() else "."
    if len(word) == 1:
        return "i" if word.islower() else "I"
    if word.istitle() or _PREFIXED.fullmatch(word) or (word[0].isupper() and word[1:].islower()):
        return "Xx"
    return "x" if word.islower() else "X" if word.isupper() else "xX"


def could_be_a_name(word: Word, language: Language) -> bool:
    """Most words stop here, which is what makes the tagger fast."""
    entry = word.entry
    is_like_a_name = entry.likeness >= 4 or (entry.listed > 0 and entry.likeness >= 3)
    match word.shape:
        case "Xx" if language.code != ENGLISH:
            return word.usage.frequency < 4 or is_like_a_name
        case "Xx":
            return is_like_a_name or entry.frequency < 2 or (entry.listed > 0 and not word.is_ordinary)
        case "x":
            is_rare = entry.frequency < 2 and not word.is_ordinary and len(word.token) > 2
            return is_rare or (is_like_a_name and word.usage.frequency < 4) or entry.likeness >= 6
        case "X":
            is_rare = entry.likeness == 0 and len(word.token) > 4
            return len(word.token) > 2 and not word.is_ordinary and (entry.likeness >= 5 or is_rare)
    return False


def letter_runs(word: str) -> list[str]:
    """The spelling of a word, for one that the lexicon lacks."""
    marked = f"^{word.casefold()}$"
    return [marked[i : i + size] for size in (2, 3, 4) for i in range(len(marked) - size + 1)]


def own_features(word: Word, language: Language) -> list[str]:
    entry, usage = word.entry, word.usage
    log_odds = sum(language.spelling.get(run, 0) for run in letter_runs(word.token))
    spelling = max(-6, min(4, round(log_odds)))
    rarity = "rare" if entry.likeness == 0 else "seen"
    traits = [
        f"kind {word.kind[len(word.shape) :]}",
        f"likeness {entry.likeness}",
        f"frequency {entry.frequency} {entry.properness}",
        f"listed {entry.listed} {rarity}",
        f"place {entry.place} {entry.listed > 0}",
        f"length {min(len(word.token), 5)} {len(word.token) > 10}",
        f"spelling {rarity} {spelling}",
        f"usage {usage.frequency} {usage.nativeness}",
        f"native {usage.nativeness} {entry.likeness // 2} {entry.listed > 0}",
    ]
    if not usage.frequency:
        traits.append(f"parts {language.native_parts(word.token.casefold())}")
    # What holds in every language and casing is learnt once, so it also serves those with no labelled text.
    return [
        *traits,
        *(f"{word.shape} {trait}" for trait in traits),
        *(f"{language.code} {word.shape} {trait}" for trait in traits if language.code != ENGLISH),
        f"shape {word.shape}",
        f"ending {language.code} {word.token[-3:]}",
    ]


def casing_around(text: str, start: int, end: int) -> Casing:
    """How the writer uses capitals, within the word's own line or JSON string."""
    before = text[max(0, start - _CASING_REACH) : start].rpartition("\n")[2].rpartition('"')[2]
    after = text[end : end + _CASING_REACH].partition("\n")[0].partition('"')[0]
    nearby = before + text[start:end] + after
    if _CODE.search(nearby):
        return "mixed"  # code is in lower case by rule, which says nothing about a name
    if nearby.islower():
        return "lower"
    if nearby.isupper() and " " in nearby:
        return "upper"
    return "mixed" if not text[start].islower() or _CHOSEN_CAPITAL.search(nearby) else "sentence"


def neighbours(text: str, start: int, end: int) -> tuple[str, str, str, str]:
    """Two tokens to the left and two to the right, in reading order; empty past the text's ends."""
    left = _TWO_TOKENS.match(text[max(0, start - 40) : start][::-1])
    right = _TWO_TOKENS.match(text, end)
    assert left and right  # every part of the pattern is optional
    return left[2][::-1], left[1][::-1], right[1], right[2]


def casing_feature(word: Word, casing: Casing) -> str:
    return f"{word.shape} in {'lower' if casing == 'upper' else casing}"


def context_features(word: Word, far_left: Word, left: Word, right: Word, far_right: Word) -> list[str]:
    return [
        f"before {left.token}",
        f"after {right.token}",
        f"{'place' if word.entry.place else 'other'} before {left.token}",
        f"far before {far_left.token}",
        f"far after {far_right.token}",
        f"{word.shape} left {left.kind} {left.entry.listed}",
        f"{word.shape} right {right.kind} {right.entry.listed}",
        f"{word.kind} left {'break' if left.token in _BREAKS else left.kind}",
        f"{word.kind} right {right.kind}",
        f"two before {far_left.kind} {left.token}",
        f"two after {right.token} {far_right.kind}",
        f"phrase {far_left.token} {left.token}",
    ]


def joining_features(side: str, name: Word, link: str, word: Word, beyond: Word) -> list[str]:
    """For a word on one `side` of a word of a name, with `link` between the two."""
    return [
        f"{side} {word.kind} {word.entry.listed}",
        f"{side} {word.shape} of {name.shape} {name.entry.listed}",
        f"{side} {word.kind} of {name.kind}",
        f"{side} {word.shape} link {link.lower()}",
        f"{side} word {word.token}",
        f"{side} beyond {beyond.token}",
        f"{side} {word.shape} beyond {beyond.kind}",
    ]


class Weights(dict[str, float]):
    def total(self, names: list[str]) -> float:
        return sum([self.get(name, 0.0) for name in names])


class Fit(NamedTuple):
    naming: Weights
    joining: Weights
    threshold: float
    """The log-odds from which a word with a capital is a name."""
    caseless_threshold: float


class Model:
    def __init__(self, lexicon: Lexicon, language: Language, fit: Fit) -> None:
        self.language = language
        self.naming = fit.naming
        self._lexicon = lexicon
        self._fit = fit
        size = _CACHED_ENGLISH_BYTES if language.code == ENGLISH else _CACHED_OTHER_BYTES
        self.words = Cache(self._word, size, lambda text, _: len(text) + 330)
        self._own_joining = Cache[Word, float](
            lambda word: fit.joining.total(own_features(word, language)), _CACHED_JOINING_WORDS
        )

    def _word(self, text: str) -> Word:
        if len(text) > _LONGEST_WORD:
            return Word("", "xX", "xX")
        word = describe(text, self._entry(text), self.language)
        if not could_be_a_name(word, self.language):
            return word
        return word._replace(score=self.naming.total(own_features(word, self.language)))

    def _entry(self, text: str) -> Entry:
        """The lexicon is English, so it may know a name only without its accents."""
        entry = look_up(self._lexicon, text)
        if entry.likeness or text.isascii():
            return entry
        plain = look_up(self._lexicon, without_accents(text))
        return plain._replace(listed=plain.listed | entry.listed) if plain.is_name else entry

    def read(self, spelled: str, casing: Casing) -> Word:
        """Among capitals, a capital says nothing, so the word is read as if all were in lower case."""
        return self.words[spelled.lower() if casing == "upper" else spelled]

    def threshold(self, word: Word) -> float:
        return self._fit.caseless_threshold if word.shape == "x" else self._fit.threshold

    def joining_score(self, side: str, name: Word, link: str, word: Word, beyond: Word) -> float:
        in_context = self._fit.joining.total(joining_features(side, name, link, word, beyond))
        return self._own_joining[word] + in_context


def fit_name(language: str) -> str:
    """English has weights of its own, which let it pass over far more words."""
    return "english" if language == ENGLISH else "other"


@cache
def _load_fit(name: str) -> Fit:
    naming, joining, *thresholds = read_data(f"weights/{name}")
    return Fit(Weights(naming), Weights(joining), *thresholds)


@cache
def load_model(language: str) -> Model:
    return Model(load_lexicon(), load_language(language), _load_fit(fit_name(language)))
