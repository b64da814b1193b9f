"""The parts of an item around its text: what is copied as it came, and how redacted parts are put back."""

import functools
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.genai.span import Log, Span
from collector_svc.otlp import views
from collector_svc.otlp.tracestate import with_threshold
from collector_svc.otlp.wire import varint
from collector_svc.processors.redaction.tags import REDACTED


@functools.cache
def attribute_tag(descriptor: Any) -> bytes:
    return varint(descriptor.fields_by_name["attributes"].number << 3 | 2)


@functools.lru_cache(256)
def state_field(threshold: int) -> bytes:
    return bytes(views.SpanView(trace_state=with_threshold("", threshold)).SerializeToString())


SPAN_ATTRIBUTE = attribute_tag(views.SpanView.DESCRIPTOR)


def known_fields(view_class: Any, encoded: bytes) -> Any:
    view = view_class.FromString(encoded)
    view.DiscardUnknownFields()
    return view


def with_attributes(view: Any, attributes: bytes) -> bytes:
    view.ClearField("attributes")
    return bytes(view.SerializeToString() + attributes)


def bare_span(span: Span, threshold: int) -> bytes:
    view = views.SpanView.FromString(span.encoded)
    kept = (
        "trace_id",
        "span_id",
        "parent_span_id",
        "kind",
        "flags",
        "start_time_unix_nano",
        "end_time_unix_nano",
    )
    bare = views.SpanView(name=REDACTED, **{name: getattr(view, name) for name in kept})
    bare.trace_state = with_threshold("", threshold)
    bare.status = Status(code=span.status_code).SerializeToString()  # type: ignore[arg-type]
    encoded: bytes = bare.SerializeToString()
    return encoded


def bare_log(log: Log) -> bytes:
    view = views.LogView.FromString(log.encoded)
    kept = ("trace_id", "span_id", "time_unix_nano", "observed_time_unix_nano", "severity_number")
    encoded: bytes = views.LogView(**{name: getattr(view, name) for name in kept}).SerializeToString()
    return encoded
