"""Works out from a span what JSON was expected of it."""

import re
from typing import Any

from collector_svc.genai.answers import schema_in, schemas_in
from collector_svc.genai.coerce import as_data, as_name, as_word
from collector_svc.genai.memo import Memo
from collector_svc.genai.span import Span
from collector_svc.otlp.values import decode_value
from collector_svc.processors.errors.schemas import Schema

MAX_CACHED_DEFINITIONS = 128  # in each of the two caches
MAX_DEFINITION_BYTES = 128 * 1024  # larger ones are not checked against

_ASKS_FOR_JSON = re.compile(
    rb"json_object|json_schema|application/json|\"output_mode\": ?\"(native|prompted)"
)
_FORMAT_KEYS = ("response_format", "text", "output_format", "output_config", "config", "generation_config")
_JSON_TYPES = ("json", "json_object", "json_schema")


class _Definitions:
    """A span's tool definitions, each compiled when it is first used."""

    def __init__(self, encoded: bytes) -> None:
        data = as_data(decode_value(encoded))
        self._documents = schemas_in(data) | {"": schema_in(data)}
        self._compiled: dict[str, Schema | None] = {}

    def get(self, tool: str) -> Schema | None:
        if tool not in self._documents:
            return None
        if tool not in self._compiled:
            self._compiled[tool] = _compile(self._documents[tool])
        return self._compiled[tool]


def _compile(document: Any) -> Schema | None:
    try:
        return None if document is None else Schema(document)
    except ValueError:
        return None  # the application's fault, not the model's


def _asked_for(encoded: bytes) -> tuple[bool, Schema | None]:
    """Whether a response format, or parameters that hold one, ask for JSON; and in what schema."""
    request = as_data(decode_value(encoded))
    if not isinstance(request, dict):
        return as_word(request) in _JSON_TYPES, None
    if request.get("output_mode") in ("native", "prompted"):
        return True, _compile(schema_in(request.get("output_object")))
    for holder in (request, *(as_data(request.get(key)) for key in _FORMAT_KEYS)):
        if isinstance(holder, dict):
            wanted = holder["format"] if isinstance(holder.get("format"), dict) else holder
            if wanted.get("response_mime_type") == "application/json":
                return True, _compile(schema_in(wanted.get("response_json_schema")))
            if wanted.get("type") in _JSON_TYPES or (wanted is request and _is_schema(request)):
                return True, _compile(schema_in(wanted))
    return False, None


def _is_schema(request: dict[str, Any]) -> bool:
    return schema_in(request) is not None


class Expectations:
    def __init__(self) -> None:
        self._definitions = Memo(_Definitions, MAX_CACHED_DEFINITIONS)
        self._formats = Memo(_asked_for, MAX_CACHED_DEFINITIONS)

    def of_answer(self, span: Span) -> tuple[bool, Schema | None]:
        fields, values = span.layout.fields, span.attributes.values
        sources = [values[at] for at in fields.get("output_schema", ())]
        sources += [values[at] for at in fields.get("parameters", ()) if _ASKS_FOR_JSON.search(values[at])]
        for encoded in sources:
            if len(encoded) <= MAX_DEFINITION_BYTES and (found := self._formats[encoded])[0]:
                return found
        return as_word(
            span.read("output_type")
        ) in _JSON_TYPES or "ai.response.object" in span.attributes, None

    def of_arguments(self, span: Span, tool: str) -> Schema | None:
        fields, (keys, values) = span.layout.fields, (span.attributes.shape.keys, span.attributes.values)
        sources = [(values[at], tool) for at in fields.get("tool_definitions", ())]
        if span.facts.tool:
            sources += [(values[at], "") for at in fields.get("tool_schema", ())]
        for at in fields.get("defined_tool_name", ()):
            if as_name(decode_value(values[at])) == tool:
                siblings = (keys[at].removesuffix("name") + end for end in ("parameters", "input_schema"))
                positions = span.attributes.shape.positions
                sources += [(values[positions[key]], "") for key in siblings if key in positions]
        for encoded, name in sources:
            if len(encoded) <= MAX_DEFINITION_BYTES and (schema := self._definitions[encoded].get(name)):
                return schema
        return None
