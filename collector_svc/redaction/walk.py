"""The one walk over every place in a record where text can sit."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import itemgetter
from typing import Any

from collector_svc.genai.coerce import TOO_LARGE
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp import records
from collector_svc.otlp.records import WARN, Entity, Event, Link, LogRecord, Origin, SpanRecord
from collector_svc.otlp.values import Attributes, EncodedValue, Value, encode_value
from collector_svc.pii.findings import DETECTOR_FAILURE
from collector_svc.redaction.edits import Edit, Editor, Edits, Given, Routes, encoded_attribute
from collector_svc.redaction.policy import Notes
from collector_svc.redaction.scalars import DROPPED
from collector_svc.redaction.schema import EVENT_BODY, LOG_BODY, ROUTINE_BODY
from collector_svc.redaction.wording.names import has_target

logger = logging.getLogger(__name__)

_is_state_entry = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}").fullmatch
_is_sampling_state = re.compile(r"ot=(?:(?:th|rv):[0-9a-f]{1,14};?)+").fullmatch
_ROUTE_KEYS = ("http.route", "url.template")
# Where .NET, Serilog, Logback, Logfire and Sentry send the template of a log record's body.
TEMPLATE_KEYS = (
    "{OriginalFormat}",
    "message_template.text",
    "log.body.template",
    "logfire.msg_template",
    "sentry.message.template",
)
_MAX_ROUTE = 512
MAX_ROUTES = 16  # of one run; a span's own always counts
LARGE_BYTES = 32 * 1024  # a smaller record takes well under a second, whatever it holds
_ENTRY_BYTES = 32  # counted for each event and link


def routes_in(spans: Sequence[SpanRecord]) -> Routes:
    routes = {route for span in spans for route in _texts_under(_ROUTE_KEYS, span.attributes)}
    return tuple(sorted(routes)[:MAX_ROUTES])


def _texts_under(keys: tuple[str, ...], attributes: Attributes) -> Routes:
    found: Routes = ()
    for key in keys:
        if isinstance(text := attributes.get(key), str) and 0 < len(text) <= _MAX_ROUTE:
            found += (text,)
    return found


def is_genai_event(log: LogRecord) -> bool:
    keys = log.attributes.shape.positions
    if "gen_ai.system" in keys or "gen_ai.provider.name" in keys or "gen_ai.operation.name" in keys:
        return True
    return log.event_name.startswith("gen_ai.") or str(log.attributes.get("event.name")).startswith("gen_ai.")


class Walk:
    """Each public method encodes a record as it may leave. If that fails, only its ids and times do."""

    def __init__(
        self,
        editor: Editor,
        mark: Callable[[str], str] = str,
        routes: Routes = (),
        earlier: "Walk | None" = None,
    ) -> None:
        """`mark` writes how the run was sampled into a trace state.

        `routes` are the URL templates of the whole run, since a span's children repeat its name.
        `earlier` is the first walk over the same records, which has found what is past the limit on work.
        """
        self.edits: list[Edit] = []  # every one that was used
        self._editor = editor
        self._captions = editor.policy.schema.hidden_captions
        self._large: Edits = {}  # of the record that is being walked, if it is large
        self._past_limit: dict[int, Edits] = earlier._past_limit if earlier else {}  # by the record's `id`
        self._routes = routes
        self._mark = mark
        self._empty_state = mark("")

    def span(self, span: SpanRecord, added: dict[str, Value]) -> bytes:
        try:
            size = span.attributes.size + len(span.name) + len(span.status_message)
            may_be_large = size > LARGE_BYTES or span.events or span.links
            self._large = self._edits_if_large(span, size) if may_be_large else {}
            own = _texts_under(_ROUTE_KEYS, span.attributes) if self._routes else ()
            routes = (own or self._routes) if self._routes and has_target(span.name) else ()
            name = self._text("span:name", span.name, routes)
            # A backend shows these in place of the name, so they get the name and not a placeholder.
            captions = [key for key in self._captions if key in span.attributes]
            added = added | dict.fromkeys(captions) if captions else added
            attributes = self._attributes(span.attributes, added, own)
            for key in captions:
                attributes.append(encoded_attribute(key, name))
            return records.write_span(
                span,
                name,
                self._mark(self._trace_state(span.trace_state)) if span.trace_state else self._empty_state,
                span.status_message and self._text("span:status_message", span.status_message),
                attributes,
                list(map(self._event, span.events)) if span.events else (),
                list(map(self._link, span.links)) if span.links else (),
            )
        except Exception as error:
            self._note_failure(error)
            return records.write_span(span, REDACTED, self._empty_state)

    def log(self, log: LogRecord, added: dict[str, Value] | None) -> bytes:
        try:
            body = EVENT_BODY if is_genai_event(log) else LOG_BODY if log.level >= WARN else ROUTINE_BODY
            templates = _texts_under(TEMPLATE_KEYS, log.attributes)
            is_large = log.attributes.size + len(log.body) > LARGE_BYTES
            places = [(body, log.body, templates)]
            self._large = self._edits_within_limit(log, [log.attributes], places) if is_large else {}
            return records.write_log(
                log,
                self._value(body, log.body, templates),
                self._text("log:severity_text", log.severity_text),
                self._text("log:event_name", log.event_name),
                self._attributes(log.attributes, added),
            )
        except Exception as error:
            self._note_failure(error)
            return records.write_log(log)

    def origin(
        self, origin: Origin, added: dict[str, Value], exempt: Iterable[tuple[str, str]] = ()
    ) -> tuple[bytes, bytes]:
        """`exempt` are attributes of the service's own, which no tag may change."""
        try:
            own = [encoded_attribute(key, value) for key, value in exempt]
            resource = records.write_resource(
                origin,
                self._attributes(origin.resource, added) + own,
                map(self._entity, origin.entities),
                self._text("schema:url", origin.resource_schema_url),
            )
            return resource, records.write_scope(
                origin,
                self._text("scope:name", origin.scope_name),
                self._text("scope:version", origin.scope_version),
                self._attributes(origin.scope),
                self._text("schema:url", origin.scope_schema_url),
            )
        except Exception as error:
            self._note_failure(error)
            return b"", b""

    def notes(self) -> Notes:
        """Of everything walked so far."""
        return Notes.joined([edit.notes for edit in self.edits])

    def _edits_if_large(self, span: SpanRecord, size: int) -> Edits:
        """`size` is without its events and links."""
        inner = [each.attributes for each in span.events] + [each.attributes for each in span.links]
        if size + sum(_ENTRY_BYTES + each.size for each in inner) <= LARGE_BYTES:
            return {}
        places: list[Given] = [("span:name", span.name, ()), ("span:status_message", span.status_message, ())]
        places += [("event:name", event.name, ()) for event in span.events]
        return self._edits_within_limit(span, [span.attributes, *inner], places)

    def _edits_within_limit(
        self, record: object, attributes: list[Attributes], places: Iterable[Given]
    ) -> Edits:
        if id(record) in self._past_limit:
            return self._past_limit[id(record)]
        edits = self._editor.edit_within_limit(attributes, places)
        self._past_limit[id(record)] = {
            given: edit for given, edit in edits.items() if TOO_LARGE in map(itemgetter(1), edit.notes.counts)
        }
        return edits

    def _edit_in_large(self, pair: Any) -> Edit:
        return self._large.get(pair) or self._editor.attributes[pair]

    def _event(self, event: Event) -> bytes:
        name = self._text("event:name", event.name)
        return records.write_event(event, name, self._attributes(event.attributes))

    def _link(self, link: Link) -> bytes:
        state = self._trace_state(link.trace_state)
        return records.write_link(link, state, self._attributes(link.attributes))

    def _attributes(
        self, attributes: Attributes, added: dict[str, Value] | None = None, routes: Routes = ()
    ) -> list[bytes]:
        pairs = attributes.pairs
        edit_of = self._edit_in_large if self._large else self._editor.attributes.__getitem__
        if added and not attributes.shape.positions.keys().isdisjoint(added):
            pairs = [pair for key, pair in zip(attributes.shape.keys, pairs, strict=True) if key not in added]
        edits = list(map(edit_of, pairs))
        if routes:
            routed = self._editor.routed
            edits = [
                routed[pair, routes] if edit.is_url else edit for pair, edit in zip(pairs, edits, strict=True)
            ]
        if added:
            for key, value in added.items():
                if value is not None:
                    edits.append(edit_of((key, value if type(value) is str else encode_value(value))))
        self.edits += edits
        return [edit.result for edit in edits if edit.result]

    def _value(self, place: str, value: EncodedValue | str, routes: Routes = ()) -> Value:
        given = place, value, routes
        edit = (self._large and self._large.get(given)) or self._editor.places[given]
        self.edits.append(edit)
        result: Value = None if edit.result is DROPPED else edit.result
        return result

    def _text(self, place: str, text: str, routes: Routes = ()) -> str:
        result = text and self._value(place, text, routes)
        return result if isinstance(result, str) else ""

    def _keys(self, keys: Collection[str]) -> tuple[str, ...]:
        edits = [self._editor.keys[key] for key in keys]
        self.edits += edits
        return tuple(edit.result for edit in edits)

    def _entity(self, entity: Entity) -> Entity:
        texts = self._text("schema:url", entity.schema_url), self._text("entity:type", entity.type)
        return Entity(*texts, self._keys(entity.id_keys), self._keys(entity.description_keys))

    def _trace_state(self, state: str) -> str:
        """An entry stays whole or goes, since a replacement would not be valid there."""
        ours, others = list[str](), list[str]()
        for entry in map(str.strip, state.split(",", 32)[:32]):
            # Sampling's own keys share one entry with others, which may have to go.
            for part in [f"ot={each}" for each in entry[3:].split(";")] if entry[:3] == "ot=" else [entry]:
                if _is_sampling_state(part) or (
                    _is_state_entry(part) and self._text("span:trace_state", part) == part
                ):
                    (ours if part[:3] == "ot=" else others).append(part.removeprefix("ot="))
        return ",".join([f"ot={';'.join(ours)}", *others] if ours else others)

    def _note_failure(self, error: Exception) -> None:
        logger.error(
            "Redaction failed with %s; the item leaves with its ids and times only", type(error).__name__
        )
        self.edits.append(Edit(None, Notes(("redact", DETECTOR_FAILURE))))
