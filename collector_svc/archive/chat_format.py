"""Rewrites messages and tool definitions of any dialect in the form of OpenAI's chat API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from collector_svc.genai.answers import schema_in
from collector_svc.genai.coerce import as_data

Message = dict[str, Any]

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_CALLS = ("tool_call", "tool-call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool-result", "tool_result", "function_call_output")
_TEXTS = (None, "text", "input_text", "output_text")
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _first(holder: Message, *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), None)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class ChatFormat:
    def __init__(self) -> None:
        self.left_out = 0  # parts that are not text, such as images

    def messages(self, stored: Any) -> list[Message]:
        return [message for item in _items(stored) for message in self._message(item)]

    def _message(self, item: Any) -> Iterator[Message]:
        if not isinstance(item, dict):
            yield {"role": "user", "content": as_text(item)}
            return
        if item.get("role") == "tool" and isinstance(item.get("content"), dict) and _tool(item["content"]):
            return  # Langfuse lists tool definitions among the messages
        role = str(item.get("role") or "user").lower()
        role = _ROLES.get(role, role)
        content = _first(item, "parts", "contents", "content")
        if role == "tool" and not _has_typed_parts(content):
            content = as_text(content)
        texts, calls = (
            [],
            [_call(call) for call in _items(as_data(item.get("tool_calls"))) if isinstance(call, dict)],
        )
        for part in [item] if item.get("type") in (*_CALLS, *_RESULTS) else _items(content):
            kind = part.get("type") if isinstance(part, dict) else None
            if not isinstance(part, dict):
                texts.append(as_text(part))
            elif kind in _CALLS:
                calls += [] if item.get("tool_calls") else [_call(part)]
            elif kind in _RESULTS:
                yield _result(_call_id(part), _first(part, "response", "result", "output", "content"))
            elif kind in _TEXTS and (text := _first(part, "text", "content")) is not None:
                texts.append(as_text(text))
            elif kind not in _THOUGHTS:
                self.left_out += 1
        if calls:
            yield {"role": "assistant", "content": "\n".join(texts) or None, "tool_calls": calls}
        elif texts and role == "tool":
            yield _result(_call_id(item), "\n".join(texts))
        elif texts:
            yield {"role": role, "content": "\n".join(texts)}


def _has_typed_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)


def _call_id(holder: Message) -> str:
    return as_text(_first(holder, "tool_call_id", "toolCallId", "tool_use_id", "call_id", "id"))


def _call(call: Message) -> Message:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name, arguments = _first(function, "name", "toolName"), _first(function, "arguments", "input", "args")
    return {
        "id": _call_id(call),
        "type": "function",
        "function": {"name": as_text(name), "arguments": as_text(arguments) or "{}"},
    }


def _result(call_id: str, result: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": as_text(result)}


def tools(definitions: Any) -> list[Message]:
    found = (_tool(as_data(item)) for item in _items(as_data(definitions)))
    return list({tool["function"]["name"]: tool for tool in found if tool}.values())


def _tool(definition: Any) -> Message | None:
    if not isinstance(definition, dict):
        return None
    function = definition["function"] if isinstance(definition.get("function"), dict) else definition
    schema = schema_in(function)
    if not isinstance(function.get("name"), str) or (schema is None and definition.get("type") != "function"):
        return None
    parts = {"name": function["name"], "description": function.get("description"), "parameters": schema}
    return {"type": "function", "function": {key: value for key, value in parts.items() if value}}
