"""Works out from a span what JSON was expected of it."""

import re
from typing import Any

from collector_svc.cache import Cache
from collector_svc.dialects.chat.parser import parse_definitions, schema_in
from collector_svc.genai.coerce import as_data, as_word
from collector_svc.genai.span import Span
from collector_svc.processors.errors.schemas import Schema

MAX_CACHED_BYTES = 16 * 1024 * 1024  # in each of the two caches
MAX_DEFINITION_LENGTH = 128 * 1024  # larger ones are not checked against

_ASKS_FOR_JSON = re.compile(r"json_object|json_schema|application/json|\"output_mode\": ?\"(native|prompted)")
_FORMAT_KEYS = ("response_format", "text", "output_format", "output_config", "config", "generation_config")
_JSON_TYPES = ("json", "json_object", "json_schema")


def _defined_schema(given: tuple[str, str]) -> Schema | None:
    """Of the named tool among these definitions; with no name, the text is the schema itself."""
    text, tool = given
    if not tool:
        return _compile(schema_in(text))
    return _compile({each.name: each.schema for each in parse_definitions(text)}.get(tool))


def _compile(document: Any) -> Schema | None:
    try:
        return None if document is None else Schema(document)
    except ValueError:
        return None  # the application's fault, not the model's


def _asked_for(text: str) -> tuple[bool, Schema | None]:
    """Whether a response format, or parameters that hold one, ask for JSON; and in what schema."""
    request = as_data(text)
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
        self._definitions = Cache(_defined_schema, MAX_CACHED_BYTES, lambda key, _: _size(key[0] + key[1]))
        self._formats = Cache(_asked_for, MAX_CACHED_BYTES, lambda text, _: _size(text))

    def of_answer(self, span: Span) -> tuple[bool, Schema | None]:
        fields = span.fields
        for text in (
            *fields.texts("output_schema"),
            *filter(_ASKS_FOR_JSON.search, fields.texts("parameters")),
        ):
            if len(text) <= MAX_DEFINITION_LENGTH and (found := self._formats[text])[0]:
                return found
        return as_word(fields.read("output_type")) in _JSON_TYPES or "output_json" in fields, None

    def of_arguments(self, span: Span, tool: str) -> Schema | None:
        sources = [(text, tool) for text in span.fields.texts("tool_definitions")]
        if span.facts.tool:
            sources += [(text, "") for text in span.fields.texts("tool_schema")]
        for text, name in sources:
            if len(text) <= MAX_DEFINITION_LENGTH and (schema := self._definitions[text, name]):
                return schema
        return None


def _size(text: str) -> int:
    """Allows for the compiled schema too."""
    return 2 * len(text) + 8192
