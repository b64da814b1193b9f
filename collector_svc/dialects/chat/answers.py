"""Reads what a model answered, from whichever of a span's fields holds it."""

from collections.abc import Iterator
from typing import Any

from collector_svc.dialects.chat.format import part_kind
from collector_svc.dialects.chat.parser import Message, ToolCall, parse_messages, parse_tool_calls
from collector_svc.genai.coerce import as_data
from collector_svc.genai.fields import Fields

_MESSAGE_MARKS = ("role", "parts", "choices", "candidates", "generations", "finish_reason", "usage_metadata")


def answer_text(fields: Fields) -> str | None:
    """The text of the first choice; None when there is none, or it cannot be told from its wrapping."""
    if isinstance(text := fields.read("output_json") or fields.read("output_text"), str):
        return text
    for messages in _answers(fields):
        texts = ("".join(part for part in each.parts if isinstance(part, str)) for each in messages)
        if text := next(filter(None, texts), None):
            return text
    output = fields.read("output")
    # Under a key that is for messages, anything else was cut short or redacted on its way.
    if not isinstance(output, str) or fields.keys("output")[0] in fields.keys("output_messages"):
        return None
    data = as_data(output)
    return None if _is_message(data) or (data is output and _opens_like_message(output)) else output


def tool_calls(fields: Fields) -> list[ToolCall]:
    """The calls that the model asked for."""
    for messages in () if "output_tool_calls" in fields else _answers(fields):
        if calls := [part for each in messages for part in each.parts if isinstance(part, ToolCall)]:
            return calls
    return parse_tool_calls(fields.read("output_tool_calls"))


def _answers(fields: Fields) -> Iterator[Iterator[Message]]:
    if isinstance(messages := as_data(fields.read("output_messages")), list | dict):
        yield parse_messages(messages)
    if _is_message(output := as_data(fields.read("output"))):
        yield parse_messages(output)


def _is_message(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else data
    return isinstance(first, dict) and (
        any(mark in first for mark in (*_MESSAGE_MARKS, "tool_calls"))
        or first.get("object") == "response"
        or part_kind(first) in ("thought", "call")
    )


def _opens_like_message(text: str) -> bool:
    opening = text[:200].replace("'", '"')
    return opening[:1] in "[{" and any(
        f'"{key}"' in opening for key in ("role", "choices", "finish_reason", "id")
    )
