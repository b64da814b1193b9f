"""Makes a `Span` or a `Log` of an encoded item."""

import re
import zlib
from datetime import UTC, datetime

from msgspec.structs import astuple, replace

from collector_svc.cache import Cache
from collector_svc.dialects.calls import LARGEST_CALL, as_id, finish_reason_in_events, read_call
from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.dialects.traits import Description, read_traits, standard_attributes
from collector_svc.dialects.usage_objects import words_of
from collector_svc.genai.coerce import as_flag, as_name, as_number, as_object, as_word
from collector_svc.genai.facts import AGENT, LOG_SPAN, LOGGED, MODEL_KINDS, OTHER, TOOL
from collector_svc.genai.fields import Fields, Layout
from collector_svc.genai.run import Log, Source, Span
from collector_svc.otlp.records import (
    CLIENT_KIND,
    SERVER_KIND,
    STATUS_ERROR,
    STATUS_OK,
    LogRecord,
    Origin,
    SpanRecord,
    origin_cache,
    read_log,
    read_span,
)
from collector_svc.otlp.values import Pair, Value, decode_value

# An upper bound: entries share the layouts that each is charged for.
MAX_CACHED_TRAIT_BYTES = 32 * 1024 * 1024
MAX_SECONDS = 86_400  # until a first chunk

_is_a_refusal = re.compile(r"5\d\d|429").fullmatch
_TOOL_IN_NAME = re.compile(r"(?:execute_tool |tools/call |Tool: )?([A-Za-z_][\w.-]{0,63})")
MAX_MILLISECONDS = 86_400_000
_OF_A_MESSAGE = frozenset({"message", "choice", "prompt", "tool", "content"})
_OPENING = 24  # bytes
_LETTERS = re.compile(rb"[A-Za-z]{3,}").findall


class Reader:
    def __init__(self, settings: DialectSettings) -> None:
        self.dialect = dialect = Dialect(settings)
        # Short keys such as `score` mean other things on events, so `dialect.keys` does not apply there.
        self._event_dialect = Dialect(settings.model_copy(update={"keys": {}})) if settings.keys else dialect
        self._sources = origin_cache(self._source)
        self._traits = Cache[tuple[Layout, tuple[Pair, ...]], Description](
            lambda key: read_traits(*key, dialect.frameworks),
            MAX_CACHED_TRAIT_BYTES,
            lambda key, _: key[0].shape.size + sum(map(len, key[1])),
        )

    def span(self, encoded: bytes, origin: Origin) -> Span:
        record, source = read_span(encoded), self._sources[origin]
        events, scopes = record.events, source.matched_scopes
        fields = self.dialect.fields(record.attributes, scopes, events)
        event_fields = (
            tuple(self._event_dialect.fields(each.attributes, scopes) for each in events) if events else ()
        )
        return self._describe(record, origin, fields, event_fields)

    def log(self, encoded: bytes, origin: Origin, id_: bytes) -> Log:
        """`id_` stands for a span id, if the record reports a model call."""
        record = read_log(encoded)
        fields = self.dialect.fields(record.attributes, self._sources[origin].matched_scopes)
        layout, call = fields.layout, None
        body = searchable_body(record)
        if body or layout.has_usage or layout.may_hold_usage or "kind" in layout.locations:
            call = self._describe(as_span(record, fields, id_), origin, fields, (), body)
            call.facts.evaluates = "eval_name" in fields
            call = call if reports_a_call(call, record) else None
        return Log(*astuple(record), origin, fields, call)  # type: ignore[call-arg]

    def _describe(
        self,
        record: SpanRecord,
        origin: Origin,
        fields: Fields,
        event_fields: tuple[Fields, ...],
        body: Value = None,
    ) -> Span:
        layout, source = fields.layout, self._sources[origin]
        key = layout, layout.pick_traits(fields.pairs)
        shared, standard, address, is_declared, is_no_call = self._traits[key]
        facts = replace(shared, span_id=record.span_id, parent_id=record.parent_id)
        facts.start, facts.end, facts.scope = record.start, record.end, source.scope
        span = Span(*astuple(record), origin, source, fields, event_fields, facts, standard.copy())  # type: ignore[call-arg]
        if span.status_code == STATUS_ERROR or (layout.has_error and _says_it_failed(span)):
            facts.failure = "other"
        if facts.kind in MODEL_KINDS:
            self._read_exchange(span)
        elif facts.kind == TOOL:
            _read_tool(span)
        if (facts.kind in MODEL_KINDS or layout.may_be_call or event_fields or body) and not is_no_call:
            read_call(span, is_declared, body)
            if facts.kind in MODEL_KINDS or facts.usage or facts.evidence:
                facts.address = address
            before = shared.kind, shared.request_model, shared.response_model
            if shared.kind in MODEL_KINDS and before != (
                facts.kind,
                facts.request_model,
                facts.response_model,
            ):
                span.added.clear()
                span.added.update(standard_attributes(facts, layout) if facts.kind != OTHER else {})
        if layout.has_budget:
            facts.token_budget = as_number(fields.read("token_budget"))
            facts.cost_budget = as_number(fields.read("cost_budget"))
        return span

    def _source(self, origin: Origin) -> Source:
        scopes = self.dialect.match_scope(origin.scope_name, origin.scope_version)
        return Source(
            zlib.crc32(origin.scope_name.encode()),
            as_name(origin.resource.get("service.name")),
            as_name(self.dialect.fields(origin.resource, scopes).read("prompt_version")),
            scopes,
        )

    def _read_exchange(self, span: Span) -> None:
        facts, fields = span.facts, span.fields
        facts.call_id = as_id(fields.read("response_id"))
        facts.server = span.kind == SERVER_KIND
        if fields.layout.has_first_chunk or span.events:
            facts.first_chunk = _first_chunk(span, self.dialect.first_chunk_events)
        if span.events and not facts.finish_reason:
            facts.finish_reason = finish_reason_in_events(span)
        if "is_log" in fields and as_flag(fields.read("is_log")):
            facts.evidence = LOG_SPAN


def _says_it_failed(span: Span) -> bool:
    if as_word(span.fields.read("level")) == "error":
        return True
    if span.status_code == STATUS_OK:
        return False  # it has recovered from whatever error it names
    codes = span.fields.names("error_code") if span.kind == CLIENT_KIND else ()
    return bool(as_name(span.fields.read("error_type"))) or any(map(_is_a_refusal, codes))


def _read_tool(span: Span) -> None:
    span.facts.call_id = as_id(span.fields.read("tool_call_id"))
    locations, pairs = span.fields.layout.locations, span.fields.pairs
    for each in locations.get("tool_result", []) + locations.get("output", []):
        # MCP reports a failure in the result.
        if b"rror" in pairs[each.position] and isinstance(result := as_object(each.read(pairs)), dict):
            results = (result, inner) if isinstance(inner := result.get("result"), dict) else (result,)
            if any(True in (one.get("isError"), one.get("is_error")) for one in results):
                span.facts.failure = "other"
    # A span's name is free text, so only an identifier is taken for a tool's.
    if not span.facts.tool and (found := _TOOL_IN_NAME.fullmatch(span.name)):
        span.facts.tool = found[1]
        if KEY_OF["tool"] not in span.attributes:
            span.added[KEY_OF["tool"]] = found[1]


def _first_chunk(span: Span, event_names: frozenset[str]) -> float | None:
    # OpenLIT gives the whole duration as the time to the first token of a call that was not streamed.
    if "streaming" in span.fields and as_flag(span.fields.read("streaming")) is False:
        return None
    seconds = _seconds(span, event_names)
    if seconds is None or not 0 < seconds < MAX_SECONDS:
        return None
    # Strands writes milliseconds under a key that is defined in seconds.
    duration = (span.end - span.start) / 1e9
    return seconds / 1000 if seconds > 2 * duration + 1 and seconds / 1000 <= duration else seconds


def _seconds(span: Span, event_names: frozenset[str]) -> float | None:
    if (seconds := as_number(span.fields.read("first_chunk_seconds"))) is not None:
        return seconds
    if (milliseconds := as_number(span.fields.read("first_chunk_milliseconds"))) is not None:
        return milliseconds / 1000
    for event in span.events:
        if event.name in event_names:
            return (event.time - span.start) / 1e9
    try:
        moment = datetime.fromisoformat(as_name(span.fields.read("first_chunk_time")))
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - span.start / 1e9


def _name(log: LogRecord) -> str:
    return as_name(log.attributes.get("event.name")) or log.event_name


def searchable_body(log: LogRecord) -> Value:
    """None if it cannot hold usage, or is part of a conversation, where a usage object would only be quoted."""
    may_hold_usage = b"oken" in log.body and _OF_A_MESSAGE.isdisjoint(words_of(_name(log)))
    return decode_value(log.body) if may_hold_usage else None


def as_span(log: LogRecord, fields: Fields, id_: bytes) -> SpanRecord:
    """It ends when the record was written, beneath the span that was then open."""
    milliseconds = as_number(fields.read("duration_milliseconds")) or 0
    start = max(log.time - int(min(max(milliseconds, 0), MAX_MILLISECONDS) * 1e6), 0)
    status = STATUS_ERROR if as_name(fields.read("error_message")) else 0
    ids = log.trace_id, id_, log.span_id
    return SpanRecord(
        *ids, _name(log), 0, 0, start, log.time, "", status, "", log.attributes, (), (), (0, 0, 0)
    )


def reports_a_call(span: Span, log: LogRecord) -> bool:
    """Many records name the model. Only one with its usage, its cost or its failure stands for a call."""
    facts = span.facts
    if facts.usage and "kind" not in span.fields and facts.usage.input + facts.usage.output > LARGEST_CALL:
        return False
    is_call = facts.kind in MODEL_KINDS and (facts.usage or facts.reported_cost or facts.failure)
    if is_call or (facts.usage and facts.kind in (OTHER, AGENT)):
        facts.evidence = LOGGED
        # Records with no name are told apart by their first words and the key of their first count.
        form = span.name or f"{span.fields.keys('input_tokens')}{_LETTERS(log.body[:_OPENING])}"
        facts.scope = zlib.crc32(f"log {form}".encode(), facts.scope)
        span.added.clear()  # it gets the standard attributes only if it is the record that counts
        return True
    return False
