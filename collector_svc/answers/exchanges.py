"""Finds what a stored model call was asked and what it answered, wherever its instrumentation put them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from collector_svc.answers.requests import ChatMessage, response_format
from collector_svc.dialects.chat.format import part_kind
from collector_svc.dialects.chat.parser import (
    Message,
    ToolCall,
    ToolDefinition,
    ToolResult,
    answer_text,
    parse_definitions,
    parse_messages,
    tool_calls,
)
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_data, as_text
from collector_svc.genai.fields import Fields
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.values import encode_pair, encode_value, read_attributes
from collector_svc.record.pseudonyms import PSEUDONYM
from collector_svc.record.stored_run import ENCRYPTED, Row, StoredRun

_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_PLACEHOLDER = re.compile(r"<([A-Z][A-Z_]{2,})>")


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


@dataclass(frozen=True)
class Exchange:
    span: Row
    messages: list[ChatMessage]  # in OpenAI's form
    tools: list[ChatMessage]
    question: str | None
    answer: str | None  # its text, then a line for each tool call
    left_out: int
    is_in_words: bool = True  # its answer is more than tool calls
    response_format: ChatMessage | None = None

    @property
    def masks(self) -> list[str]:
        """The kinds of value that the input lost to masking."""
        return sorted(set(_PLACEHOLDER.findall(as_text(self.messages))))


def exchange_of(run: StoredRun, span: Row, dialect: Dialect) -> Exchange | None:
    """None if the call's messages are not there to read."""
    records = run.records_of(span)
    merged = {key: value for holder in (*records, span) for key, value in holder["attributes"].items()}
    attributes = {key: value for key, value in merged.items() if is_readable(value)}
    spoken = []
    for record in records:
        body = as_data(record.get("body")) or record["attributes"]
        if isinstance(body, dict) and (role := _MESSAGE_EVENT.fullmatch(record["name"] or "")):
            spoken.append({"role": role[1]} | body)
        elif isinstance(body, dict) and record["name"] == "gen_ai.choice":
            attributes.setdefault("gen_ai.output.messages", {"choices": [body]})
    fields = stored_fields(attributes, span["scope"], dialect)
    request = _request(fields, spoken)
    parsed = list(parse_messages(request.get("messages")))
    if not any(each.role in ("system", "developer") for each in parsed):
        system = as_data(fields.read("system_instructions")) or request.get("system")
        parsed[:0] = parse_messages({"role": "system", "content": system})
    messages = list(chat_messages(parsed))
    # Redacted messages keep their shape, and a tool's result may be all shape.
    if not any(is_readable(each["content"]) for each in messages if each["role"] in ("user", "assistant")):
        return None
    definitions = fields.read_all("tool_definitions") or [request.get("tools")]
    return Exchange(
        span,
        messages,
        chat_tools(tool for each in definitions for tool in parse_definitions(each)),
        next((each["content"] for each in reversed(messages) if _is_a_question(each)), None),
        render_answer(text := answer_text(fields), tool_calls(fields)),
        sum(each.parts.count(None) for each in parsed),
        is_readable(text),
        response_format(fields),
    )


def stored_fields(attributes: Row, scope: str | None, dialect: Dialect) -> Fields:
    encoded = read_attributes([encode_pair(key, encode_value(value)) for key, value in attributes.items()])
    return dialect.fields(encoded, dialect.match_scope(scope or "", None))


def why_no_content(run: StoredRun) -> str:
    if not run.spans:
        return "the run was sampled out, so only its summary was archived"
    if not run.model_calls:
        return "the run has no model call"
    return run.content_problem or (
        "no content was stored; the application must record it, and the archive's redaction policy "
        "must say `content: mask` or `content: retain`"
    )


def render_answer(text: str | None, calls: list[ToolCall]) -> str | None:
    """Arguments are written one way, so that two answers differ only where they mean to."""
    lines = [
        f"{name}({msgspec.json.encode(as_data(arguments), order='sorted').decode()})"
        for _, name, arguments in calls
    ]
    return "\n".join([text, *lines] if text else lines) or None


def _is_a_question(message: ChatMessage) -> bool:
    """Anthropic sends a tool's result as the user, and some libraries record that as text."""
    parts = as_data(message["content"])
    is_result = isinstance(parts, list) and any(
        isinstance(each, dict) and part_kind(each) == "result" for each in parts
    )
    return message["role"] == "user" and not is_result


def is_readable(value: Any) -> bool:
    if not isinstance(value, str):
        return value is not None
    return value != ENCRYPTED and bool(value.replace(REDACTED, "").strip()) and not PSEUDONYM.fullmatch(value)


def _request(fields: Fields, spoken: list[Row]) -> Row:
    for messages in (*map(as_data, fields.read_all("input_messages")), spoken):
        if isinstance(messages, list) and messages:
            return {"messages": messages}
    # This holds a whole request, its messages, or one bare prompt.
    given = as_data(fields.read("request"))
    if isinstance(given, dict) and "role" not in given:
        return given | {"messages": given.get("messages") or given.get("input") or given.get("prompt")}
    return {"messages": given}
