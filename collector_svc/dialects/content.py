"""Reads a span's end user and a tool's arguments."""

import re
from typing import Any

import msgspec

from collector_svc.genai.coerce import as_data
from collector_svc.genai.facts import TOOL
from collector_svc.genai.run import Span
from collector_svc.genai.tags import REDACTED

_canonical = msgspec.json.Encoder(order="sorted").encode
_USER_IN_JSON = re.compile(r'"(?:user|user_id|userId)": ?("(?:[^"\\]|\\.){1,256}")')
_REDACTED = REDACTED.encode()


def actor(span: Span) -> str | None:
    """The end user's identity, as the application wrote it."""
    fields = span.fields
    value = fields.read("actor")
    if value is None:
        texts = fields.texts("parameters") + fields.texts("metadata")
        found = next(filter(None, map(_USER_IN_JSON.search, texts)), None)
        value = as_data(found[1]) if found else None
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        return None
    identity = str(value).strip('"')
    return None if identity in ("", "None", "null", REDACTED) else identity


def tool_arguments(span: Span) -> bytes | None:
    """A tool span's arguments as JSON with sorted keys; None when it has none, or they were redacted."""
    may_have_some = span.facts.kind == TOOL and (span.fields.layout.has_arguments or span.events)
    arguments = read_arguments(span) if may_have_some else None
    encoded = None if arguments is None else canonical(arguments)
    return None if encoded is None or _REDACTED in encoded else encoded


def canonical(data: Any) -> bytes | None:
    try:
        return _canonical(data)
    except (RecursionError, OverflowError, ValueError):
        return None


def read_arguments(span: Span) -> Any:
    """The arguments as data, or as the text that they came in when that is not JSON."""
    value = span.fields.read("tool_arguments")
    if value is not None:
        return _unwrap(as_data(as_data(value)))  # JSON text is sometimes encoded once more
    value = span.fields.read("input")
    if value is not None:
        return _unwrap(as_data(value))
    for event in span.events:
        if event.name == "gen_ai.tool.message":
            return as_data(event.attributes.get("content"))
    return None


def _unwrap(call: Any) -> Any:
    """Decorators and callbacks record the whole Python call, not only the tool's arguments."""
    if not isinstance(call, dict):
        return call
    if "input_str" in call:
        return call.get("inputs") or as_data(call["input_str"])
    if "args" in call and "kwargs" in call:
        return {"args": call["args"], "kwargs": call["kwargs"]} if call["args"] else call["kwargs"]
    return call
