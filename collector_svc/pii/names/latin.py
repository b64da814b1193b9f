"""The built-in tagger for names in Latin script: score the few words that could be one, then grow them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names.lexicon import ENGLISH, guess_language
from collector_svc.pii.names.model import (
    ACCENTED_LETTER,
    LETTER,
    WORD,
    Casing,
    Model,
    Word,
    casing_around,
    casing_feature,
    context_features,
    load_model,
    neighbours,
)
from collector_svc.pii.wordlists import (
    AFTER_A_SUBJECT,
    CALENDAR,
    FUNCTION_WORDS,
    INTRODUCING_WORDS,
    INTRODUCTIONS,
    PARTICLES,
    SOFTWARE,
    TITLES,
)

_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(128)) + b" " * 128
_LETTERS_AND_DIGITS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(128)) + b" " * 128
_ACCENTED = re.compile(f"[{ACCENTED_LETTER}]")
_CACHED_WORD_BYTES = 8 * 1024 * 1024
_PAGE = 65_536
_PAGES = re.compile(rb"(?s).{1,%d}\S*" % _PAGE)
_FEW_WORDS = 48  # up to this many distinct words are searched for one by one; more take a single pass
_UTTERANCE_REACH = 160
_UTTERANCE_EDGE = re.compile(r"""[\n"'](?:(?<=\n)|[:,\]}] ?["'\[{\]}])""")
_WORD_END = re.compile(r"\W")
# Context seldom adds more than this to a word's log-odds, so weaker words are not even looked at.
_MOST_FROM_CONTEXT = 0.75
_CONFIDENT_LOG_ODDS = 1.0
# A few words with no sentence around them are usually a span's or an agent's name.
_LABEL = re.compile(r"[\w.-]{1,40}(?: [\w.-]{1,40}){0,3}(?<!\.)")
_LABEL_LOG_ODDS = 0.0

_CODE_BEFORE = re.compile(r"(?:[_\d@#$<]|[a-z\d]{3}\.|::|\d[A-Za-z]?-)\Z")
_CODE_AFTER = re.compile(
    r"[_\d=]|\((?![A-Z][a-z]+\)|\d+\))|\.[a-z]{2}|::|(?:-[A-Za-z]{1,12}){0,3}[-:]v?\d|[ /]v?\d+\.\d"
)
_WORD_EFFORT = 25  # for one that has not been seen, as many in a long text may not have been
_JOINERS = frozenset("./\\-")


_may_start_in_english = Cache[bytes, bool](
    lambda word: not word.isascii() or _may_start_a_name(load_model(ENGLISH), word.decode()),
    _CACHED_WORD_BYTES,
    lambda word, _: len(word) + 100,
)

Extent = tuple[int, int]

_MOST_WORDS = 5
_JOINING_LOG_ODDS = -1.2
_SHORT_WORD = f"[{LETTER}]{{1,32}}+"
_BEYOND = rf"(?= ?(?P<beyond>{_SHORT_WORD}|.|))"
_NEXT = re.compile(
    rf"(?P<link>(?:[ +-]|['’](?![sS]\b))(?:[A-Za-z]\. ?|[B-DF-HJ-NP-Xb-df-hj-np-x] |[A-Z] (?=[A-Z][a-z])){{0,3}}"
    rf"(?:(?i:{'|'.join(sorted(PARTICLES))})[ -]){{0,2}}(?:[OoDd]['’])?)(?P<word>{_SHORT_WORD})(?![\d_=]|:/){_BEYOND}",
    re.DOTALL,
)
_PREVIOUS_BACKWARDS = re.compile(
    rf"(?P<link>(?P<initials>(?:(?: ?\.[A-Z]){{1,3}}|(?: ?\.[a-z]){{1,3}}|['’][ODo]| [B-HJ-Z])(?![\w'’]))?"
    rf"(?: (?i:{'|'.join(sorted(particle[::-1] for particle in PARTICLES))})(?= )){{0,2}})"
    rf"(?:(?P<gap>[ +-])(?P<word>[{LETTER}]{{2,32}})(?![\w@#]){_BEYOND})?",
    re.DOTALL,
)
_INITIAL = re.compile(r"\b[^\W\d_](?=[. ])")
_AFTER_TITLE = re.compile(rf"(?:\. ?| )(?P<name>(?:[A-Z]\. ?){{0,3}}(?P<word>{_SHORT_WORD}))")
_INTRODUCED = re.compile(rf"(?i:\b(?:{'|'.join(INTRODUCTIONS)})):? (?P<name>(?P<word>{_SHORT_WORD}))")
_INTRODUCTION_REACH = 12
_PHRASE_END = re.compile(r"[^\w '’-]|\Z")
_JOINED = re.compile(rf"[ ._+-](?P<word>{_SHORT_WORD})")


def find_latin_names(text: str) -> list[Finding]:
    """Reads the text as English, to which foreign words look like names.

    So only an utterance with a seeming name or an accent has its language guessed, and is read again.
    """
    found: list[Finding] = []
    read = guessed = 0
    for start, end in _english_candidates(text):
        if start < read:
            continue
        finding = _name_at(load_model(ENGLISH), text, start, end, _end_of(found))
        if start >= guessed and (finding or not text[start:end].isascii()):
            first, guessed = _utterance_around(text, start, max(read, guessed))
            EFFORT.spend(60)
            if (language := guess_language(text[first:guessed])) != ENGLISH:
                found += _names_within(load_model(language), text, first, guessed, _end_of(found))
                read = max(guessed, _end_of(found))
                continue
        if finding:
            found.append(finding)
            read = finding.end
    return found


def _english_candidates(text: str) -> list[Extent]:
    if text.isascii() or not _ACCENTED.search(text):
        data = text.encode("ascii", "replace")  # a byte for each character, so that offsets agree
        EFFORT.spend(len(text) // 16)
        words = set(_words(data.translate(_LETTERS_ONLY)))
        EFFORT.spend(_WORD_EFFORT * len(words) * (len(text) > _PAGE))
        wanted = set(filter(_may_start_in_english.__getitem__, words))
        if len(wanted) <= _FEW_WORDS:
            return _positions(data, wanted) if wanted else []
    EFFORT.spend(len(text) // 8)
    return [match.span() for match in WORD.finditer(text) if _may_start_in_english[match[0].encode()]]


def _utterance_around(text: str, position: int, earliest: int) -> tuple[int, int]:
    """The line or JSON string around a position, or as much of it as tells its language."""
    start = max(earliest, position - _UTTERANCE_REACH)
    if start > earliest and (space := text.find(" ", start, position)) >= 0:
        start = space
    for edge in _UTTERANCE_EDGE.finditer(text, start, position):
        start = edge.end()
    end = position + _UTTERANCE_REACH
    after = _UTTERANCE_EDGE.search(text, position, end) or _WORD_END.search(text, end, end + 64)
    return start, after.start() if after else end


def _words(letters: bytes) -> Iterable[bytes]:
    """A long text is split a page at a time, since a list of its words is ten times its size."""
    if len(letters) <= _PAGE:
        return letters.split()
    return _words_by_page(letters)


def _words_by_page(letters: bytes) -> Iterable[bytes]:
    for page in _PAGES.finditer(letters):
        yield from page[0].split()


def _end_of(found: list[Finding]) -> int:
    return found[-1].end if found else 0


def _names_within(model: Model, text: str, start: int, end: int, done: int) -> Iterator[Finding]:
    EFFORT.spend(end - start)
    for match in WORD.finditer(text, start, end):
        is_candidate = match.start() >= done and _may_start_a_name(model, match[0])
        if is_candidate and (finding := _name_at(model, text, *match.span(), done)):
            yield finding
            done = finding.end


def _is_a_cue(spelled: str) -> bool:
    return spelled in TITLES or spelled.lower() in INTRODUCING_WORDS


def _may_start_a_name(model: Model, spelled: str) -> bool:
    word = model.words[spelled]
    if word.score is not None and word.score > model.threshold(word) - _MOST_FROM_CONTEXT:
        return True
    return _is_a_cue(spelled) or (word.shape == "X" and _may_start_a_name(model, spelled.lower()))


def _name_at(model: Model, text: str, start: int, end: int, earliest: int) -> Finding | None:
    EFFORT.spend(8)
    spelled = text[start:end]
    if _is_a_cue(spelled):
        span = introduced(model, text, start, end)
        return Finding(*span, PERSON) if span else None
    word = model.words[spelled]
    if word.token in SOFTWARE or (word.score is None and word.shape != "X"):
        return None
    if _is_in_code(text, start, end):
        return _pair_at(model, text, start, end)
    casing = "mixed" if word.shape == "Xx" else casing_around(text, start, end)
    word = model.read(spelled, casing)
    if word.score is None:
        return None
    if word.shape == "X" and not word.entry.likeness:
        return _pair_at(model, text, start, end)
    log_odds, threshold = (
        word.score + model.naming.get(casing_feature(word, casing), 0.0),
        model.threshold(word),
    )
    if log_odds <= threshold - _MOST_FROM_CONTEXT:
        return None
    EFFORT.spend(50)
    around = [model.read(token, casing) for token in neighbours(text, start, end)]
    if _is_plain_english(word, *around[1:]):
        return None
    log_odds += model.naming.total(context_features(word, *around))
    if log_odds < threshold:
        return None
    if log_odds < _LABEL_LOG_ODDS and (_is_label(model, text) or _is_a_keyword(text, start, end)):
        return None
    span = whole_name(model, text, (start, end), earliest, casing)
    return Finding(*span, PERSON, confident=log_odds >= _CONFIDENT_LOG_ODDS and span != (start, end))


def _pair_at(model: Model, text: str, start: int, end: int) -> Finding | None:
    span = joined_pair(model, text, start, end)
    return Finding(*span, PERSON, confident=False) if span else None


def _is_label(model: Model, text: str) -> bool:
    if not _LABEL.fullmatch(text):
        return False
    # Unless it could be a full name, on its own.
    return " " not in text or any(model.words[word].score is None for word in text.split())


def _is_a_keyword(text: str, start: int, end: int) -> bool:
    """A key, or a string of one word in lower case, which is usually one of a program's fixed choices."""
    is_quoted = start > 0 and text[start - 1] in "\"'" and text.startswith(text[start - 1], end)
    return is_quoted and (text[start].islower() or text.startswith(":", end + 1))


def _positions(data: bytes, words: set[bytes]) -> list[Extent]:
    # With the digits kept, the letters inside a hexadecimal id are not found.
    spaced = b" %b " % data.translate(_LETTERS_AND_DIGITS)
    spans = []
    for word in words:
        padded = b" %b " % word
        at = spaced.find(padded)
        while at >= 0:
            spans.append((at, at + len(word)))
            at = spaced.find(padded, at + 1)
    return sorted(spans)


def _is_plain_english(word: Word, left: Word, right: Word, far_right: Word) -> bool:
    """A date's "Thu, 31", or an everyday word that has a capital only because it opens a clause."""
    if word.token in CALENDAR:
        return "0" in (left.token, right.token, far_right.token) or right.token in CALENDAR
    opens_a_clause = left.kind == "." and left.token != "," and right.kind.startswith("x")
    is_a_subject = right.token in AFTER_A_SUBJECT or right.token.endswith("ed")
    return opens_a_clause and word.entry.is_ordinary and word.entry.frequency >= 3 and not is_a_subject


def _is_in_code(text: str, start: int, end: int) -> bool:
    """Whether the word is part of an identifier, a path, a call or a versioned product's name."""
    if _CODE_AFTER.match(text, end):
        return True
    before = text[start - 1 : start]
    if before not in " \n" and _CODE_BEFORE.search(text, max(0, start - 4), start):
        return True
    is_joined = before in _JOINERS or (text[end : end + 1] in _JOINERS and text[end + 1 : end + 2].isalnum())
    return is_joined and text[start].islower()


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
