"""Writes the record of each span and log record that leaves for an archive."""

from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import COST, KEY_OF
from collector_svc.genai.coerce import spelled
from collector_svc.genai.run import Log, Span
from collector_svc.genai.tags import Tag
from collector_svc.otlp.fragments import SUMMARISED
from collector_svc.otlp.values import MAX_CACHED_KEY_BYTES, Attributes, Shape, Value
from collector_svc.pipeline.recording.fields import CONTENT_TAGS, Labels, Tagged
from collector_svc.record.items import ItemRecord, SpanFacts, key_digests
from collector_svc.redaction.redactor import Redactor

_MAY_BE_TEXT = CONTENT_TAGS | {Tag.UNTAGGED, Tag.NUMBER}
_NUMBERS = {COST: "cost"} | {KEY_OF[name]: name for name in SpanFacts.__struct_fields__ if "tokens" in name}
_NAMES = (Tag.NAME, Tag.LABEL, Tag.TOKEN, Tag.CHECKED, Tag.ID)


class _Keys(NamedTuple):
    content: bytes
    identities: bytes
    names: list[str]  # these hold content if a name is a sentence


class ItemRecorder:
    def __init__(self, redactor: Redactor) -> None:
        self._schema, self._withheld = redactor.schema, redactor.withheld
        self._hidden = {key for key in _NUMBERS if redactor.schema.tag_of(key).hidden_by_user}
        self._keys = Cache(
            self._keys_in, MAX_CACHED_KEY_BYTES, lambda key, _: sum(each.size for each in key[0])
        )

    def of_span(self, span: Span, shown: SpanFacts, label: Labels) -> ItemRecord:
        """`shown` has its names, and gets its numbers here."""
        facts = span.facts
        shown.cost = facts.cost
        if (usage := facts.usage) and not facts.repeat:
            shown.input_tokens, shown.output_tokens = usage.input, usage.output
            shown.cache_read_tokens, shown.cache_write_tokens = usage.cache_read, usage.cache_write
            shown.reasoning_tokens = usage.reasoning
        for key in self._hidden.union(self._withheld(span)).intersection(_NUMBERS):
            setattr(shown, _NUMBERS[key], None)
        places = [span.attributes, span.origin.resource]
        if span.events or span.links:
            places += [each.attributes for each in span.events] + [each.attributes for each in span.links]
        record = self._record(places, span.added, label)
        record.facts = shown
        if self._schema.shows_content:
            names = [("span:name", span.name), *(("event:name", each.name) for each in span.events)]
            self._note_prompts(record, label, names, scope=("scope:name", span.origin.scope_name))
        return record

    def of_log(self, log: Log, label: Labels) -> ItemRecord:
        record = self._record([log.attributes, log.origin.resource], {}, label)
        if self._schema.shows_content:
            self._note_prompts(
                record,
                label,
                [("log:event_name", log.event_name)],
                severity=("log:severity_text", log.severity_text),
                service=("service.name", spelled(log.origin.resource.get("service.name"))),
            )
        return record

    def _record(self, places: list[Attributes], added: dict[str, Value], label: Labels) -> ItemRecord:
        keys = self._keys[tuple({each.shape: None for each in places}), tuple(added)]
        if not self._schema.shows_content:
            return ItemRecord(keys.content, keys.identities)
        # A standard key may have been given a copy of a name.
        named = [*((key, each.get(key)) for key in keys.names for each in places), *added.items()]
        prompts = [key for key, value in named if self._is_a_prompt(key, value, label)]
        return ItemRecord(keys.content + key_digests(prompts), keys.identities)

    def _note_prompts(
        self, record: ItemRecord, label: Labels, names: list[Tagged], **columns: Tagged
    ) -> None:
        if any(self._is_a_prompt(*name, label) for name in names):
            record.names = [label[name] or "" for name in names]
        replaced = {name: label[place] for name, place in columns.items() if self._is_a_prompt(*place, label)}
        record.columns = replaced or None

    def _is_a_prompt(self, key: str, value: object, label: Labels) -> bool:
        """Frameworks name spans and tools after prompts. This policy lets those out, though never in a label."""
        if self._schema.tag_of(key).tag not in _NAMES:
            return False
        match value:
            case str():
                return " " in value and label[key, value] != value
            case list():
                return any(self._is_a_prompt(key, each, label) for each in value)
            case dict():
                return self._is_a_prompt(key, [*value, *value.values()], label)
        return isinstance(value, bytes)

    def _keys_in(self, of_item: tuple[tuple[Shape, ...], tuple[str, ...]]) -> _Keys:
        shapes, added = of_item
        keys = list(dict.fromkeys(key for shape in shapes for key in shape.positions))
        return _Keys(
            key_digests(filter(self._may_be_free_text, dict.fromkeys([*keys, *added]))),
            key_digests(key for key in keys if self._schema.names_a_person(key)),
            [key for key in keys if self._schema.tag_of(key).tag in _NAMES],
        )

    def _may_be_free_text(self, key: str) -> bool:
        field = self._schema.tag_of(key)
        is_text = field.tag in _MAY_BE_TEXT or field.library_tag in CONTENT_TAGS or field.hidden_by_user
        return is_text and key != SUMMARISED
