"""Finds providers' usage objects in any data, and tells from its name which count each number is."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.usage import Counts, as_count
from collector_svc.dialects.vocabulary import COUNT_NAMES, COUNT_WORDS, FREE_WORDS, NOT_COUNTS, QUOTING_WORDS
from collector_svc.genai.coerce import as_number, as_object, starts_as_data
from collector_svc.structs import Mutable

MAX_CACHED_NAMES = 8192
MAX_STEPS = 6  # of a path, from its end
MAX_STEP_LENGTH = 100

Path = tuple[str, ...]  # the parts of a dotted key, then the names of the members that lead to a value

_WORD = re.compile(r"\d+[hm](?![a-z])|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SIDES = ("input", "output")

_cached_words = Cache[str, Path](lambda step: tuple(map(str.lower, _WORD.findall(step))), MAX_CACHED_NAMES)

MAX_TEXT = 256 * 1024  # of a longer value only the end is read, where providers put the usage
MAX_TAIL = 16 * 1024
MAX_MEMBERS = 20_000  # looked at in one value
MAX_DEPTH = 16
MAX_OBJECTS = 256  # in one value

# What an object's neighbours say of its call, by their names without underscores.
_DETAILS = {
    "model": ("model", "modelname", "modelid", "modelversion"),
    "id": ("id", "responseid"),
    "finish_reason": ("finishreason", "stopreason", "donereason"),
    "service_tier": ("servicetier",),
    "speed": ("speed",),
    "region": ("inferencegeo",),
    "cost": ("cost", "totalcost"),
    "ticks": ("costinusdticks",),
    "own_key": ("isbyok",),
    "upstream": ("upstreaminferencecost",),
}
DETAILS = {name: detail for detail, names in _DETAILS.items() for name in names}
SIGNS_OF_USAGE = ("oken", "usage", "eval_count", "billed_units")
_USAGE_MEMBER = re.compile(r"""["']?usage(?:_?[mM]etadata)?["']?\s?[:=]""")

Members = dict[Path, Any]


class CountName(NamedTuple):
    unit: str  # as in `UNITS`, or `total`, `cache_write_5m` or `tool_input`
    steps: int  # how many steps at the end of the path are the name; the rest lead to its usage object
    lead: str  # any words of another kind before the name, as in `acme_input_tokens`
    spelling: frozenset[str]  # the name's words as they were written

    def holder(self, path: Path) -> Path:
        """The path of the usage object that this count is a member of."""
        return (*path[: -self.steps], self.lead) if self.lead else path[: -self.steps]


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


class UsageObject(Mutable):
    path: Path
    counts: Counts = {}
    spellings: dict[str, frozenset[str]] = {}
    sources: dict[str, str] = {}  # the name of each count
    details: dict[str, Any] = {}
    has_unread: bool = False  # some number in it is not accounted for

    @property
    def is_whole(self) -> bool:
        """Whether it gives a call's size, and not only some parts."""
        has = self.counts.keys()
        return len(has & {"input", "output", "total"}) > 1 or not has.isdisjoint(
            ("audio_seconds", "input_audio_seconds", "pages", "search_units")
        )


def detail_of(step: str) -> str | None:
    return DETAILS.get("".join(words_of(step)))


def members_of(path: Path, value: Any) -> Members:
    """The numbers and details in a value, without going into what a model was asked or wrote."""
    members: Members = {}
    pending = [(path, as_object(value[:MAX_TAIL]) if path and isinstance(value, str) else value)]
    budget, deepest = MAX_MEMBERS, len(path) + MAX_DEPTH
    while pending and budget > 0:
        path, value = pending.pop()
        inner = []
        for step, member in _children(_opened(value) if isinstance(value, str) else value, budget):
            budget -= 1
            is_short_text = isinstance(member, str) and len(member) <= 200 and "oken" not in member
            if is_short_text or isinstance(member, (int, float)):
                members[*path, *step] = member
            elif member and len(path) < deepest and not (len(step) == 1 and step[0].lower() in QUOTING_WORDS):
                inner.append(((*path, *step), member))
        pending += reversed(inner)
    return members


def _opened(text: str) -> Any:
    if len(text) > MAX_TEXT:
        found = list(_USAGE_MEMBER.finditer(text, len(text) - MAX_TAIL)) if starts_as_data(text) else []
        # A quote that is escaped is inside a string, where the object is only quoted.
        starts = [each.start() for each in found if text[each.start() - 1] != "\\"]
        text = "{" + text[starts[-1] :] if starts else ""
    return as_object(text) if any(map(text.__contains__, SIGNS_OF_USAGE)) else None


def _children(data: Any, most: int) -> Iterator[tuple[Path, Any]]:
    if isinstance(data, dict):
        for (name, member), _ in zip(data.items(), range(most), strict=False):
            yield tuple(str(name).split(".", 8)), member
    elif isinstance(data, list) and data and not isinstance(data[0], (int, float)):
        for index, item in enumerate(data[:most]):
            # Gemini and Anthropic list some counts by type, as in `{"modality": "AUDIO", "tokenCount": 5}`.
            label = isinstance(item, dict) and (item.get("modality") or item.get("type") or item.get("ttl"))
            yield (str(index), label.rpartition(".")[2]) if isinstance(label, str) else (str(index),), item


def objects_in(members: Mapping[Path, Any]) -> list[UsageObject]:
    """In the order of their members. An object inside another is a breakdown of it, and is left out."""
    objects: dict[Path, UsageObject] = {}
    details: dict[Path, dict[str, Any]] = {}
    unknown: list[Path] = []
    for path, value in members.items():
        if detail := detail_of(path[-1]):
            is_in_cost = path[-2:-1] in (("cost",), ("cost_details",))
            details.setdefault(path[: -2 if is_in_cost else -1], {}).setdefault(detail, value)
        elif isinstance(value, bool) or (count := as_count(value)) is None:
            continue
        elif (name := count_name(path)) is None:
            unknown += [path] if (as_number(value) or 0) > 0 else []
        else:
            at = name.holder(path)
            if at not in objects and len(objects) == MAX_OBJECTS:
                continue
            if count % 1 and "seconds" not in name.unit:
                continue  # a price or a mean
            found = objects.get(at) or objects.setdefault(at, UsageObject(at))
            if any(map(str.isdigit, path[-name.steps :])):
                count += found.counts.get(name.unit, 0)  # from a list of parts
            elif found.counts.get(name.unit, 0) > 0:
                continue
            found.counts[name.unit], found.spellings[name.unit] = count, name.spelling
            found.sources[name.unit] = ".".join(path[-name.steps :])
    wholes = {at for at, found in objects.items() if found.is_whole and at}
    outermost = [found for at, found in objects.items() if wholes.isdisjoint(at[:n] for n in range(len(at)))]
    for found in outermost:
        for length in range(len(found.path) + 1):
            found.details |= details.get(found.path[:length], {})
        if "cost" not in details.get(found.path, ()):
            found.details.pop("cost", None)
        found.has_unread = found.is_whole and _has_unread(found, unknown, objects)
    return outermost


def _has_unread(found: UsageObject, unknown: list[Path], objects: dict[Path, UsageObject]) -> bool:
    at, depth, has_cost = found.path, len(found.path), not found.details.keys().isdisjoint(("cost", "ticks"))
    names = [path[depth:] for path in unknown if path[:depth] == at]
    if not is_usage(at[-1:]):  # its counts stand among other things
        names = [name for name in names if len(name) == 1 and "tokens" in words_of(name[0])]
    if any(may_cost_more(name, has_cost) for name in names):
        return True
    # The objects inside it must repeat it or add up to it.
    inner = [each.counts for path, each in objects.items() if at and len(path) > depth and path[:depth] == at]
    is_breakdown = all(
        sum(each.get(name, 0) for each in inner) == found.counts.get(name) for name in ("input", "output")
    )
    own = {0, *found.counts.values()}
    return any(not ((is_breakdown and "output" in each) or own.issuperset(each.values())) for each in inner)
