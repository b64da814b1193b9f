"""Joins the dialect files, and finds with them where a span keeps its fields."""

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.library import Condition, Library, Place, built_in_libraries, key_pattern
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.usage_keys import add_usage_keys
from collector_svc.dialects.vocabulary import KIND_WORDS
from collector_svc.genai.fields import Conventions, Fields, Layout, Location
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, Shape, make_attributes
from collector_svc.otlp.records import Event

MAX_CACHED_KEYS = 16_384
MAX_KEY_LENGTH = 256


class _Entry(NamedTuple):
    """One key that a file gives for a field."""

    field: str
    key: str
    place: Place
    condition: int | None  # its position among the dialect's conditions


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
        conventions, ranked = [], []
        for tier, library in sorted(libraries, key=lambda pair: (pair[0], pair[1].rank)):
            applies = self._number(library.applies_to)
            for usage in library.usage:
                rank = library.rank if usage.rank is None else usage.rank
                conventions.append(((tier, rank), usage, {applies, self._number(usage.only_for)}))
            ranked += [
                (
                    (tier, library.rank if place.rank is None else place.rank),
                    _Entry(field, _event_key(place.event, key), place, applies),
                )
                for field, places in library.fields.items()
                for place in places
                for key in place.key
            ]
        self._entries = [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]  # most trusted first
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
        return frozenset(
            number
            for number, condition in enumerate(self._conditions)
            if _scope_fits(condition, name, version)
        )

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
        declared = [usage for usage, needs in self._conventions if needs <= met]
        stated = ([getattr(each, name, None) for each in declared] for name in Conventions._fields)
        conventions = Conventions(
            *(next((each for each in said if each is not None), None) for said in stated)
        )
        return Layout(shape, locations, conventions, add_usage_keys(shape, locations))

    def _locations(self, entry: _Entry, found: list[tuple[str, int]]) -> list[Location]:
        place, words = entry.place, entry.place.values
        if place.flattened:
            return [Location(entry.key, found[0][1], members=tuple(found))]
        if entry.field == "kind":
            words = (KIND_WORDS if words is None else words) | self._own_kinds
        path = tuple(place.path.split(".")) if place.path else ()
        return [Location(key, position, path, words, tuple(place.ignore)) for key, position in found]


def _keys_fit(condition: Condition, shape: Shape) -> bool:
    return not condition.has or any(
        map(re.compile("|".join(map(key_pattern, condition.has))).fullmatch, shape.keys)
    )


def _scope_fits(condition: Condition, name: str, version: str | None) -> bool:
    if condition.scope and not any(fnmatch.fnmatchcase(name, pattern) for pattern in condition.scope):
        return False
    if condition.version is None or version is None:
        return True
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(condition.version).contains(version[:64], prereleases=True)
