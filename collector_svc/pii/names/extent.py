"""Where a name begins and ends, given one word of it or the words that introduce it."""

import re
from typing import NamedTuple

from collector_svc.pii.names.features import LETTER, Casing, Word, casing_around
from collector_svc.pii.names.model import Model
from collector_svc.pii.names.vocabulary import FUNCTION_WORDS, INTRODUCTIONS, PARTICLES, SOFTWARE, TITLES

Extent = tuple[int, int]

_MOST_WORDS = 5
_JOINING_LOG_ODDS = -1.2
_WORD = f"[{LETTER}]{{1,32}}+"
_BEYOND = rf"(?= ?(?P<beyond>{_WORD}|.|))"
_NEXT = re.compile(
    rf"(?P<link>(?:[ +-]|['’](?![sS]\b))(?:[A-Za-z]\. ?|[B-DF-HJ-NP-Xb-df-hj-np-x] |[A-Z] (?=[A-Z][a-z])){{0,3}}"
    rf"(?:(?i:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}(?:[OoDd]['’])?)(?P<word>{_WORD})(?![\d_=]|:/){_BEYOND}",
    re.DOTALL,
)
_PREVIOUS_BACKWARDS = re.compile(
    rf"(?P<link>(?P<initials>(?:(?: ?\.[A-Z]){{1,3}}|(?: ?\.[a-z]){{1,3}}|['’][ODo]| [B-HJ-Z])(?![\w'’]))?"
    rf"(?: (?i:{'|'.join(sorted(particle[::-1] for particle in PARTICLES))})(?= )){{0,2}})"
    rf"(?:(?P<gap>[ +-])(?P<word>[{LETTER}]{{2,32}})(?![\w@#]){_BEYOND})?",
    re.DOTALL,
)
_INITIAL = re.compile(r"\b[^\W\d_](?=[. ])")
_AFTER_TITLE = re.compile(rf"(?:\. ?| )(?P<name>(?:[A-Z]\. ?){{0,3}}(?P<word>{_WORD}))")
_INTRODUCED = re.compile(rf"(?i:\b(?:{'|'.join(INTRODUCTIONS)})):? (?P<name>(?P<word>{_WORD}))")
_INTRODUCTION_REACH = 12
_PHRASE_END = re.compile(r"[^\w '’-]|\Z")
_JOINED = re.compile(rf"[ ._+-](?P<word>{_WORD})")


class Beside(NamedTuple):
    """The word on one side of a name's word, past any initials and particles."""

    side: str
    link: str
    word: Word
    beyond: Word
    span: Extent


def word_after(model: Model, text: str, end: int, casing: Casing) -> Beside | None:
    if not (match := _NEXT.match(text, end)):
        return None
    word, beyond = model.read(match["word"], casing), model.read(match["beyond"], casing)
    return Beside("next", _INITIAL.sub("i", match["link"]), word, beyond, match.span("word"))


def word_before(model: Model, text: str, start: int, earliest: int, casing: Casing) -> Beside | None:
    match = _match_backwards(text, start, earliest)
    if not match["word"]:
        return None
    word, beyond = model.read(match["word"][::-1], casing), model.read(match["beyond"][::-1], casing)
    link = _INITIAL.sub("i", match["gap"] + match["link"][::-1])
    return Beside("previous", link, word, beyond, (start - match.end(), start - match.start("word")))


def could_join(name: Word, link: str, word: Word) -> bool:
    """If one word of a name has a capital, the others have too, except after a hyphen: Ban Ki-moon."""
    return word.shape not in ("x", "i") or name.shape in ("x", "i") or link == "-"


def whole_name(model: Model, text: str, span: Extent, earliest: int, casing: Casing) -> Extent:
    start, end = span
    first = last = model.read(text[start:end], casing)
    for _ in range(_MOST_WORDS):
        before = word_before(model, text, start, earliest, casing)
        if not before or before.word.token in FUNCTION_WORDS or text[slice(*before.span)] in TITLES:
            break
        if not _joins(model, first, before):
            break
        first, start = before.word, before.span[0]
    start -= len(_match_backwards(text, start, earliest)["initials"] or "")
    return start, _end(model, text, last, end, casing)


def introduced(model: Model, text: str, start: int, end: int) -> Extent | None:
    """The name after a title or "my name is", however ordinary a word it may be."""
    if is_title := text[start:end] in TITLES:
        match = _AFTER_TITLE.match(text, end)
    else:
        nearby = _INTRODUCED.finditer(text, max(0, start - _INTRODUCTION_REACH), end + 64)
        match = next((match for match in nearby if match.start() <= start < match.start("name")), None)
    if not match:
        return None
    casing = casing_around(text, *match.span("word"))
    word = model.read(match["word"], casing)
    is_caseless = word.shape in ("x", "i")
    is_filler = word.is_ordinary and not word.entry.listed and (is_caseless or word.usage.frequency == 4)
    if is_filler or (is_title and is_caseless and word.is_ordinary):
        return None
    return match.start("name"), _end(model, text, word, match.end(), casing)


def joined_pair(model: Model, text: str, start: int, end: int) -> Extent | None:
    """A full name where one word would prove nothing: `/users/jane.miller`, `Jane_Miller.pdf`, capitals."""
    if not (match := _JOINED.match(text, end)):
        return None
    spelled = text[start:end]
    first = model.words[spelled.capitalize()]
    is_given_name = first.entry.is_name and first.entry.listed >= 2
    is_in_capitals = spelled.isupper() and text[end : end + 1] == " " and _reads_as_a_name(first)
    if not is_given_name and not (is_in_capitals and match["word"].isupper()):
        return None
    return (start, match.end()) if _reads_as_a_name(model.words[match["word"].capitalize()]) else None


def _reads_as_a_name(word: Word) -> bool:
    return word.token not in SOFTWARE and (word.entry.likeness >= 6 or (word.score or 0) > 0)


def _match_backwards(text: str, start: int, earliest: int) -> re.Match[str]:
    match = _PREVIOUS_BACKWARDS.match(text[max(earliest, start - 64) : start][::-1])
    assert match  # every part of the pattern is optional
    return match


def _joins(model: Model, name: Word, beside: Beside) -> bool:
    side, link, word, beyond, _ = beside
    # Grammar makes "Will Smith" a question, but leaving half a name is the worse fault.
    if side == "previous" and word.shape == "Xx" and word.entry.listed >= 2:
        return True
    if not could_join(name, link, word):
        return False
    return model.joining_score(side, name, link, word, beyond) >= _JOINING_LOG_ODDS


def _end(model: Model, text: str, last: Word, end: int, casing: Casing) -> int:
    for _ in range(_MOST_WORDS):
        after = word_after(model, text, end, casing)
        if not after or not (_is_a_short_surname(text, after) or _joins(model, last, after)):
            break
        last, end = after.word, after.span[1]
    return end


def _is_a_short_surname(text: str, after: Beside) -> bool:
    """ "Li An." and "Jane D." end a name; "Jane I think" does not."""
    word = after.word
    is_short = word.shape == "I" or (word.shape == "Xx" and word.token in FUNCTION_WORDS)
    return is_short and word.token != "i" and bool(_PHRASE_END.match(text, after.span[1]))
