"""Keys can be built from data, and what a key says decides whether an untagged number stays."""

import re

from collector_svc.genai.tags import REDACTED
from collector_svc.pii.names.lexicon import UNKNOWN, load_lexicon
from collector_svc.pii.wordlists import pieces
from collector_svc.redaction.wording.words import LISTS, PLACEHOLDER, Words, is_identifier

_MEASURES = {name: frozenset(words) for name, words in LISTS["measures"].items()}
_NOT_CONTENT, _OUTPUTS = frozenset(LISTS["not_content"]), frozenset(LISTS["outputs"])
_SEGMENT = re.compile(rf"(?:{PLACEHOLDER}|[^.:/])+")
_is_index = re.compile(r"\d{1,4}").fullmatch


def clean_key(key: str, words: Words, own_segments: int) -> str:
    """The first `own_segments` are the developer's, as is one that ends in a unit. Others must be plain words."""
    seen, first = 0, key.partition(".")[0]
    is_collection = not words.knows(first) and (first.endswith("s") or words.is_everyday(first))

    def clean(match: re.Match[str]) -> str:
        nonlocal seen
        seen, segment = seen + 1, match[0]
        if _is_index(segment) or words.is_plain(segment):
            return segment
        # In `allergies.nuts` an everyday word names a collection, so the bare word under it is data.
        is_member = seen == own_segments == 2 and segment.isalpha() and segment.islower() and is_collection
        is_own = (seen <= own_segments and not is_member) or segment.lower().endswith(
            ("tokens", "_ms", "_bytes")
        )
        return words.without_people(segment) if is_own and is_identifier(segment) else REDACTED

    return _SEGMENT.sub(clean, key)


def _words_of(key: str) -> list[str]:
    return [piece.lower() for piece in pieces(key) if not piece.isdigit()]


def is_about_a_person(key: str) -> bool:
    personal = _MEASURES["of_a_person"]
    return any(word in personal or word.removesuffix("s") in personal for word in _words_of(key))


def is_measure(key: str, words: Words) -> bool:
    """Whether the key names a measure of the software's work, such as a count, a size or a duration."""
    every, last = _words_of(key), _words_of(key.rpartition(".")[2])
    if not last:
        return False
    if last[-1] in _MEASURES["of_software"]:
        return all(map(words.knows, last)) or not is_about_a_person(key)
    is_counted = (
        last[-1] in _MEASURES["of_anything"]
        or " ".join(every[-2:]) in _MEASURES["pairs"]
        or (last[0] in _MEASURES["before_a_plural"] and last[-1].endswith("s"))
    )
    if not is_counted or is_about_a_person(key):
        return False
    # The first of several segments is often a company's name, which is no everyday word.
    is_prefixed = len(every) > 2 and "." in key and not load_lexicon().get(every[0], UNKNOWN).is_ordinary
    own = _words_of(key.partition(".")[2]) if is_prefixed else every
    return all(len(word) == 1 or words.knows(word) for word in own)


def could_hold_content(key: str) -> bool:
    every = _words_of(key)
    return _NOT_CONTENT.isdisjoint(every[-1:]) and "error" not in every and "exception" not in every


def holds_output(key: str) -> bool:
    return not _OUTPUTS.isdisjoint(_words_of(key))
