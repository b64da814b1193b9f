"""Writes parsed messages and tool definitions in the form of OpenAI's chat API."""

from collections.abc import Iterable, Iterator
from typing import Any

from collector_svc.dialects.chat.parser import Message, ToolCall, ToolDefinition, ToolResult
from collector_svc.genai.coerce import as_text

ChatMessage = dict[str, Any]


def chat_messages(messages: Iterable[Message]) -> Iterator[ChatMessage]:
    for role, parts in messages:
        for result in (part for part in parts if isinstance(part, ToolResult)):
            yield {"role": "tool", "tool_call_id": result.id, "content": as_text(result.value)}
        texts = [part for part in parts if isinstance(part, str)]
        if calls := [_call(part) for part in parts if isinstance(part, ToolCall)]:
            yield {"role": "assistant", "content": "\n".join(texts) or None, "tool_calls": calls}
        elif texts:
            yield {"role": role, "content": "\n".join(texts)}


def _call(call: ToolCall) -> ChatMessage:
    function = {"name": call.name, "arguments": as_text(call.arguments) or "{}"}
    return {"id": call.id, "type": "function", "function": function}


def chat_tools(definitions: Iterable[ToolDefinition]) -> list[ChatMessage]:
    functions = {
        each.name: {"name": each.name, "description": each.description, "parameters": each.schema}
        for each in definitions
    }
    return [
        {"type": "function", "function": {key: value for key, value in function.items() if value}}
        for function in functions.values()
    ]
