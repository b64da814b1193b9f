"""Reads encoded spans and log records."""

import re

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector_svc.genai import vocabulary
from collector_svc.genai.coerce import as_name, as_number, as_word
from collector_svc.genai.endings import finish_reason_in_events
from collector_svc.genai.facts import MODEL_KINDS, TOOL, Facts, Kind, Usage
from collector_svc.genai.layout import Dialect, Layout
from collector_svc.genai.memo import Memo
from collector_svc.genai.settings import DialectSettings
from collector_svc.genai.source import Source, read_source
from collector_svc.genai.span import STATUS_ERROR, STATUS_OK, Log, Span
from collector_svc.genai.timing import read_first_chunk
from collector_svc.genai.traits import Traits, provider_of, read_traits
from collector_svc.genai.usage import read_reported_cost, read_usage
from collector_svc.otlp.attributes import read_attributes
from collector_svc.otlp.fragments import REMOTE_PARENT
from collector_svc.otlp.records import Origin, read_event
from collector_svc.otlp.values import Value
from collector_svc.otlp.views import LogView, SpanView

__all__ = ["DialectSettings", "Reader"]

MAX_CACHED_TRAITS = 4096
MAX_CACHED_TRAIT_BYTES = 2048
MAX_ID_BYTES = 96

_SERVER = 2
_NO_PARENT = bytes(8)
_STATUSES = {b"": (0, ""), b"\x18\x00": (0, ""), b"\x18\x01": (1, "")}
_MODEL_PARAMETER = re.compile(rb'"model(?:_name|_id)?": ?"([\w./:@-]{1,200})"')
_TOOL_IN_NAME = re.compile(r"(?:execute_tool |tools/call |Tool: )?([A-Za-z_][\w.-]{0,63})")


class Reader:
    def __init__(self, settings: DialectSettings) -> None:
        self._dialect = Dialect(settings.keys)
        self._plan_key = self._dialect.plan_key
        usual = {kind: (kind, operation) for kind, operation in reversed(vocabulary.OPERATIONS.values())}
        own_kinds: dict[str, tuple[Kind, str]] = {
            word.lower(): usual[kind] for word, kind in settings.kinds.items()
        }
        self._traits = Memo[tuple[Layout, tuple[bytes, ...]], tuple[Traits, dict[str, Value]]](
            lambda key: read_traits(*key, own_kinds),
            MAX_CACHED_TRAITS,
            lambda key: sum(map(len, key[1])) <= MAX_CACHED_TRAIT_BYTES,
        )

    def span(self, encoded: bytes, origin: Origin) -> Span:
        view = SpanView.FromString(encoded)
        plain_status = _STATUSES.get(view.status)
        code, message = plain_status or _read_status(view.status)
        events = view.events
        attributes = read_attributes(view.attributes[:])
        layout = attributes.shape.plans.get(self._plan_key) or self._dialect.layout(attributes.shape)
        source: Source = origin.plans.get(self._plan_key) or self._source(origin)  # type: ignore[assignment]
        traits, standard = self._traits[layout, layout.traits(attributes.values)]
        parent_id = view.parent_span_id
        facts = Facts(
            view.span_id,
            b"" if parent_id == _NO_PARENT else parent_id,
            view.start_time_unix_nano,
            view.end_time_unix_nano,
            source.scope,
            *traits,
        )
        span = Span(
            encoded,
            origin,
            view.name,
            view.kind,
            view.flags & REMOTE_PARENT == REMOTE_PARENT,
            view.trace_state,
            code,
            message,
            attributes,
            [read_event(event) for event in events] if events else (),
            facts,
            standard.copy(),
            layout,
            source,
        )
        if plain_status and not (events or span.trace_state or view.links):
            view.ClearField("attributes")
            view.DiscardUnknownFields()
            span.frame = view.SerializeToString()
        if code == STATUS_ERROR or (layout.has_error and _says_it_failed(span)):
            facts.failure = "other"
        kind = facts.kind
        if kind in MODEL_KINDS:
            _read_call(span, facts, layout)
        elif kind == TOOL:
            _read_tool(span, facts, layout)
        if layout.has_usage:
            usage = facts.usage = read_usage(layout, attributes.values, facts, source.cache_apart)
            if usage and layout.missing_counts:
                _add_counts(span, usage)
        if "cost" in layout.fields:
            facts.reported_cost = read_reported_cost(layout, attributes)
        if layout.has_budget:
            facts.token_budget = as_number(span.read("token_budget"))
            facts.cost_budget = as_number(span.read("cost_budget"))
        return span

    def log(self, encoded: bytes, origin: Origin) -> Log:
        view = LogView.FromString(encoded)
        time = view.time_unix_nano or view.observed_time_unix_nano
        attributes = read_attributes(view.attributes[:])
        layout = self._dialect.layout(attributes.shape)
        return Log(encoded, origin, view.span_id, time, view.event_name, attributes, view.body, layout)

    def _source(self, origin: Origin) -> Source:
        source = origin.plans[self._plan_key] = read_source(origin, self._dialect)
        return source


def _read_status(encoded: bytes) -> tuple[int, str]:
    status = Status.FromString(encoded)
    return status.code, status.message


def _says_it_failed(span: Span) -> bool:
    if as_word(span.read("level")) == "error":
        return True
    # A span that ends as OK has got over whatever error it names.
    return span.status_code != STATUS_OK and bool(as_name(span.read("error_type")))


def _read_call(span: Span, facts: Facts, layout: Layout) -> None:
    values = span.attributes.values
    if ids := layout.fields.get("response_id"):
        facts.call_id = _id_of(values[ids[0]])
    if span.kind == _SERVER:
        facts.server = True
    if layout.has_first_chunk or span.events:
        facts.first_chunk = read_first_chunk(span)
    if not facts.request_model:
        for position in layout.fields.get("parameters", ()):
            if found := _MODEL_PARAMETER.search(values[position]):
                facts.request_model = found[1].decode()
                facts.provider = facts.provider or provider_of((), facts.request_model)
                if "gen_ai.request.model" not in layout.keys:
                    span.added["gen_ai.request.model"] = facts.request_model
                break
    if span.events and not facts.finish_reason:
        facts.finish_reason = finish_reason_in_events(span.events)


def _read_tool(span: Span, facts: Facts, layout: Layout) -> None:
    if ids := layout.fields.get("tool_call_id"):
        facts.call_id = _id_of(span.attributes.values[ids[0]])
    # A span's name is free text, so only an identifier is taken for a tool's.
    if not facts.tool and (found := _TOOL_IN_NAME.fullmatch(span.name)):
        facts.tool = found[1]
        if "gen_ai.tool.name" not in layout.keys:
            span.added["gen_ai.tool.name"] = facts.tool


def _id_of(encoded: bytes) -> bytes:
    """The text of an encoded id; of a long one, the end, where ids differ."""
    text = encoded[2:].strip(b'"')[-MAX_ID_BYTES:]
    return b"" if text in (b"None", b"null", b"unknown", b"<not specified>", b"<REDACTED>") else text


def _add_counts(span: Span, usage: Usage) -> None:
    for key, name in span.layout.missing_counts:
        if count := getattr(usage, name):
            span.added[key] = count
