"""Which of a run's attributes its summary carries, and under which key each name is redacted."""

import functools
from typing import NamedTuple

from collector_svc.genai.content import actor
from collector_svc.genai.dialects import KEYS
from collector_svc.genai.settings import DialectSettings
from collector_svc.genai.span import Span
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.values import Value, decode_value
from collector_svc.processors.redaction.schema import MAX_CACHED_KEYS, Schema, built_in
from collector_svc.processors.redaction.tags import Tag

MAX_ATTRIBUTES = 32
MAX_VALUE_LENGTH = 256

CONTENT_TAGS = frozenset({Tag.CONTENT, Tag.MESSAGES, Tag.TOOLS, Tag.ERROR_TEXT, Tag.STACK, Tag.BAG})
ALWAYS_CARRIED = ("service.version", "deployment.environment.name", "prompt.template")

_STANDARD_KEYS = {
    "kind": "gen_ai.operation.name",
    "provider": "gen_ai.provider.name",
    "request_model": "gen_ai.request.model",
    "response_model": "gen_ai.response.model",
    "tool": "gen_ai.tool.name",
    "agent": "gen_ai.agent.name",
    "prompt_version": "prompt.version",
    "eval_name": "gen_ai.evaluation.name",
}
_ALSO_READ_FROM = {"request_model": "plain_model", "tool": "entity"}


class _Plan(NamedTuple):
    carried: list[tuple[str, int]]
    identities: list[tuple[str, int]]


def built_in_tag(key: str) -> Tag | None:
    rule = built_in().fields.find(key)
    return rule.tag if rule else None


def names_a_person(schema: Schema, key: str) -> bool:
    """Also true of a built-in identity that the policy retains."""
    tag = schema.field(key).tag
    return tag is Tag.HASH or (tag is Tag.RETAIN and built_in_tag(key) is Tag.HASH)


class SummaryFields:
    def __init__(self, schema: Schema, dialect: DialectSettings, group_by: tuple[str, ...]) -> None:
        self._schema = schema
        self._named = {*ALWAYS_CARRIED, *group_by}
        self._roles = functools.lru_cache(MAX_CACHED_KEYS)(self._roles_of)
        self.key_of = {field: self._strictest_key(field, dialect) for field in _STANDARD_KEYS}

    def carried(self, attributes: Attributes) -> dict[str, str]:
        return _read(attributes, self._plan(attributes).carried)

    def identities(self, attributes: Attributes) -> dict[str, str]:
        return _read(attributes, self._plan(attributes).identities)

    def actor(self, span: Span) -> tuple[str, str] | None:
        """The key that the span's actor is redacted under, and its value."""
        identity = actor(span)
        if identity is None:
            return None
        positions = span.layout.fields.get("actor")
        return span.attributes.shape.keys[positions[0]] if positions else "actor", identity

    def _plan(self, attributes: Attributes) -> _Plan:
        shape = attributes.shape
        plan: _Plan | None = shape.plans.get(self)
        if plan is None:
            roles = [(key, at, *self._roles(key)) for key, at in shape.positions.items()]
            plan = shape.plans[self] = _Plan(
                [(key, at) for key, at, carried, _ in roles if carried][:MAX_ATTRIBUTES],
                [(key, at) for key, at, _, identity in roles if identity][:MAX_ATTRIBUTES],
            )
        return plan

    def _roles_of(self, key: str) -> tuple[bool, bool]:
        field = self._schema.field(key)
        wanted = key in self._named or bool(field.rule and field.rule.by_user)
        is_content = field.tag in CONTENT_TAGS or built_in_tag(key) in CONTENT_TAGS
        leaves = self._schema.outcome(field.tag) in (Tag.RETAIN, Tag.HASH) and field.tag is not Tag.UNTAGGED
        return wanted and leaves and not is_content, names_a_person(self._schema, key)

    def _strictest_key(self, field: str, dialect: DialectSettings) -> str:
        """A name that the user hid under one dialect's key must not come back under the standard one."""
        sources = (*dialect.keys.get(field, ()), *KEYS[field], *KEYS.get(_ALSO_READ_FROM.get(field, ""), ()))
        for key in sources:
            rule = self._schema.field(key).rule
            if rule and rule.by_user and rule.tag is not Tag.RETAIN:
                return key
        return _STANDARD_KEYS[field]


def _read(attributes: Attributes, positions: list[tuple[str, int]]) -> dict[str, str]:
    return {key: text for key, at in positions if (text := _as_text(decode_value(attributes.values[at])))}


def _as_text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value) if isinstance(value, str | int | float) else ""
    return text if len(text) <= MAX_VALUE_LENGTH else ""
