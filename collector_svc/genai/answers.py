"""Reads a model's answer, its tool calls and its tools' definitions from a span's content."""

from collections.abc import Iterator
from typing import Any

from collector_svc.genai.coerce import as_data, as_name
from collector_svc.genai.span import Span
from collector_svc.otlp.values import decode_value

MAX_DEPTH = 8

# Where messages, choices and candidates keep what is inside them, in every provider's shape.
_CONTAINERS = ("choices", "candidates", "output", "message", "parts", "content", "tool_calls")
_TOOL_CALL_TYPES = ("tool_call", "tool_use", "function", "function_call", "tool-call")
_TEXT_TYPES = (None, "text", "output_text", "message")
_ARGUMENTS = ("arguments", "input", "args")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "json_schema", "schema")


def answer_text(span: Span) -> str | None:
    """The text of the first choice; None when there is none, or it cannot be told from its wrapping."""
    text = span.read("output_text")
    if isinstance(text, str):
        return text
    output = span.read("output")
    data = as_data(output)
    if not _is_message(data):
        # Under the standard key, anything but messages was cut short or redacted on its way.
        bare = isinstance(output, str) and "gen_ai.output.messages" not in span.attributes
        return str(output) if bare and not (data is output and _opens_like_message(str(output))) else None
    first = data[0] if isinstance(data, list) and "role" in data[0] else data
    return "".join(part for part in _parts(first, 0) if isinstance(part, str)) or None


def _is_message(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, dict):
        return False
    marks = ("role", "parts", "choices", "candidates", "generations", "finish_reason", "usage_metadata")
    return (
        any(mark in first for mark in marks)
        or first.get("object") == "response"
        or (first.get("type") in ("reasoning", *_TOOL_CALL_TYPES))
    )


def _opens_like_message(text: str) -> bool:
    opening = text[:200].replace("'", '"')
    return opening[:1] in "[{" and any(
        f'"{key}"' in opening for key in ("role", "choices", "finish_reason", "id")
    )


def _parts(node: Any, depth: int) -> Iterator[str | tuple[str, Any]]:
    """Pieces of text, and tool calls as their name and arguments."""
    if isinstance(node, str):
        yield node
    elif depth > MAX_DEPTH:
        return
    elif isinstance(node, list):
        for item in node:
            yield from _parts(item, depth + 1)
    elif isinstance(node, dict):
        kind = node.get("type")
        call = node.get("function") or node.get("function_call") or node
        if isinstance(call, dict) and (call is not node or kind in _TOOL_CALL_TYPES or "toolName" in node):
            name = as_name(call.get("name") or call.get("toolName"))
            yield name, next((call[key] for key in _ARGUMENTS if key in call), None)
        elif kind in _TEXT_TYPES and not node.get("thought"):
            if isinstance(node.get("text"), str):
                yield node["text"]
                return
            for key in _CONTAINERS:
                inner = node.get(key)
                first_only = key in ("choices", "candidates") and isinstance(inner, list)
                yield from _parts(inner[:1] if first_only and inner else inner, depth + 1)


def tool_calls(span: Span) -> list[tuple[str, Any]]:
    """The calls that the model asked for: each tool's name, and its arguments as data or text."""
    keys, values = span.attributes.shape.keys, span.attributes.values
    flattened = [
        (as_name(decode_value(values[at])), span.attributes.get(keys[at].removesuffix("name") + "arguments"))
        for at in span.layout.fields.get("output_tool_name", ())
    ]
    if flattened:
        return flattened
    data = as_data(span.read("output_tool_calls") or span.read("output"))
    return [part for part in _parts(data, 0) if not isinstance(part, str)]


def schemas_in(definitions: Any) -> dict[str, Any]:
    """By tool name, from one definition or a list of them."""
    schemas = {}
    for item in definitions if isinstance(definitions, list) else [definitions]:
        definition = as_data(item)
        if isinstance(definition, dict):
            inner = definition.get("function")
            definition = inner if isinstance(inner, dict) else definition
            if (schema := schema_in(definition)) is not None:
                schemas[as_name(definition.get("name"))] = schema
    return schemas


def schema_in(holder: Any) -> Any:
    """The JSON Schema that `holder` is, or holds as a tool's definition or a response format does."""
    for _ in range(MAX_DEPTH):
        holder = as_data(holder)
        if not isinstance(holder, dict):
            break
        if holder.get("type") in ("object", "array") or isinstance(holder.get("properties"), dict):
            return holder
        holder = next((holder[key] for key in (*_SCHEMAS, "function", "json") if key in holder), None)
    return None
