"""Where a name begins and ends, given one word of it or the words that introduce it."""

import re

from collector_svc.pii.names.features import LETTER, Word
from collector_svc.pii.names.model import Model
from collector_svc.pii.names.vocabulary import FUNCTION_WORDS, PARTICLES, SOFTWARE, TITLES

Span = tuple[int, int]

_MOST_WORDS = 5
_WORD = f"[{LETTER}]{{1,32}}+"
_NEXT = re.compile(
    rf"(?P<gap>[ +-]|['’](?=[A-Z]))(?P<initials>(?:[A-Z]\.? |[A-Z]\.){{1,3}})?"
    rf"(?:(?:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}(?:[OoDd]['’])?(?P<word>{_WORD})(?![\d_=]|:/)"
)
_PREVIOUS = re.compile(
    rf"(?<![\w@#])(?:(?P<word>[{LETTER}]{{2,32}})[ +-])?(?:(?:[A-Z]\. ?){{1,3}}|[OD]['’]|[B-HJ-Z] )?$"
)
_AFTER_TITLE = re.compile(rf"(?:\. ?| )(?P<name>(?:[A-Z]\. ?){{0,3}}(?P<word>{_WORD}))")
_OWNER = re.compile(r"(?i)\b(?:my|his|her|whose|first|last|full|maiden) $")
_AFTER_NAME = re.compile(rf"(?: is| was|['’]s):? (?P<name>(?P<word>{_WORD}))")
_JOINED = re.compile(rf"[ ._+-](?P<word>{_WORD})")


def whole_name(model: Model, text: str, start: int, end: int, earliest: int) -> Span:
    is_lower_case = text[start].islower()
    before = _PREVIOUS.search(text, max(earliest, start - 40), start) if start else None
    if before and (not before["word"] or _opens_a_name(before["word"], model[before["word"]], is_lower_case)):
        return before.start(), _end(model, text, text[start:end], end)
    if before:
        return before.end("word") + 1, _end(model, text, text[start:end], end)
    return start, _end(model, text, text[start:end], end)


def introduced(model: Model, text: str, start: int, end: int) -> Span | None:
    """The name after a title or "my name is", however ordinary a word it may be."""
    is_title = text[start:end] in TITLES
    match = (_AFTER_TITLE if is_title else _AFTER_NAME).match(text, end)
    if not match or not (is_title or _OWNER.search(text, max(0, start - 8), start)):
        return None
    spelled = match["word"]
    entry = model[spelled].entry
    is_filler = entry.is_ordinary and not entry.listed and (spelled.islower() or entry.frequency == 4)
    if is_filler or (is_title and spelled.islower() and entry.is_ordinary):
        return None
    return match.start("name"), _end(model, text, spelled, match.end())


def joined_pair(model: Model, text: str, start: int, end: int) -> Span | None:
    """A full name within a path or an identifier: `/users/jane.miller`, `Jane_Miller.pdf`."""
    first = model[text[start:end]].entry
    match = _JOINED.match(text, end) if first.is_name and first.listed >= 2 else None
    if not match or (last := model[match["word"]]).token in SOFTWARE:
        return None
    is_surname = last.entry.likeness >= 6 or (last.score is not None and last.score > 0)
    return (start, match.end()) if is_surname else None


def _opens_a_name(spelled: str, word: Word, in_lower_case: bool) -> bool:
    """For given names that are ordinary words too, and so were passed over: Will, Hope."""
    if spelled[0].islower():
        return in_lower_case and word.entry.listed >= 2 and word.entry.likeness >= 5
    is_given_name = word.entry.listed >= 2 and word.token not in FUNCTION_WORDS
    return spelled not in TITLES and (
        is_given_name
        or (word.score is not None and not word.entry.is_ordinary and word.entry.likeness in (0, 5, 6, 7, 8))
    )


def _end(model: Model, text: str, last: str, end: int) -> int:
    for _ in range(_MOST_WORDS):
        match = _NEXT.match(text, end)
        if not match or not _continues(model, last, match):
            break
        last, end = match["word"], match.end()
    return end


def _continues(model: Model, last: str, match: re.Match[str]) -> bool:
    spelled = match["word"]
    word, after_given_name = model[spelled], model[last].entry.listed >= 2
    entry = word.entry
    if len(spelled) == 1:
        return (
            spelled.isupper()
            and spelled not in "AI"
            and not match.string[match.end() : match.end() + 1].strip(" .,\n")
        )
    if spelled[0].islower():
        is_surname = entry.likeness >= 5 or (after_given_name and entry.likeness == 0 and len(spelled) > 3)
        return last.islower() and is_surname
    if spelled.isupper() and not last.isupper():
        return entry.is_name
    if not entry.is_ordinary:
        return entry.likeness not in (1, 2, 3) or (after_given_name and entry.listed % 2 == 1)
    if word.token in FUNCTION_WORDS:
        return False
    is_surname = entry.listed > 0 or entry.likeness >= 3 or entry.frequency <= 2
    return bool(match["initials"]) or entry.likeness >= 5 or (after_given_name and is_surname)
