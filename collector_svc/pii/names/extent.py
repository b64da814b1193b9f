"""Where a name begins and ends, given one word of it or the words that introduce it."""

import re

from collector_svc.pii.names.features import LETTER, Word
from collector_svc.pii.names.model import Model
from collector_svc.pii.names.vocabulary import FUNCTION_WORDS, PARTICLES, SOFTWARE, TITLES

Extent = tuple[int, int]

_MOST_WORDS = 5
_WORD = f"[{LETTER}]{{1,32}}+"
_NEXT = re.compile(
    rf"(?:[ +-]|['’](?=[A-Z]))(?P<initials>(?:[A-Z]\.? |[A-Z]\.){{1,3}})?"
    rf"(?:(?:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}(?:[OoDd]['’])?(?P<word>{_WORD})(?![\d_=]|:/)"
)
_PREVIOUS_BACKWARDS = re.compile(
    rf"(?P<initials>(?:(?: ?\.[A-Z]){{1,3}}|['’][OD]| [B-HJ-Z])(?!\w))?"
    rf"(?: (?:{'|'.join(sorted(particle[::-1] for particle in PARTICLES))})(?= )){{0,2}}"
    rf"(?:[ +-](?P<word>[{LETTER}]{{2,32}})(?![\w@#]))?"
)
_AFTER_TITLE = re.compile(rf"(?:\. ?| )(?P<name>(?:[A-Z]\. ?){{0,3}}(?P<word>{_WORD}))")
_OWNER = re.compile(r"(?i)\b(?:my|his|her|whose|first|last|full|maiden) \Z")
_AFTER_NAME = re.compile(rf"(?: is| was|['’]s):? (?P<name>(?P<word>{_WORD}))")
_PHRASE_END = re.compile(r"[^\w '’-]|\Z")
_JOINED = re.compile(rf"[ ._+-](?P<word>{_WORD})")


def whole_name(model: Model, text: str, start: int, end: int, earliest: int) -> Extent:
    spelled = text[start:end]
    if before := _PREVIOUS_BACKWARDS.match(text[max(earliest, start - 48) : start][::-1]):
        previous = (before["word"] or "")[::-1]
        joins = previous and _opens_a_name(previous, model.words[previous], spelled.islower())
        start -= before.end() if joins else len(before["initials"] or "")
    return start, _end(model, text, spelled, end)


def introduced(model: Model, text: str, start: int, end: int) -> Extent | None:
    """The name after a title or "my name is", however ordinary a word it may be."""
    is_title = text[start:end] in TITLES
    match = (_AFTER_TITLE if is_title else _AFTER_NAME).match(text, end)
    if not match or not (is_title or _OWNER.search(text, max(0, start - 8), start)):
        return None
    spelled = match["word"]
    entry = model.words[spelled].entry
    is_filler = entry.is_ordinary and not entry.listed and (spelled.islower() or entry.frequency == 4)
    if is_filler or (is_title and spelled.islower() and entry.is_ordinary):
        return None
    return match.start("name"), _end(model, text, spelled, match.end())


def joined_pair(model: Model, text: str, start: int, end: int) -> Extent | None:
    """A full name where one word would prove nothing: `/users/jane.miller`, `Jane_Miller.pdf`, capitals."""
    spelled = text[start:end]
    first = model.words[spelled.capitalize()]
    is_given_name = first.entry.is_name and first.entry.listed >= 2
    is_in_capitals = spelled.isupper() and text[end : end + 1] == " " and _reads_as_a_name(first)
    match = _JOINED.match(text, end) if is_given_name or is_in_capitals else None
    if not match or (not is_given_name and not match["word"].isupper()):
        return None
    return (start, match.end()) if _reads_as_a_name(model.words[match["word"].capitalize()]) else None


def _reads_as_a_name(word: Word) -> bool:
    return word.token not in SOFTWARE and (word.entry.likeness >= 6 or (word.score or 0) > 0)


def _is_unlike_a_name(word: Word) -> bool:
    return word.entry.is_ordinary or 1 <= word.entry.likeness <= 3


def _opens_a_name(spelled: str, word: Word, in_lower_case: bool) -> bool:
    """For first words that were passed over: an ordinary word too (Will, Hope), or software (Claude)."""
    if spelled[0].islower():
        return in_lower_case and word.entry.listed >= 2 and word.entry.likeness >= 5
    if spelled in TITLES or word.token in FUNCTION_WORDS:
        return False
    return word.entry.listed >= 2 or (word.score is not None and not _is_unlike_a_name(word))


def _end(model: Model, text: str, last: str, end: int) -> int:
    for _ in range(_MOST_WORDS):
        match = _NEXT.match(text, end)
        if not match or not _continues(model, last, match):
            break
        last, end = match["word"], match.end()
    return end


def _continues(model: Model, last: str, match: re.Match[str]) -> bool:
    spelled = match["word"]
    word, after_given_name = model.words[spelled], model.words[last].entry.listed >= 2
    entry = word.entry
    if len(spelled) == 1 or word.token in FUNCTION_WORDS:
        # "Li An." and "Jane D." end a name; "Jane I think" does not.
        return spelled.istitle() and spelled != "I" and bool(_PHRASE_END.match(match.string, match.end()))
    if spelled[0].islower():
        is_rare_surname = after_given_name and entry.likeness >= 3 and entry.frequency <= 2
        return last.islower() and (entry.likeness >= 5 or is_rare_surname or not _is_unlike_a_name(word))
    if spelled.isupper() and not last.isupper():
        return entry.is_name
    if not _is_unlike_a_name(word) or entry.likeness >= 5 or match["initials"]:
        return True
    return after_given_name and (entry.listed > 0 or entry.likeness >= 3 or entry.frequency <= 2)
