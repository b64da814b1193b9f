"""Finds providers' usage objects among the members of any data."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from collector_svc.dialects.count_names import Path, count_name, is_usage, may_cost_more, words_of
from collector_svc.dialects.usage import Counts, as_count
from collector_svc.dialects.vocabulary import QUOTING_WORDS
from collector_svc.genai.coerce import as_number
from collector_svc.genai.reprs import as_object, starts_as_data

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


class UsageObject(msgspec.Struct, gc=False):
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
            if isinstance(member, int | float) or (
                isinstance(member, str) and len(member) <= 200 and "oken" not in member
            ):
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
    elif isinstance(data, list) and data and not isinstance(data[0], int | float):
        for index, item in enumerate(data[:most]):
            # Gemini and Anthropic list some counts by type, as in `{"modality": "AUDIO", "tokenCount": 5}`.
            label = (
                (item.get("modality") or item.get("type") or item.get("ttl"))
                if isinstance(item, dict)
                else None
            )
            yield (str(index), label.rpartition(".")[2]) if isinstance(label, str) else (str(index),), item


def objects_in(members: Mapping[Path, Any]) -> list[UsageObject]:
    """In the order of their members. An object inside another is a breakdown of it, and is left out."""
    objects: dict[Path, UsageObject] = {}
    details: dict[Path, dict[str, Any]] = {}
    unknown: list[Path] = []
    for path, value in members.items():
        if detail := detail_of(path[-1]):
            details.setdefault(
                path[: -2 if path[-2:-1] in (("cost",), ("cost_details",)) else -1], {}
            ).setdefault(detail, value)
        elif isinstance(value, bool) or (count := as_count(value)) is None:
            continue
        elif (name := count_name(path)) is None:
            unknown += [path] if (as_number(value) or 0) > 0 else []
        else:
            at = (*path[: -name.steps], name.lead) if name.lead else path[: -name.steps]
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
