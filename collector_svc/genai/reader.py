"""Reads encoded spans and log records."""

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.genai.facts import Facts
from collector_svc.genai.span import Log, Span
from collector_svc.otlp.attributes import read_attributes
from collector_svc.otlp.records import Origin, read_event
from collector_svc.otlp.views import LogView, SpanView
from collector_svc.settings.types import Section

_REMOTE_PARENT = 0x300


class DialectSettings(Section):
    """The application's own keys for what the built-in dialects read."""


class Reader:
    def __init__(self, settings: DialectSettings) -> None:
        self._settings = settings

    def span(self, encoded: bytes, origin: Origin) -> Span:
        view = SpanView.FromString(encoded)
        code, message = 0, ""
        if encoded_status := view.status:
            status = Status.FromString(encoded_status)
            code, message = status.code, status.message
        events = view.events
        return Span(
            encoded,
            origin,
            view.name,
            view.kind,
            view.flags & _REMOTE_PARENT == _REMOTE_PARENT,
            view.trace_state,
            code,
            message,
            read_attributes(view.attributes[:]),
            [read_event(event) for event in events] if events else (),
            Facts(view.span_id, view.parent_span_id, view.start_time_unix_nano, view.end_time_unix_nano),
            {},
        )

    def log(self, encoded: bytes, origin: Origin) -> Log:
        view = LogView.FromString(encoded)
        time = view.time_unix_nano or view.observed_time_unix_nano
        attributes = read_attributes(view.attributes[:])
        return Log(encoded, origin, view.span_id, time, view.event_name, attributes, view.body)
