"""JSON Schemas, from the config or from spans. No reference is ever fetched."""

import re
from collections.abc import Iterator
from typing import Any

from collector_svc.cache import Cache
from collector_svc.dialects.chat.parser import parse_definitions, schema_in
from collector_svc.genai.coerce import as_data, as_word
from collector_svc.genai.fields import Fields
from collector_svc.genai.run import Span

MAX_FIELDS = 200  # of one schema, that get metrics
MAX_DEPTH = 4
MAX_CACHED_BYTES = 16 * 1024 * 1024  # in each of the two caches
MAX_DEFINITION_LENGTH = 128 * 1024  # larger ones are not checked against

_ASKS_FOR_JSON = re.compile(r"json_object|json_schema|application/json|\"output_mode\": ?\"(native|prompted)")
_FORMAT_KEYS = ("response_format", "text", "output_format", "output_config", "config", "generation_config")
_JSON_TYPES = ("json", "json_object", "json_schema")

Path = tuple[str, ...]
ITEMS = "[]"


class Schema:
    def __init__(self, document: Any, name: str = "") -> None:
        """Raises ValueError for a document that is not a schema. Only a configured schema has a name."""
        import jsonschema_rs

        self.name, self.document = name, document
        try:
            # The linear-time regex engine, since a span can bring any pattern.
            patterns = None if name else jsonschema_rs.RegexOptions()
            self._validator = jsonschema_rs.validator_for(document, offline=True, pattern_options=patterns)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"not a valid JSON Schema: {str(error).splitlines()[0]}") from None
        # Each field's path, and its enum values if it has any.
        self.fields: dict[Path, list[Any]] = {}
        if name:
            self._collect_fields(document, document, ())

    def accepts(self, data: Any) -> bool:
        try:
            return self._validator.is_valid(data)
        except ValueError:  # a value that JSON cannot hold
            return False

    def _collect_fields(self, root: Any, node: Any, path: Path) -> None:
        if len(path) > MAX_DEPTH:
            return
        for branch in _branches(root, node, 0):
            if path and "enum" in branch:
                self.fields.setdefault(path, []).extend(branch["enum"])
            self._collect_fields(root, branch.get("items"), (*path, ITEMS))
            for name, inner in branch.get("properties", {}).items():
                if len(self.fields) < MAX_FIELDS and len(path) < MAX_DEPTH:
                    self.fields.setdefault((*path, name), [])
                    self._collect_fields(root, inner, (*path, name))


def _branches(root: Any, node: Any, depth: int) -> Iterator[dict[str, Any]]:
    """A schema with those that it refers to or chooses between."""
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return
    yield node
    if str(node.get("$ref")).startswith("#"):
        target = root
        for part in node["$ref"].split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        yield from _branches(root, target, depth + 1)
    for keyword in ("allOf", "anyOf", "oneOf"):
        for branch in node.get(keyword, ()):
            yield from _branches(root, branch, depth + 1)


def values_at(data: Any, path: Path) -> list[Any]:
    """A value for each object that could hold the field; None where it does not."""
    found = [data]
    for part in path:
        if part == ITEMS:
            found = [item for each in found if isinstance(each, list) for item in each]
        else:
            found = [each.get(part) for each in found if isinstance(each, dict)]
    return found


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
            if wanted.get("type") in _JSON_TYPES or (wanted is request and schema_in(request) is not None):
                return True, _compile(schema_in(wanted))
    return False, None


def _size(text: str) -> int:
    """Allows for the compiled schema too."""
    return 2 * len(text) + 8192


_definitions = Cache(_defined_schema, MAX_CACHED_BYTES, lambda key, _: _size(key[0] + key[1]))
_formats = Cache(_asked_for, MAX_CACHED_BYTES, lambda text, _: _size(text))


def expected_answer(fields: Fields) -> tuple[bool, Schema | None]:
    """Whether the request asked for JSON, and in what schema."""
    for text in (*fields.texts("output_schema"), *filter(_ASKS_FOR_JSON.search, fields.texts("parameters"))):
        if len(text) <= MAX_DEFINITION_LENGTH and (found := _formats[text])[0]:
            return found
    return as_word(fields.read("output_type")) in _JSON_TYPES or "output_json" in fields, None


def expected_arguments(span: Span, tool: str) -> Schema | None:
    sources = [(text, tool) for text in span.fields.texts("tool_definitions")]
    if span.facts.tool:
        sources += [(text, "") for text in span.fields.texts("tool_schema")]
    for text, name in sources:
        if len(text) <= MAX_DEFINITION_LENGTH and (schema := _definitions[text, name]):
            return schema
    return None
