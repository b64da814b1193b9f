"""Joins the dialect files, and finds with them where a span keeps its fields."""

import fnmatch
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.library import Condition, Library, Place, built_in_libraries, key_pattern
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.usage import conventions_of
from collector_svc.dialects.usage_objects import (
    Path,
    count_name,
    detail_of,
    is_usage,
    may_cost_more,
    words_of,
)
from collector_svc.dialects.vocabulary import KIND_WORDS, QUOTING_WORDS, RESPONSE_WORDS
from collector_svc.genai.fields import (
    ANSWER,
    COUNT_FIELDS,
    COUNTS,
    Conventions,
    Fields,
    Layout,
    Location,
    UsageKeys,
)
from collector_svc.otlp.records import Event
from collector_svc.otlp.values import MAX_CACHED_KEY_BYTES, Attributes, Shape, make_attributes

MAX_CACHED_KEYS = 16_384
MAX_KEY_LENGTH = 256
MAX_RESPONSES = 8  # values searched in one record
MAX_MODEL_KEYS = 8

_SIZES = {"input", "output"}
_MODEL_KEY = re.compile(r"(?:^|[._:-])model(?:[._]?(?:name|id))?$", re.IGNORECASE).search
_NAME_KEY = re.compile(
    r"(?!.*(?:user|customer|author|person))(?:.*[._:])?(?:name|engine|deployment|llm)$"
).match
_KIND_KEY = re.compile(r"(?:span|run|observation)[._]?(?:type|kind)$", re.IGNORECASE).search
_DETAILS_KEY = re.compile(r"(?:input|output|prompt|completion)_?tokens?_?details$", re.IGNORECASE).search
_TOOL_KEY = re.compile(r"(?:^|\.)tool[._]?name$", re.IGNORECASE).search
_NOT_RESPONSES = (
    *(field for field in ANSWER if field != "output"),
    *("input", "request", "input_messages", "system_instructions", "tool_arguments", "parameters", "usage"),
)


class _Entry(NamedTuple):
    """One key that a file gives for a field."""

    field: str
    key: str
    place: Place
    condition: int | None  # its position among the dialect's conditions
    rank: tuple[int, int]  # the lower is more trusted


def _event_key(event: str | None, key: str) -> str:
    """An event's attributes are read as if the span had them, under keys that no library uses."""
    return key if event is None else f"\0{event}\0{key}"


class Dialect:
    def __init__(self, settings: DialectSettings) -> None:
        own_keys = Library.model_validate({"name": "dialect.keys", "fields": settings.keys})
        tiers = ((own_keys,), settings.libraries, built_in_libraries())
        libraries = [(tier, each) for tier, files in enumerate(tiers) for each in files]
        self._own_kinds = {word.lower(): kind for word, kind in settings.kinds.items()}
        self._conditions: list[Condition] = []
        conventions, entries = [], []
        for tier, library in sorted(libraries, key=lambda pair: (pair[0], pair[1].rank)):
            applies = self._number(library.applies_to)
            for usage in library.usage:
                rank = library.rank if usage.rank is None else usage.rank
                said = usage.model_dump(include=set(Conventions._fields), exclude_none=True)
                conventions.append(((tier, rank), said, {applies, self._number(usage.only_for)}))
            for field, places in library.fields.items():
                for place in places:
                    rank = library.rank if place.rank is None else place.rank
                    keys = (_event_key(place.event, key) for key in place.key)
                    entries += [_Entry(field, key, place, applies, (tier, rank)) for key in keys]
        self._entries = sorted(entries, key=lambda entry: entry.rank)
        self._conventions = [each[1:] for each in sorted(conventions, key=lambda each: each[0])]
        self._exact: dict[str, list[int]] = {}
        self._patterns: list[tuple[re.Pattern[str], int]] = []
        for order, entry in enumerate(self._entries):
            if entry.place.flattened or "*" in entry.key:
                rest = r"\.([0-9]+\..+)" if entry.place.flattened else ""
                self._patterns.append((re.compile(key_pattern(entry.key) + rest), order))
            else:
                self._exact.setdefault(entry.key, []).append(order)
        self._events = {entry.place.event for entry in self._entries if entry.place.event}
        self._pattern_matches = Cache(self._match_patterns, MAX_CACHED_KEYS)
        self._layouts = Cache(self._layout, MAX_CACHED_KEY_BYTES, lambda key, _: key[0].size)
        self.first_chunk_events = frozenset(name for _, each in libraries for name in each.first_chunk_events)
        frameworks = (f"{name.lower()}*" for _, each in libraries for name in each.not_providers)
        self.frameworks = re.compile("|".join(map(fnmatch.translate, frameworks)))

    def keys(self, field: str) -> list[str]:
        """The attribute keys whose whole value is this field, in any library."""
        places = ((entry.key, entry.place) for entry in self._entries if entry.field == field)
        return list(dict.fromkeys(key for key, at in places if not (at.path or at.event or at.flattened)))

    def match_scope(self, name: str, version: str | None) -> frozenset[int]:
        """The conditions that this instrumentation scope does not rule out. None is a version that was not kept."""
        return frozenset(at for at, each in enumerate(self._conditions) if _scope_fits(each, name, version))

    def fields(
        self, attributes: Attributes, matched_scopes: frozenset[int], events: Sequence[Event] = ()
    ) -> Fields:
        if events and self._events:
            latest = {event.name: event.attributes for event in events if event.name in self._events}
            keys = (_event_key(name, key) for name, each in latest.items() for key in each.shape.keys)
            pairs = (pair for each in latest.values() for pair in each.pairs)
            attributes = make_attributes((*attributes.shape.keys, *keys), [*attributes.pairs, *pairs])
        return Fields(self._layouts[attributes.shape, matched_scopes], attributes.pairs)

    def _number(self, condition: Condition | None) -> int | None:
        if condition is None:
            return None
        self._conditions.append(condition)
        return len(self._conditions) - 1

    def _match_patterns(self, key: str) -> list[tuple[int, str]]:
        """Each entry whose pattern the key fits, with the rest of the key if the entry is a flattened list."""
        matches = ((order, pattern.fullmatch(key)) for pattern, order in self._patterns)
        return [(order, found[1] if found.lastindex else "") for order, found in matches if found]

    def _layout(self, given: tuple[Shape, frozenset[int]]) -> Layout:
        shape, matched_scopes = given
        met = {None, *(number for number in matched_scopes if _keys_fit(self._conditions[number], shape))}
        found: dict[int, list[tuple[str, int]]] = {}  # by entry: each key or its rest, and its position
        for key, position in shape.positions.items():
            exact = [order for order in self._exact.get(key, ()) if self._entries[order].condition in met]
            for order in exact:
                found[order] = [(key, position)]
            if len(key) <= MAX_KEY_LENGTH:
                for order, rest in self._pattern_matches[key]:
                    # A key that some file names exactly is not also read through a wildcard.
                    if self._entries[order].condition in met and (rest or not exact):
                        found.setdefault(order, []).append((rest or key, position))
        locations: dict[str, list[Location]] = {}
        for order in sorted(found):
            entry = self._entries[order]
            locations.setdefault(entry.field, []).extend(self._locations(entry, found[order]))
        stated: dict[str, Any] = {}
        for said, needs in self._conventions[::-1]:  # so that the most trusted is laid over the rest
            stated |= said if needs <= met else {}
        return Layout(shape, locations, Conventions(**stated), _add_usage_keys(shape, locations))

    def _locations(self, entry: _Entry, found: list[tuple[str, int]]) -> list[Location]:
        place, words = entry.place, entry.place.values
        if place.flattened:
            return [Location(entry.key, found[0][1], members=tuple(found))]
        if entry.field == "kind":
            words = (KIND_WORDS if words is None else words) | self._own_kinds
        path = tuple(place.path.split(".")) if place.path else ()
        return [Location(key, position, path, words, tuple(place.ignore)) for key, position in found]


def _keys_fit(condition: Condition, shape: Shape) -> bool:
    fits = re.compile("|".join(map(key_pattern, condition.has))).fullmatch
    return not condition.has or any(map(fits, shape.keys))


def _scope_fits(condition: Condition, name: str, version: str | None) -> bool:
    if condition.scope and not any(fnmatch.fnmatchcase(name, pattern) for pattern in condition.scope):
        return False
    if condition.version is None or version is None:
        return True
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(condition.version).contains(version[:64], prereleases=True)


def _add_usage_keys(shape: Shape, locations: dict[str, list[Location]]) -> UsageKeys:
    """Works out from the keys alone where there may be usage that no dialect file tells of.

    Adds to `locations` the keys that are read as if a file had named them.
    """
    keys = {key: at for key, at in shape.positions.items() if len(key) <= MAX_KEY_LENGTH and key[:1] != "\0"}
    paths = {key: tuple(re.split(r"[.:/]", key)) for key in keys}
    names = {key: name for key, path in paths.items() if (name := count_name(path))}
    mapped = {each.key for field in COUNTS for each in locations.get(field, ())}
    unmapped = {key: name for key, name in names.items() if key not in mapped}
    # Keys that give an input or an output of their own are another usage object, which is searched apart.
    sized = {name.holder(paths[key]) for key, name in unmapped.items() if name.unit in _SIZES}
    if "input_tokens" in locations or "output_tokens" in locations:
        # Any other count that stands beside the declared ones is one of their parts.
        own = {name.holder(paths[key]) for key, name in names.items() if key in mapped}
        for key, name in unmapped.items():
            holder = name.holder(paths[key])
            if holder not in sized and (holder in own or "usage" in holder):
                locations.setdefault(COUNT_FIELDS[name.unit], []).append(Location(key, keys[key]))
        declared = {each.key for each in locations.get("usage", ())}
        details = [Location(key, at) for key, at in keys.items() if _DETAILS_KEY(key) and key not in declared]
        if details:
            locations.setdefault("usage", []).extend(details)
    if not any(map(_TOOL_KEY, keys)):  # a tool's output is not a model's response
        likely = [key for key in keys if key not in names and _may_be_response(paths[key])]
        _add_responses(shape, locations, likely)
    for field, fits in (("model_hint", _MODEL_KEY), ("name_hint", _NAME_KEY), ("kind_hint", _KIND_KEY)):
        if hints := [Location(key, at) for key, at in keys.items() if fits(key)][:MAX_MODEL_KEYS]:
            locations.setdefault(field, []).extend(hints)
    wanted = [
        key
        for key, path in paths.items()
        if names and (key in names or detail_of(path[-1]) or "tokens" in words_of(path[-1]))
    ]
    read = {each.key for field, places in locations.items() if field != "response" for each in places}
    unread = [
        (keys[key], key in names and not names[key].lead)
        for key, path in paths.items()
        if key not in read
        and is_usage(path[:-1])
        and (key in names or may_cost_more(_within_usage(path), "cost" in locations))
    ]
    counts = ((name, locations[field][0].key) for name, field in COUNT_FIELDS.items() if field in locations)
    implied = conventions_of({name: frozenset(words_of(key)) for name, key in counts}, is_providers=False)
    return UsageKeys([(paths[key], keys[key]) for key in wanted], bool(sized), unread, implied)


def _add_responses(shape: Shape, locations: dict[str, list[Location]], likely: list[str]) -> None:
    others = (each for field in (*COUNTS, *_NOT_RESPONSES) for each in locations.get(field, ()))
    taken = {each.key for each in others if not each.path}
    outputs = [each.key for each in locations.get("output", ()) if not (each.path or each.members)]
    found = [
        Location(key, shape.positions[key]) for key in dict.fromkeys(outputs + likely) if key not in taken
    ]
    if found := (locations.get("response", []) + found)[:MAX_RESPONSES]:
        locations["response"] = found


def _within_usage(path: Path) -> Path:
    return next(path[at:] for at in range(len(path)) if is_usage(path[:at]))


def _may_be_response(path: Path) -> bool:
    last = words_of(path[-1])
    words = {word for step in path for word in words_of(step)}
    # Only its last words may qualify a response, as in `output.value` or `response_data`.
    is_response = not RESPONSE_WORDS.isdisjoint(last) or (
        last[-1:] in (("value",), ("body",), ("json",)) and not RESPONSE_WORDS.isdisjoint(words)
    )
    quotes = QUOTING_WORDS.intersection(last if "usage" in words else words)
    return is_response and not quotes
