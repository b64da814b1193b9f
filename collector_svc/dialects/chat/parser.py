"""Parses messages and tool definitions of any format into one form, and finds the answer among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from collector_svc.dialects.chat.format import ROLES, members, part_kind
from collector_svc.genai.coerce import as_data, as_name, as_text
from collector_svc.genai.fields import Fields

MAX_DEPTH = 8

_CONTENTS, _CALLS, _CALL_LISTS = members("contents"), members("calls"), members("call_lists")
_MESSAGE_MARKS = ("role", "parts", "choices", "candidates", "generations", "finish_reason", "usage_metadata")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any  # data, or the text that they came as


class ToolResult(NamedTuple):
    id: str
    value: Any


class ToolDefinition(NamedTuple):
    name: str
    description: Any
    schema: Any


Part = str | ToolCall | ToolResult | None  # None is a part that is not text, such as an image


class Message(NamedTuple):
    role: str  # as OpenAI's API names it
    parts: list[Part]  # a model's reasoning is left out


def parse_messages(data: Any) -> Iterator[Message]:
    """A list of messages, or one. A provider's whole response gives one message, from its first choice."""
    for item in map(_with_role, _items(data)):
        if not isinstance(item, dict):
            yield Message("user", [as_text(item)])
            continue
        role = str(item.get("role") or ROLES.get(str(item.get("type")), "user")).lower()
        if part_kind({"type": role}) == "thought":
            continue
        role, content = ROLES.get(role, role), _first(item, *_CONTENTS)
        is_typed = isinstance(content, list) and all(map(_is_part, content))
        if role != "tool" or item.get("type") == "function":
            yield Message(role, list(_parts(item, 0)))
        # Langfuse lists the tools' definitions as messages.
        elif not (isinstance(content, dict) and parse_definitions(content)):
            parts = list(_parts(content, 0)) if is_typed else [as_text(content)]
            texts = [part for part in parts if isinstance(part, str)]
            extras = item.get("additional_kwargs")  # where LlamaIndex keeps the id
            call_id = _call_id(item) or (_call_id(extras) if isinstance(extras, dict) else "")
            results = [ToolResult(call_id, "\n".join(texts))] if texts else []
            yield Message(role, [*(part for part in parts if not isinstance(part, str)), *results])


def _with_role(item: Any) -> Any:
    """Monocle writes a message as `{role: content}`, in JSON."""
    data = as_data(item) if isinstance(item, str) and item.startswith('{"') else item
    if isinstance(data, dict) and len(data) == 1:
        ((role, content),) = data.items()
        if role in ROLES and role not in ("model", "function"):  # these two are members of other things too
            return {"role": role, "content": content}
    return item


def _is_part(node: Any) -> bool:
    return isinstance(node, dict) and not node.keys().isdisjoint(("type", "block_type", "toolResponse"))


def parse_tool_calls(data: Any) -> list[ToolCall]:
    """From a list that holds nothing else."""
    return [_call(item) for item in _items(as_data(data)) if isinstance(item, dict)]


def _parts(node: Any, depth: int) -> Iterator[Part]:
    if isinstance(node, list):
        if depth <= MAX_DEPTH:
            for item in node:
                yield from _parts(item, depth + 1)
    elif not isinstance(node, dict):
        if node is not None:
            yield as_text(node)
    elif depth <= MAX_DEPTH:
        # A message can have its role, or a word of its library's own, as its type.
        is_message = "role" in node or str(node.get("type")) in ("system", "ai", "human")
        kind = None if is_message else part_kind(node)
        result = node if kind == "result" else _first(node, *members("results"))
        if isinstance(result, dict):
            yield ToolResult(_call_id(result), _first(result, *members("result_values")))
        elif kind == "call" or (kind is None and ("toolName" in node or "tool_arguments" in node)):
            yield _call(node)
        elif kind in (None, "text") and not node.get("thought"):
            yield from _inner_parts(node, depth)
        elif kind not in (None, "text", "thought"):
            yield None


def _inner_parts(node: dict[str, Any], depth: int) -> Iterator[Part]:
    calls = parse_tool_calls(_first(node, *_CALL_LISTS)) or parse_tool_calls(_first(node, *_CALLS))
    inner = node.get("text")
    if not isinstance(inner, str):
        inner = _items(_first(node, *members("alternatives")))[:1] or _first(node, *_CONTENTS)
    # Some libraries list a call both among the parts and apart from them.
    yield from (part for part in _parts(inner, depth + 1) if not (calls and isinstance(part, ToolCall)))
    yield from calls
    if inner is None and not calls and depth and "role" not in node:
        yield None


def _call(node: dict[str, Any]) -> ToolCall:
    function = next((node[key] for key in _CALLS if isinstance(node.get(key), dict)), node)
    name = as_name(_first(function, "name", *members("tool_names")))
    return ToolCall(
        _call_id(node) or as_text(function.get("ref")) or name, name, _first(function, *members("arguments"))
    )


def _call_id(node: dict[str, Any]) -> str:
    """Gemini's calls and results may have only the tool's name to join them."""
    return as_text(_first(node, *members("call_ids"), "id", "ref", "name"))


def parse_definitions(data: Any) -> list[ToolDefinition]:
    """From one definition or a list of them, each of which may be JSON."""
    found = []
    for item in map(as_data, _items(as_data(data))):
        if isinstance(item, dict):
            function = item["function"] if isinstance(item.get("function"), dict) else item
            name, schema = function.get("name"), schema_in(function)
            if isinstance(name, str) and (schema is not None or item.get("type") == "function"):
                found.append(ToolDefinition(as_name(name), function.get("description"), schema))
    return found


def schema_in(holder: Any) -> Any:
    """The JSON Schema that `holder` is, or holds as a tool's definition or a response format does."""
    for _ in range(MAX_DEPTH):
        holder = as_data(holder)
        if not isinstance(holder, dict):
            break
        if holder.get("type") in ("object", "array") or isinstance(holder.get("properties"), dict):
            return holder
        holder = next((holder[key] for key in members("schemas") if key in holder), None)
    return None


def _first(holder: dict[str, Any], *keys: str) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), None)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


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
