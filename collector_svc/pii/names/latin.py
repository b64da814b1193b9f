"""The built-in tagger for names in Latin script: score the few words that could be one, then grow them."""

import re
from collections.abc import Iterable, Iterator

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii.findings import PERSON, Finding
from collector_svc.pii.names import extent, features
from collector_svc.pii.names.extent import Extent
from collector_svc.pii.names.features import ACCENTED_LETTER, WORD, Word
from collector_svc.pii.names.languages import ENGLISH, guess_language
from collector_svc.pii.names.model import Model, load_model
from collector_svc.pii.names.vocabulary import AFTER_A_SUBJECT, CALENDAR, INTRODUCING_WORDS, SOFTWARE, TITLES

_LETTERS_ONLY = bytes(byte if chr(byte).isalpha() else 32 for byte in range(128)) + b" " * 128
_LETTERS_AND_DIGITS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(128)) + b" " * 128
_ACCENTED = re.compile(f"[{ACCENTED_LETTER}]")
_CACHED_WORD_BYTES = 8 * 1024 * 1024
_PAGE = 65_536
_PAGES = re.compile(rb"(?s).{1,%d}\S*" % _PAGE)
_FEW_WORDS = 48  # up to this many distinct words are searched for one by one; more take a single pass
_UTTERANCE_REACH = 160
_UTTERANCE_EDGE = re.compile(r"""\n|["'][:,\]}] ?["'\[{\]}]""")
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
    return (word for page in _PAGES.finditer(letters) for word in page[0].split())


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
        span = extent.introduced(model, text, start, end)
        return Finding(*span, PERSON) if span else None
    word = model.words[spelled]
    if word.token in SOFTWARE or (word.score is None and word.shape != "X"):
        return None
    if _is_in_code(text, start, end):
        return _pair_at(model, text, start, end)
    casing = "mixed" if word.shape == "Xx" else features.casing_around(text, start, end)
    word = model.read(spelled, casing)
    if word.score is None:
        return None
    if word.shape == "X" and not word.entry.likeness:
        return _pair_at(model, text, start, end)
    log_odds, threshold = (
        word.score + model.naming[features.casing_feature(word, casing)],
        model.threshold(word),
    )
    if log_odds <= threshold - _MOST_FROM_CONTEXT:
        return None
    EFFORT.spend(50)
    around = [model.read(token, casing) for token in features.neighbours(text, start, end)]
    if _is_plain_english(word, *around[1:]):
        return None
    log_odds += model.naming.total(features.context_features(word, *around))
    if log_odds < threshold:
        return None
    if log_odds < _LABEL_LOG_ODDS and (_is_label(model, text) or _is_a_keyword(text, start, end)):
        return None
    span = extent.whole_name(model, text, (start, end), earliest, casing)
    return Finding(*span, PERSON, confident=log_odds >= _CONFIDENT_LOG_ODDS and span != (start, end))


def _pair_at(model: Model, text: str, start: int, end: int) -> Finding | None:
    span = extent.joined_pair(model, text, start, end)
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
