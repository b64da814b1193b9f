"""Tells from its name alone which count a number is, as providers and libraries spell them."""

import re
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.vocabulary import COUNT_NAMES, COUNT_WORDS, FREE_WORDS, NOT_COUNTS

MAX_CACHED_NAMES = 8192
MAX_STEPS = 6  # of a path, from its end
MAX_STEP_LENGTH = 100

Path = tuple[str, ...]  # the parts of a dotted key, then the names of the members that lead to a value

_WORD = re.compile(r"\d+[hm](?![a-z])|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SIDES = ("input", "output")


class CountName(NamedTuple):
    unit: str  # as in `units.py`, or `total`, `cache_write_5m` or `tool_input`
    steps: int  # how many steps at the end of the path are the name; the rest lead to its usage object
    lead: str  # any words of another kind before the name, as in `acme_input_tokens`
    spelling: frozenset[str]  # the name's words as they were written


_cached_words = Cache[str, Path](lambda step: tuple(map(str.lower, _WORD.findall(step))), MAX_CACHED_NAMES)


def words_of(step: str) -> tuple[str, ...]:
    return _cached_words[step[:MAX_STEP_LENGTH]]


def count_name(path: Path) -> CountName | None:
    return _names[tuple(["0" if step.isdigit() else step[:MAX_STEP_LENGTH] for step in path[-MAX_STEPS:]])]


def is_usage(path: Path) -> bool:
    """Whether every number under this path says what a call used."""
    return any(
        "usage" in words or "billed" in words or words == ("token", "count") for words in map(words_of, path)
    )


def may_cost_more(name: Path, has_cost: bool) -> bool:
    """For a number in a usage object, which `count_name` does not know. `name` is its path in the object."""
    words = {word for step in name for word in words_of(step) if not word.isdigit()}
    if "cost" in words or "costs" in words:
        return not has_cost
    meanings = {"free" if word in FREE_WORDS else COUNT_WORDS.get(word) for word in words} - {"nothing"}
    is_free = meanings.isdisjoint((None, "audio", "video")) and ("free" in meanings or "text" in meanings)
    return not (is_free or meanings == {"tokens"} or words & NOT_COUNTS - {"session"})


def _read_name(path: Path) -> CountName | None:
    steps = list(map(words_of, path))
    leaf = steps[-1]
    rejected = {word for words in steps for word in words} & NOT_COUNTS
    # Some libraries keep a call's counts beside its cost, as in `cost.prompt_tokens`.
    if rejected - ({"cost"} if "tokens" in leaf and "cost" not in leaf else set()):
        return None
    start = next((at + 1 for at in reversed(range(len(leaf))) if leaf[at] not in COUNT_WORDS), 0)
    named = COUNT_NAMES.get("".join(leaf))
    length = 1 if start and not named else _name_length(steps)
    words = [word for step in steps[-length:-1] for word in step] + list(leaf[start:])
    outer = leaf[:start] or (steps[-length - 1] if len(steps) > length else ())
    in_usage = "usage" in outer or (len(steps) > 1 and "usage" in steps[-2])
    if named := named or (COUNT_NAMES.get("+" + "".join(leaf)) if in_usage else None):
        return CountName(named, length, "", frozenset(leaf))
    meanings = [COUNT_WORDS.get(word, "nothing") for word in words]
    if start == len(leaf) or not ("tokens" in meanings or in_usage):
        return None
    count = _count_of(meanings)
    return CountName(count, length, "_".join(leaf[:start]), frozenset(words)) if count else None


def _name_length(steps: list[tuple[str, ...]]) -> int:
    """A name takes in the steps before it that only qualify it, as `prompt_tokens_details` does."""
    length = 1
    is_bare = {COUNT_WORDS.get(word) for word in steps[-1]} <= {"tokens", "nothing"}
    for taken, words in enumerate(reversed(steps[:-1]), 2):
        if words == ("0",):
            continue  # an item of a list, which is part of the name only if the list's own name is
        if not words or not all(word in COUNT_WORDS for word in words):
            break
        # `output.total_tokens` is in a span's output, but `output.tokens` is a count of it.
        if len(words) == 1 and COUNT_WORDS[words[0]] in _SIDES and not is_bare:
            break
        length = taken
    return length


def _count_of(meanings: list[str]) -> str:
    side = next((meaning for meaning in reversed(meanings) if meaning in _SIDES), "")
    medium = next((each for each in ("audio", "image", "video", "text") if each in meanings), "")
    if "compaction" in meanings:
        return f"compaction_{side}" if side and "cache" not in meanings else ""
    if lifetime := next((each for each in ("1h", "5m") if each in meanings), ""):
        return f"cache_write_{lifetime}"
    if "cache" in meanings:
        if "write" in meanings:
            return "" if medium else "cache_write"
        return {"": "cache_read", "audio": "cache_read_audio", "image": "cache_read_image"}.get(medium, "")
    if part := next((each for each in ("reasoning", "citation") if each in meanings), ""):
        return part
    if "tool" in meanings:
        return "tool_input" if side == "input" and not medium else ""
    if medium:
        return f"{side}_{medium}" if side and medium != "text" else ""
    if "details" in meanings[:-1] and side:
        return ""
    return side or ("total" if "total" in meanings else "")


_names = Cache(_read_name, MAX_CACHED_NAMES)
