"""Encodes records again. Only ids, numbers and times are taken from the record.

The caller must give every part that can hold text, so nothing leaves that redaction has not seen.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import EntityRef
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.otlp import views
from collector_svc.otlp.records import Entity, Event, Link, LogRecord, Origin, SpanRecord
from collector_svc.otlp.values import Value, encode_value
from collector_svc.otlp.wire import delimited, varint

Pairs = Iterable[bytes]  # from `values.listed_pair`

# The fields that every span has are packed by hand, each after its tag, which is faster than filling a message.
_pack_ids, _pack_numbers = struct.Struct("2s16s2s8s").pack, struct.Struct("<cQcQ2sI").pack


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
    named, state = name.encode(), trace_state.encode()
    head = b"%b%b\x22%b%b\x2a%b%b\x1a%b%b\x30%b" % (
        _pack_ids(b"\x0a\x10", span.trace_id, b"\x12\x08", span.span_id),
        _pack_numbers(b"\x39", span.start, b"\x41", span.end, b"\x85\x01", span.flags),
        *(varint(len(span.parent_id)), span.parent_id, varint(len(named)), named, varint(len(state)), state),
        varint(span.kind % 2**64),
    )
    if span.status_code or status_message or events or links or any(span.dropped):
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
    # Nothing checks a link's ids on the way in, and one of another length could hold any text.
    is_valid = len(link.trace_id) == 16 and len(link.span_id) == 8
    view.trace_id, view.span_id = (link.trace_id, link.span_id) if is_valid else (bytes(16), bytes(8))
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
