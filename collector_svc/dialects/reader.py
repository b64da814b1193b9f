"""Makes a `Span` or a `Log` of an encoded item."""

import re
import zlib

from msgspec.structs import astuple

from collector_svc.cache import Cache
from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.endings import finish_reason_in_events
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.standard_keys import KEY_OF, missing_counts
from collector_svc.dialects.timing import read_first_chunk
from collector_svc.dialects.traits import Traits, provider_of, read_traits
from collector_svc.dialects.usage import read_reported_cost, read_usage
from collector_svc.genai.coerce import as_name, as_number, as_word
from collector_svc.genai.facts import MODEL_KINDS, TOOL, Facts
from collector_svc.genai.fields import Layout
from collector_svc.genai.span import Log, Source, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES
from collector_svc.otlp.records import (
    MAX_CACHED_ORIGIN_BYTES,
    SERVER_KIND,
    STATUS_ERROR,
    STATUS_OK,
    Origin,
    read_log,
    read_span,
)
from collector_svc.otlp.values import Pair, Value

MAX_CACHED_TRAIT_BYTES = (
    32 * 1024 * 1024
)  # an upper bound: entries share the layouts that each is charged for
MAX_ID_BYTES = 96

_NO_ID = ("None", "null", "unknown", "<not specified>", REDACTED)
_MODEL_PARAMETER = re.compile(r'"model(?:_name|_id)?": ?"([\w./:@-]{1,200})"', re.ASCII)
_TOOL_IN_NAME = re.compile(r"(?:execute_tool |tools/call |Tool: )?([A-Za-z_][\w.-]{0,63})")


class Reader:
    def __init__(self, settings: DialectSettings) -> None:
        self.dialect = dialect = Dialect(settings)
        # Short keys such as `score` mean other things on events, so `dialect.keys` does not apply there.
        self._event_dialect = Dialect(settings.model_copy(update={"keys": {}})) if settings.keys else dialect
        self._sources = Cache(self._source, MAX_CACHED_ORIGIN_BYTES, lambda origin, _: origin.size)
        self._missing_counts = Cache(
            missing_counts, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size
        )
        self._traits = Cache[tuple[Layout, tuple[Pair, ...]], tuple[Traits, dict[str, Value]]](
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
        layout = fields.layout
        traits, standard = self._traits[layout, layout.pick_traits(fields.pairs)]
        facts = Facts(record.span_id, record.parent_id, record.start, record.end, source.scope, *traits)
        span = Span(*astuple(record), origin, source, fields, event_fields, facts, standard.copy())  # type: ignore[call-arg]
        if span.status_code == STATUS_ERROR or (layout.has_error and _says_it_failed(span)):
            facts.failure = "other"
        if facts.kind in MODEL_KINDS:
            self._read_call(span)
        elif facts.kind == TOOL:
            _read_tool(span)
        if layout.has_usage and (usage := read_usage(fields, facts)):
            facts.usage = usage
            for key, name in self._missing_counts[layout]:
                if count := getattr(usage, name):
                    span.added[key] = count
        if "cost" in layout.locations:
            facts.reported_cost = read_reported_cost(fields, span.attributes)
        if layout.has_budget:
            facts.token_budget = as_number(fields.read("token_budget"))
            facts.cost_budget = as_number(fields.read("cost_budget"))
        return span

    def log(self, encoded: bytes, origin: Origin) -> Log:
        record = read_log(encoded)
        fields = self.dialect.fields(record.attributes, self._sources[origin].matched_scopes)
        return Log(*astuple(record), origin, fields)  # type: ignore[call-arg]

    def _source(self, origin: Origin) -> Source:
        scopes = self.dialect.match_scope(origin.scope_name, origin.scope_version)
        return Source(
            zlib.crc32(origin.scope_name.encode()),
            as_name(origin.resource.get("service.name")),
            as_name(self.dialect.fields(origin.resource, scopes).read("prompt_version")),
            scopes,
        )

    def _read_call(self, span: Span) -> None:
        facts, fields = span.facts, span.fields
        facts.call_id = _as_id(fields.read("response_id"))
        facts.server = span.kind == SERVER_KIND
        if fields.layout.has_first_chunk or span.events:
            facts.first_chunk = read_first_chunk(span, self.dialect.first_chunk_events)
        if not facts.request_model and (
            found := next(filter(None, map(_MODEL_PARAMETER.search, fields.texts("parameters"))), None)
        ):
            facts.request_model = found[1]
            facts.provider = facts.provider or provider_of((), facts.request_model)
            _add_standard(span, "request_model", facts.request_model)
        if span.events and not facts.finish_reason:
            facts.finish_reason = finish_reason_in_events(span)


def _says_it_failed(span: Span) -> bool:
    if as_word(span.fields.read("level")) == "error":
        return True
    # A span that ends as OK has recovered from whatever error it names.
    return span.status_code != STATUS_OK and bool(as_name(span.fields.read("error_type")))


def _read_tool(span: Span) -> None:
    span.facts.call_id = _as_id(span.fields.read("tool_call_id"))
    # A span's name is free text, so only an identifier is taken for a tool's.
    if not span.facts.tool and (found := _TOOL_IN_NAME.fullmatch(span.name)):
        span.facts.tool = found[1]
        _add_standard(span, "tool", found[1])


def _add_standard(span: Span, field: str, value: str) -> None:
    if KEY_OF[field] not in span.attributes:
        span.added[KEY_OF[field]] = value


def _as_id(value: Value) -> bytes:
    """Of a long id only the end is kept, which is where ids differ."""
    text = "" if value is None else str(value).strip('"')
    return b"" if text in _NO_ID else text.encode()[-MAX_ID_BYTES:]
