"""Spans and log records as they came. Each is read once, and cannot be changed."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import EntityRef
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.cache import Cache, Result
from collector_svc.otlp import views
from collector_svc.otlp.attributes import Attributes, read_attributes
from collector_svc.otlp.values import EncodedValue

MAX_CACHED_ORIGIN_BYTES = 32 * 1024 * 1024  # the largest origin that is accepted must fit

STATUS_OK, STATUS_ERROR = 1, 2
SERVER_KIND, CLIENT_KIND = 2, 3
REMOTE_PARENT = 0x300  # in a span's flags
_NO_STATUS = Status()

WARN, ERROR = 13, 17
# For a record that gives its severity only as a word.
_SEVERITIES = {
    "TRACE": 1,
    "DEBUG": 5,
    "INFO": 9,
    "WARN": 13,
    "WARNING": 13,
    "ERROR": 17,
    "FATAL": 21,
    "CRITICAL": 21,
}


class Event(msgspec.Struct, frozen=True, gc=False):
    name: str
    time: int
    attributes: Attributes
    dropped: int  # attributes that the SDK left out


class Link(msgspec.Struct, frozen=True, gc=False):
    trace_id: bytes
    span_id: bytes
    trace_state: str
    flags: int
    attributes: Attributes
    dropped: int  # attributes that the SDK left out


class SpanRecord(msgspec.Struct, frozen=True, gc=False):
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


class LogRecord(msgspec.Struct, frozen=True, gc=False):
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


class Origin(msgspec.Struct, frozen=True, eq=False, gc=False):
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
