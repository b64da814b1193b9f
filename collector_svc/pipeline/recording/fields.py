"""Which of a run's attributes its records carry, and how their strings are redacted."""

from collections.abc import Collection, Container
from typing import NamedTuple

from collector_svc.cache import Cache
from collector_svc.dialects.content import actor
from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.standard_keys import FALLBACKS, KEY_OF
from collector_svc.genai.coerce import PATH_MARK, attribute_or_member, holder_of, spelled
from collector_svc.genai.fields import Layout
from collector_svc.genai.run import Span
from collector_svc.genai.tags import CONTENT_KINDS, ERRORS_AND_LOGS, REDACTED, Tag
from collector_svc.otlp.scores import is_response_id
from collector_svc.otlp.values import MAX_CACHED_KEY_BYTES, Attributes, Shape, Value
from collector_svc.record.pseudonyms import PSEUDONYM
from collector_svc.record.summary import ALWAYS_CARRIED, SESSION
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.rules import is_glob
from collector_svc.redaction.schema import Schema

MAX_ATTRIBUTES = 32
MAX_VALUE_LENGTH = 256

CONTENT_TAGS = CONTENT_KINDS | ERRORS_AND_LOGS | {Tag.BAG}

_STANDARD_KEYS = KEY_OF | {
    "prompt_version": "prompt.version",
    "eval_name": "gen_ai.evaluation.name",
    "service_tier": "gen_ai.response.service_tier",
    "response_id": "gen_ai.response.id",
}
_PEOPLE_FIELDS = ("actor", "parameters", "metadata", "session")  # `actor` reads the first three


Tagged = tuple[str, str]  # the key that a value is redacted under, and the value


class Mentions(NamedTuple):
    """What a span's own attributes give to the records."""

    carried: dict[str, str]
    identities: list[Tagged]
    actor: Tagged | None
    session: Tagged | None


class _Keys(NamedTuple):
    carried: list[str]
    identities: list[str]


class _Sources(NamedTuple):
    """Spans that agree in these, and in the pairs at the positions, have the same `Mentions`."""

    places: str
    positions: list[int]


class Labels(dict[Tagged, str | None]):
    """`label[key, value]` is the value as a record may show it. Every string from a span goes through here."""

    def __init__(self, redactor: Redactor, named: Container[str], editor: Editor | None = None) -> None:
        self._redactor, self._named = redactor, named
        self._editor = editor
        self._keys: dict[str, str] = {}

    def __missing__(self, tagged: Tagged) -> str | None:
        key, value = tagged
        text = self[tagged] = (value and self._redactor.label(key, value, self._editor)) or None
        return text

    def each(self, attributes: dict[str, str]) -> dict[str, str] | None:
        shown = {}
        for key in _within_limit(attributes, self._named):
            if text := self[key, attributes[key]]:
                self._keys[key] = self._keys.get(key) or self._redactor.shown_key(key, self._editor)
                shown[self._keys[key]] = text
        return shown or None

    def shown(self) -> set[str]:
        """All that could repeat something hidden, as a pseudonym cannot."""
        return {
            text for text in (*self.values(), *self._keys.values()) if text and not PSEUDONYM.fullmatch(text)
        }


class SummaryFields:
    def __init__(self, schema: Schema, dialect: Dialect, group_by: tuple[str, ...]) -> None:
        self._schema = schema
        self.named = {*ALWAYS_CARRIED, *group_by}
        self.impersonal_groups = [key for key in group_by if not schema.names_a_person(key)]
        named = {*group_by, *(rule.pattern for rule in schema.path_rules if not is_glob(rule.pattern))}
        self._members = sorted(key for key in named if PATH_MARK in key)
        self._keys = Cache(self._keys_in, MAX_CACHED_KEY_BYTES, lambda shape, _: shape.size)
        self._sources = Cache(self._sources_in, MAX_CACHED_KEY_BYTES, lambda layout, _: layout.shape.size)
        hidden = hidden_sources(schema, dialect)
        self.key_of = {field: hidden.get(key, key) for field, key in _STANDARD_KEYS.items()}

    def carried(self, attributes: Attributes) -> dict[str, str]:
        return _read(attributes, self._keys[attributes.shape].carried)

    def identities(self, attributes: Attributes) -> list[Tagged]:
        return list(_read(attributes, self._keys[attributes.shape].identities).items())

    def mentions(self, span: Span, seen: dict[object, Mentions]) -> Mentions:
        """`seen` is for one run, most of whose spans repeat its user and session."""
        places, positions = self._sources[span.fields.layout]
        key = places, *map(span.fields.pairs.__getitem__, positions)
        if (found := seen.get(key)) is None:
            identity = actor(span)
            found = seen[key] = Mentions(
                self.carried(span.attributes),
                self.identities(span.attributes),
                None if identity is None else (_key_in(span, "actor", "actor"), identity),
                _session(_key_in(span, "session", SESSION), span.fields.read("session")),
            )
        return found

    def session_of(self, resource: Attributes) -> Tagged | None:
        return _session(SESSION, resource.get(SESSION))

    def response_id(self, span: Span) -> str:
        """One that was found inside content leaves only if it has the form that providers give theirs."""
        given, fields = span.facts.call_id, span.fields
        is_declared = any(
            not each.path and self._schema.tag_of(each.key).tag in (Tag.ID, Tag.RETAIN)
            for each in fields.layout.locations.get("response_id", ())[:1]
        )
        return given.decode(errors="replace") if is_declared or is_response_id(given) else ""

    def _keys_in(self, shape: Shape) -> _Keys:
        keys = [*shape.positions, *(key for key in self._members if holder_of(key) in shape.positions)]
        return _Keys(
            list(_within_limit([key for key in keys if self._is_carried(key)], self.named)),
            [key for key in keys if self._schema.names_a_person(key)][:MAX_ATTRIBUTES],
        )

    def _sources_in(self, layout: Layout) -> _Sources:
        shape, keys = layout.shape, self._keys[layout.shape]
        named = [*keys.carried, *keys.identities]
        located = [(field, each) for field in _PEOPLE_FIELDS for each in layout.locations.get(field, ())]
        places = named, [(field, each.key, each.path, each.words, each.ignored) for field, each in located]
        positions = [shape.positions[key if key in shape.positions else holder_of(key)] for key in named]
        positions += [each.position for _, each in located]
        positions += [position for _, each in located for _, position in each.members]
        return _Sources(repr(places), list(dict.fromkeys(positions)))

    def _is_carried(self, key: str) -> bool:
        tagged = self._schema.tag_of(key)
        wanted = key in self.named or bool(tagged.rule and tagged.rule.by_user)
        leaves = self._schema.outcome(tagged.tag) in (Tag.RETAIN, Tag.HASH) and tagged.tag is not Tag.UNTAGGED
        return wanted and leaves and CONTENT_TAGS.isdisjoint((tagged.tag, tagged.library_tag))


def hidden_sources(schema: Schema, dialect: Dialect) -> dict[str, str]:
    """For each standard key, a key that the user hid and whose value it may hold. It must not come back that way."""
    hidden = {}
    for field, standard in _STANDARD_KEYS.items():
        # A call that names no model in its response is known by the one in its request.
        fields = (field, *FALLBACKS.get(field, ())[:1], *["request_model"] * (field == "response_model"))
        keys = (key for each in fields for key in dialect.keys(each))
        if key := next((key for key in keys if schema.tag_of(key).hidden_by_user), None):
            hidden[standard] = key
    return hidden


def _within_limit(keys: Collection[str], named: Container[str]) -> Collection[str]:
    """The keys that spend is attributed by come first, however many others a sender adds."""
    if len(keys) <= MAX_ATTRIBUTES:
        return keys
    return sorted(keys, key=lambda key: key not in named)[:MAX_ATTRIBUTES]


def _session(key: str, value: Value) -> Tagged | None:
    text = _as_text(value).strip('"')
    return None if text in ("", "None", "null", REDACTED) else (key, text)


def _key_in(span: Span, field: str, default: str) -> str:
    for each in span.fields.layout.locations.get(field, ()):
        if not each.path and each.key in span.attributes:
            return each.key
    return default


def _read(attributes: Attributes, keys: list[str]) -> dict[str, str]:
    if not keys:
        return {}
    return {key: text for key in keys if (text := _as_text(attribute_or_member(attributes, key)))}


def _as_text(value: Value) -> str:
    text = spelled(value)
    return text if len(text) <= MAX_VALUE_LENGTH else ""
