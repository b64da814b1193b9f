"""Writes the record of each span and log record that leaves for an archive."""

from collections.abc import Iterable
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import COST, KEY_OF
from collector_svc.genai.coerce import spelled
from collector_svc.genai.run import Run
from collector_svc.genai.span import Log, Span
from collector_svc.genai.tags import Tag
from collector_svc.otlp.attributes import MAX_CACHED_KEY_BYTES, Attributes, Shape
from collector_svc.otlp.fragments import SUMMARISED
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.summaries.fields import CONTENT_TAGS, SummaryFields, names_a_person
from collector_svc.pipeline.summaries.labels import Labels
from collector_svc.record.items import ItemRecord, SpanFacts
from collector_svc.redaction.schema import Schema

_MAY_BE_TEXT = CONTENT_TAGS | {Tag.UNTAGGED, Tag.NUMBER}
_NAMES = (Tag.NAME, Tag.LABEL, Tag.TOKEN, Tag.CHECKED, Tag.ID)


class _Keys(NamedTuple):
    content: list[str]
    identities: list[str]
    names: list[str]  # these hold content if a name is a sentence


class ItemRecorder:
    def __init__(self, schema: Schema, fields: SummaryFields) -> None:
        self._schema = schema
        self._fields = fields
        numbers = {"cost": COST} | {
            name: KEY_OF.get(name) for name in SpanFacts.__struct_fields__ if "tokens" in name
        }
        self._hidden_numbers = [
            name for name, key in numbers.items() if key and schema.tag_of(key).hidden_by_user
        ]
        self._keys = Cache(
            self._keys_in, MAX_CACHED_KEY_BYTES, lambda shapes, _: sum(each.size for each in shapes)
        )

    def records(self, run: Run, label: Labels) -> dict[Signal, list[ItemRecord]]:
        """In the order of the run's own lists."""
        spans, actors = {span.span_id: span for span in run.spans}, dict[bytes, str | None]()
        for facts, _ in run.index.tree.links:
            own = self._fields.actor(spans[facts.span_id]) if facts.span_id in spans else None
            actors[facts.span_id] = label(*own) if own else actors.get(facts.parent_id)
        return {
            Signal.TRACES: [self._of_span(span, actors.get(span.span_id), label) for span in run.spans],
            Signal.LOGS: [self._of_log(log, label) for log in run.logs],
        }

    def _of_span(self, span: Span, actor: str | None, label: Labels) -> ItemRecord:
        facts, key_of = span.facts, self._fields.key_of
        service = label("service.name", span.source.service)
        shown = SpanFacts(
            facts.kind, facts.is_call, service, actor, label(key_of["prompt_version"], facts.prompt_version)
        )
        if facts.genai or facts.operation:
            shown.operation = label(key_of["kind"], facts.operation)
            shown.agent = label(key_of["agent"], facts.agent)
            shown.provider = label(key_of["provider"], facts.provider)
            shown.request_model = label(key_of["request_model"], facts.request_model)
            shown.model = label(key_of["response_model"], facts.response_model) or shown.request_model
            shown.tool_name = label(key_of["tool"], facts.tool)
            shown.policy_decision = label("policy_decision", facts.policy_decision)
            shown.policy_rule = label("policy_rule", facts.policy_rule)
            shown.cost = facts.cost
        if (usage := facts.usage) and not facts.repeat:
            shown.input_tokens, shown.output_tokens = usage.input, usage.output
            shown.cache_read_tokens, shown.cache_write_tokens = usage.cache_read, usage.cache_write
            shown.reasoning_tokens = usage.reasoning
        for member in self._hidden_numbers:
            setattr(shown, member, None)
        places = (
            span.attributes,
            span.origin.resource,
            *(each.attributes for each in span.events),
            *(each.attributes for each in span.links),
        )
        names = [("span:name", span.name), *(("event:name", each.name) for each in span.events)]
        record = self._record(places, names, label)
        record.facts = shown
        if self._schema.shows_content:
            record.columns = self._columns(label, scope=("scope:name", span.origin.scope_name))
            # A standard key may have been given a copy of a name.
            added = span.added.items()
            record.content_keys += [key for key, value in added if self._is_a_prompt(key, value, label)]
        record.content_keys += [key for key in span.added if self._may_be_free_text(key)]
        return record

    def _of_log(self, log: Log, label: Labels) -> ItemRecord:
        record = self._record(
            (log.attributes, log.origin.resource), [("log:event_name", log.event_name)], label
        )
        if self._schema.shows_content:
            record.columns = self._columns(
                label,
                severity=("log:severity_text", log.severity_text),
                service=("service.name", spelled(log.origin.resource.get("service.name"))),
            )
        return record

    def _columns(self, label: Labels, **places: tuple[str, str]) -> dict[str, str | None] | None:
        return {
            name: label(*place) for name, place in places.items() if self._is_a_prompt(*place, label)
        } or None

    def _record(
        self, places: tuple[Attributes, ...], names: list[tuple[str, str]], label: Labels
    ) -> ItemRecord:
        keys = self._keys[tuple(dict.fromkeys(each.shape for each in places))]
        record = ItemRecord(keys.content.copy(), keys.identities)
        if self._schema.shows_content:
            record.content_keys += [
                key for key in keys.names for each in places if self._is_a_prompt(key, each.get(key), label)
            ]
            if any(self._is_a_prompt(*name, label) for name in names):
                record.names = [label(*name) or "" for name in names]
        return record

    def _is_a_prompt(self, key: str, value: object, label: Labels) -> bool:
        """Frameworks name spans and tools after prompts. This policy lets those out, though never in a label."""
        if self._schema.tag_of(key).tag not in _NAMES:
            return False
        match value:
            case str():
                return " " in value and label(key, value) != value
            case list():
                return any(self._is_a_prompt(key, each, label) for each in value)
            case dict():
                return self._is_a_prompt(key, [*value, *value.values()], label)
        return isinstance(value, bytes)

    def _keys_in(self, shapes: Iterable[Shape]) -> _Keys:
        keys = list(dict.fromkeys(key for shape in shapes for key in shape.positions))
        return _Keys(
            list(filter(self._may_be_free_text, keys)),
            [key for key in keys if names_a_person(self._schema, key)],
            [key for key in keys if self._schema.tag_of(key).tag in _NAMES],
        )

    def _may_be_free_text(self, key: str) -> bool:
        field = self._schema.tag_of(key)
        is_text = field.tag in _MAY_BE_TEXT or field.library_tag in CONTENT_TAGS or field.hidden_by_user
        return is_text and key != SUMMARISED
