"""Redacts metrics. What names a series stays whole or becomes a token, so that two series never become one.

A series must also keep its name from one request to the next, so no point's result depends on another point.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

from collector_svc.cache import Cache
from collector_svc.genai import tags
from collector_svc.genai.run import Point
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.points import PointRecord, read_point, write_point
from collector_svc.otlp.records import Origin
from collector_svc.otlp.values import (
    Attributes,
    Pair,
    Value,
    decode_value,
    encode_value,
    listed_pair,
    pair_start,
    read_attributes,
    split_pair,
)
from collector_svc.pii.findings import Personal
from collector_svc.pii.known_values import KnownValues
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.edits import Editor, Routes, encoded_attribute
from collector_svc.redaction.policy import Context, Notes
from collector_svc.redaction.walk import Walk
from collector_svc.structs import Frozen

T = TypeVar("T")

MAX_CACHED_BYTES = 4 * 1024 * 1024
_KNOWN_VALUE_BYTES, _PART_BYTES = 2000, 200
_NAMES_A_SERIES = frozenset({"metric:name", "metric:unit", "scope:name", "scope:version"})
_has_a_parameter = re.compile(r"/[{:<][\w.]").search


_Head = tuple[str, str, str, list[bytes]]


class _Series(Frozen):
    """All that a point's name and labels depend on. A sender repeats it with every export."""

    name: str
    description: str
    unit: str
    metadata: tuple[Pair, ...]
    labels: tuple[Pair, ...]
    personal: tuple[tuple[str, str], ...]  # in its resource

    def size(self) -> int:
        parts = (self.name, self.description, self.unit, *self.metadata, *self.labels, *chain(*self.personal))
        return sum(2 * len(each) + _PART_BYTES for each in parts)


class _SeriesWalk(Walk):
    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._schema, self._hasher = editor.policy.schema, editor.policy.hasher

    def resource_and_scope(self, origin: Origin) -> tuple[bytes, bytes]:
        return self.origin(origin, {"collector.schema.version": self._schema.version})

    def head(self, series: _Series) -> _Head:
        return (
            self._text("metric:name", series.name),
            self._text("metric:description", series.description),
            series.unit if series.unit == "%" else self._text("metric:unit", series.unit),
            super()._attributes(read_attributes(list(series.metadata))),
        )

    def labels(self, series: _Series) -> list[bytes]:
        return [self._label(*split_pair(pair), series.name) for pair in series.labels]

    def exemplars(self, point: PointRecord) -> list[list[bytes]]:
        ordinary = super()._attributes
        return [ordinary(each) for each in point.exemplars]

    def unreadable(self, point: PointRecord, error: Exception) -> bytes:
        self._note_failure(error)
        series = self._hasher.token("", encode_value(sorted(point.labels.pairs)))
        label = encoded_attribute("collector.series", series)
        return write_point(point, self._hasher.token("metric:name", encode_value(point.name)), [label])

    def _attributes(
        self, attributes: Attributes, added: dict[str, Value] | None = None, routes: Routes = ()
    ) -> list[bytes]:
        """Those of a resource and of a scope name the series too."""
        added = added or {}
        given = [each for each in map(split_pair, attributes.pairs) if each[0] not in added]
        ours = [(key, encode_value(value)) for key, value in added.items()]
        return [self._label(key, raw) for key, raw in given + ours]

    def _text(self, place: str, text: str, routes: Routes = ()) -> str:
        shown = super()._text(place, text, routes)
        if shown == text or place not in _NAMES_A_SERIES:
            return shown
        return self._hasher.token(place, encode_value(text))

    def _label(self, key: str, raw: bytes, metric: str = "") -> bytes:
        value, place = decode_value(raw), self._schema.place_of_label(metric, key)
        tag, encoded = self._schema.tag_of(place).tag, encode_value(value)
        # Older HTTP instrumentations put the route's template where a span has the path.
        routes = (value,) if tag is tags.URL and isinstance(value, str) and _has_a_parameter(value) else ()
        shown = encode_value(self._value(place, encoded, routes))
        # Other spellings of an identity get the same pseudonym, so only one spelling may leave as that.
        is_pseudonym = (
            self._schema.outcome(tag) is tags.HASH
            and isinstance(value, str)
            and canonical(value) == value
            and shown == encode_value(self._hasher.identity(value))
        )
        if shown != encoded and not is_pseudonym:
            shown = encode_value(self._hasher.token(key, encoded))
        return listed_pair(pair_start(self._keys([key])[0] if place == key else key), shown)


class SeriesRedactor:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._known = Cache[tuple[tuple[str, str], ...], KnownValues](
            KnownValues,
            MAX_CACHED_BYTES,
            lambda personal, _: sum(_KNOWN_VALUE_BYTES + 8 * len(value) for value, _ in personal),
        )
        self._series = Cache(self._redacted_series, 4 * MAX_CACHED_BYTES, lambda series, _: series.size())

    def redact(self, points: Sequence[Point]) -> tuple[list[Group], Notes]:
        notes = Notes()
        by_origin: dict[Origin, list[bytes]] = {}
        for point in points:
            by_origin.setdefault(point.origin, []).append(point.encoded)
        groups = [self._group(origin, items, notes) for origin, items in by_origin.items()]
        notes.untagged = list(dict.fromkeys(notes.untagged))
        return groups, notes

    def _group(self, origin: Origin, items: list[bytes], notes: Notes) -> Group:
        (resource, scope), personal = self._walk(_SeriesWalk.resource_and_scope, origin, [], notes)
        return Group(resource, scope, [self._point(read_point(item), personal, notes) for item in items])

    def _point(self, point: PointRecord, personal: Personal, notes: Notes) -> bytes:
        try:
            pairs = tuple(point.metadata.pairs), tuple(point.labels.pairs)
            series = _Series(point.name, point.description, point.unit, pairs[0], pairs[1], tuple(personal))
            (name, description, unit, metadata), labels, personal, found = self._series[series]
            notes.counts += found.counts
            notes.untagged += found.untagged
            exemplars = (
                self._walk(_SeriesWalk.exemplars, point, personal, notes)[0] if point.exemplars else []
            )
            return write_point(point, name, labels, description, unit, metadata, exemplars)
        except Exception as error:
            walk = _SeriesWalk(self._editor)
            encoded = walk.unreadable(point, error)
            notes.counts += walk.notes().counts
            return encoded

    def _redacted_series(self, series: _Series) -> tuple[_Head, list[bytes], Personal, Notes]:
        notes = Notes()
        head, _ = self._walk(_SeriesWalk.head, series, list(series.personal), notes)
        labels, personal = self._walk(_SeriesWalk.labels, series, list(series.personal), notes)
        return head, labels, personal, notes

    def _walk(
        self,
        part: Callable[[_SeriesWalk, Any], T],
        record: Origin | _Series | PointRecord,
        personal: Personal,
        notes: Notes,
    ) -> tuple[T, Personal]:
        """Walks a part again if it shows a value that is personal in it, or in what it belongs to."""
        walk = _SeriesWalk(self._editor)
        result, found = part(walk, record), walk.notes()
        personal = sorted({*personal, *found.personal})
        known = self._known[tuple(personal)] if personal else None
        if known and found.shows_any_of(known):
            walk = _SeriesWalk(Editor(self._editor.policy, Context(known)))
            result, found = part(walk, record), walk.notes()
        notes.counts += found.counts
        notes.untagged += found.untagged
        return result, personal
