"""Spans and log records: each is read once into a record that cannot be changed, and encoded again from it.

In encoding, the caller must give every part that can hold text, so nothing leaves that redaction has not seen.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import EntityRef
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.cache import Cache, Result
from collector_svc.otlp import views
from collector_svc.otlp.values import Attributes, EncodedValue, Value, encode_value, read_attributes
from collector_svc.otlp.wire import delimited, varint
from collector_svc.structs import Frozen, FrozenWithIdentity

MAX_CACHED_ORIGIN_BYTES = 32 * 1024 * 1024  # the largest origin that is accepted must fit

STATUS_OK, STATUS_ERROR = 1, 2
SERVER_KIND, CLIENT_KIND, CONSUMER_KIND = 2, 3, 5
REMOTE_PARENT = 0x300  # in a span's flags
_NO_STATUS = Status()

WARN, ERROR = 13, 17
# For a record that gives its severity only as a word.
_SEVERITIES = {"TRACE": 1, "DEBUG": 5, "INFO": 9, "WARN": WARN, "ERROR": ERROR, "FATAL": 21}
_SEVERITIES |= {"WARNING": WARN, "CRITICAL": 21}
Pairs = Iterable[bytes]  # from `values.listed_pair`
# The fields that every span has are packed by hand, each after its tag, which is faster than filling a message.
_pack_ids: Final = struct.Struct("2s16s2s8s").pack
_pack_numbers: Final = struct.Struct("<cQcQ2sI").pack


class Event(Frozen):
    name: str
    time: int
    attributes: Attributes
    dropped: int  # attributes that the SDK left out


class Link(Frozen):
    trace_id: bytes
    span_id: bytes
    trace_state: str
    flags: int
    attributes: Attributes
    dropped: int  # attributes that the SDK left out

    @property
    def is_valid(self) -> bool:
        """Nothing checks a link's ids on the way in, and one of another length could hold any text."""
        return len(self.trace_id) == 16 and len(self.span_id) == 8 and any(self.trace_id)


class SpanRecord(Frozen):
    trace_id: bytes
    span_id: bytes
    parent_id: bytes  # empty for none
    name: str
    kind: int
    flags: int
    start: int  # nanoseconds since the epoch
    end: int
    trace_state: str
    status_code: int
    status_message: str
    attributes: Attributes
    events: tuple[Event, ...]
    links: tuple[Link, ...]
    dropped: tuple[int, int, int]  # how many attributes, events and links the SDK left out

    @property
    def remote_parent(self) -> bool:
        return self.flags & REMOTE_PARENT == REMOTE_PARENT


class LogRecord(Frozen):
    trace_id: bytes
    span_id: bytes
    flags: int
    event_time: int
    observed_time: int
    severity: int
    severity_text: str
    event_name: str
    body: EncodedValue
    attributes: Attributes
    dropped: int  # attributes that the SDK left out

    @property
    def time(self) -> int:
        return self.event_time or self.observed_time

    @property
    def level(self) -> int:
        return self.severity or _SEVERITIES.get(self.severity_text.strip().upper(), 0)


class Entity(NamedTuple):
    schema_url: str
    type: str
    id_keys: tuple[str, ...]
    description_keys: tuple[str, ...]


class Origin(FrozenWithIdentity):
    """A resource and a scope, shared by every item that came with them."""

    resource: Attributes
    resource_dropped: int
    resource_schema_url: str
    entities: tuple[Entity, ...]
    scope_name: str
    scope_version: str
    scope: Attributes
    scope_dropped: int
    scope_schema_url: str
    size: int  # in bytes of memory


def origin_cache(compute: Callable[[Origin], Result]) -> Cache[Origin, Result]:
    """For what depends only on an item's resource and scope."""
    return Cache(compute, MAX_CACHED_ORIGIN_BYTES, lambda origin, _: origin.size)


def read_span(encoded: bytes) -> SpanRecord:
    view = views.SpanView.FromString(encoded)
    status = Status.FromString(b"".join(copies)) if (copies := view.status) else _NO_STATUS
    events, links = view.events, view.links
    return SpanRecord(
        view.trace_id,
        view.span_id,
        view.parent_span_id,
        view.name,
        view.kind,
        view.flags,
        view.start_time_unix_nano,
        view.end_time_unix_nano,
        view.trace_state,
        status.code,
        status.message,
        read_attributes(view.attributes[:]),
        tuple(map(_read_event, events)) if events else (),
        tuple(map(_read_link, links)) if links else (),
        (view.dropped_attributes_count, view.dropped_events_count, view.dropped_links_count),
    )


def _read_event(encoded: bytes) -> Event:
    view = views.EventView.FromString(encoded)
    attributes = read_attributes(view.attributes[:])
    return Event(view.name, view.time_unix_nano, attributes, view.dropped_attributes_count)


def _read_link(encoded: bytes) -> Link:
    view = views.LinkView.FromString(encoded)
    attributes, dropped = read_attributes(view.attributes[:]), view.dropped_attributes_count
    return Link(view.trace_id, view.span_id, view.trace_state, view.flags, attributes, dropped)


def read_log(encoded: bytes) -> LogRecord:
    view = views.LogView.FromString(encoded)
    return LogRecord(
        view.trace_id,
        view.span_id,
        view.flags,
        view.time_unix_nano,
        view.observed_time_unix_nano,
        view.severity_number,
        view.severity_text,
        view.event_name,
        b"".join(view.body),
        read_attributes(view.attributes[:]),
        view.dropped_attributes_count,
    )


def _read_origin(encoded: tuple[bytes, bytes]) -> Origin:
    outer, inner = views.ResourceGroupView.FromString(encoded[0]), views.ScopeGroupView.FromString(encoded[1])
    resource = views.ResourceView.FromString(b"".join(outer.resource))
    scope = views.ScopeView.FromString(b"".join(inner.scope))
    resource_attributes, scope_attributes = (
        read_attributes(each.attributes[:]) for each in (resource, scope)
    )
    return Origin(
        resource_attributes,
        resource.dropped_attributes_count,
        outer.schema_url,
        tuple(
            Entity(each.schema_url, each.type, tuple(each.id_keys), tuple(each.description_keys))
            for each in map(EntityRef.FromString, resource.entity_refs)
        ),
        scope.name,
        scope.version,
        scope_attributes,
        scope.dropped_attributes_count,
        inner.schema_url,
        2 * sum(map(len, encoded)) + resource_attributes.shape.size + scope_attributes.shape.size,
    )


_origins = Cache(_read_origin, MAX_CACHED_ORIGIN_BYTES, lambda _, origin: origin.size)


def read_origin(resource: bytes, scope: bytes) -> Origin:
    """From the two parts of a `Group`."""
    return _origins[resource, scope]


def _encode(view: Any, attributes: Pairs) -> bytes:
    tag = varint(view.DESCRIPTOR.fields_by_name["attributes"].number << 3 | 2)
    return tag.join([view.SerializeToString(), *attributes])


def write_span(
    span: SpanRecord,
    name: str,
    trace_state: str,
    status_message: str = "",
    attributes: Pairs = (),
    events: Sequence[bytes] = (),
    links: Sequence[bytes] = (),
) -> bytes:
    head = b"%b%b%b%b%b\x30%b" % (
        _pack_ids(b"\x0a\x10", span.trace_id, b"\x12\x08", span.span_id),
        _pack_numbers(b"\x39", span.start, b"\x41", span.end, b"\x85\x01", span.flags),
        delimited(b"\x22", span.parent_id),
        delimited(b"\x2a", name.encode()),
        delimited(b"\x1a", trace_state.encode()),
        varint(span.kind % 2**64),
    )
    if span.status_code or status_message or events or links or span.dropped != (0, 0, 0):
        status = Status(code=span.status_code, message=status_message)  # type: ignore[arg-type]
        rest = views.SpanView(
            status=[status.SerializeToString()] * bool(status.ByteSize()), events=events, links=links
        )
        rest.dropped_attributes_count, rest.dropped_events_count, rest.dropped_links_count = span.dropped
        head += rest.SerializeToString()
    return b"\x4a".join([head, *attributes])


def write_event(event: Event, name: str, attributes: Pairs) -> bytes:
    view = views.EventView(time_unix_nano=event.time, name=name, dropped_attributes_count=event.dropped)
    return _encode(view, attributes)


def write_link(link: Link, trace_state: str, attributes: Pairs) -> bytes:
    view = views.LinkView(trace_state=trace_state, flags=link.flags, dropped_attributes_count=link.dropped)
    view.trace_id, view.span_id = (link.trace_id, link.span_id) if link.is_valid else (bytes(16), bytes(8))
    return _encode(view, attributes)


def write_log(
    log: LogRecord, body: Value = None, severity_text: str = "", event_name: str = "", attributes: Pairs = ()
) -> bytes:
    view = views.LogView(
        trace_id=log.trace_id, span_id=log.span_id, flags=log.flags, severity_number=log.severity
    )
    view.time_unix_nano, view.observed_time_unix_nano = log.event_time, log.observed_time
    view.severity_text, view.event_name = severity_text, event_name
    view.body.extend([] if body is None else [encode_value(body)])
    view.dropped_attributes_count = log.dropped
    return _encode(view, attributes)


def write_resource(origin: Origin, attributes: Pairs, entities: Iterable[Entity], schema_url: str) -> bytes:
    """The first part of a `Group`."""
    references = [EntityRef(**each._asdict()).SerializeToString() for each in entities]
    view = views.ResourceView(entity_refs=references, dropped_attributes_count=origin.resource_dropped)
    return _group_part(_encode(view, attributes), schema_url)


def write_scope(origin: Origin, name: str, version: str, attributes: Pairs, schema_url: str) -> bytes:
    """The second part of a `Group`."""
    view = views.ScopeView(name=name, version=version, dropped_attributes_count=origin.scope_dropped)
    return _group_part(_encode(view, attributes), schema_url)


def _group_part(encoded: bytes, schema_url: str) -> bytes:
    return b"".join(
        delimited(tag, part) for tag, part in ((b"\x0a", encoded), (b"\x1a", schema_url.encode())) if part
    )
