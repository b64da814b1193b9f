"""Finds what a stored model call was asked and what it answered, wherever its instrumentation put them."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from collector_svc.archive import chat_format
from collector_svc.archive.chat_format import ChatFormat, Message, as_text
from collector_svc.archive.parts import Row
from collector_svc.archive.rows import ENCRYPTED
from collector_svc.archive.stored_run import StoredRun
from collector_svc.genai.answers import answer_text, tool_calls
from collector_svc.genai.coerce import as_data
from collector_svc.genai.reader import DialectSettings, Reader
from collector_svc.otlp.records import read_origin
from collector_svc.otlp.values import encode_pair, encode_value
from collector_svc.otlp.views import SpanView
from collector_svc.processors.redaction.hashing import PSEUDONYM
from collector_svc.processors.redaction.tags import REDACTED

_WHOLE = ("gen_ai.input.messages", "ai.prompt.messages")
_FLATTENED = ("llm.input_messages", "gen_ai.prompt")
# These hold a whole request, its messages, or one bare prompt.
_LOOSE = ("langfuse.observation.input", "input.value", "gen_ai.prompt", "traceloop.entity.input", "ai.prompt")
_WRAPPERS = ("message", "message_content", "tool_call", "tool")
_DEEPEST_KEY = 12
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_PLACEHOLDER = re.compile(r"<([A-Z][A-Z_]{2,})>")


@dataclass(frozen=True)
class Exchange:
    span: Row
    messages: list[Message]  # in OpenAI's form
    tools: list[Message]
    answer: str | None  # its text, then a line for each tool call
    left_out: int

    @property
    def question(self) -> str | None:
        return next((each["content"] for each in reversed(self.messages) if each["role"] == "user"), None)

    @property
    def masks(self) -> list[str]:
        """The kinds of value that the input lost to masking."""
        return sorted(set(_PLACEHOLDER.findall(as_text(self.messages))))


def exchange_of(run: StoredRun, span: Row, dialect: DialectSettings) -> Exchange | None:
    """None if the call's messages are not there to read."""
    records = [*(span["events"] or ()), *(log for log in run.logs if log["span_id"] == span["span_id"])]
    merged = {key: value for holder in (*records, span) for key, value in holder["attributes"].items()}
    attributes = {key: value for key, value in merged.items() if _is_readable(value)}
    spoken = []
    for record in records:
        body = as_data(record.get("body")) or record["attributes"]
        if isinstance(body, dict) and (role := _MESSAGE_EVENT.fullmatch(record["name"] or "")):
            spoken.append({"role": role[1]} | body)
        elif isinstance(body, dict) and record["name"] == "gen_ai.choice":
            attributes.setdefault("gen_ai.output.messages", {"choices": [body]})
    request = _request(attributes, spoken)
    chat = ChatFormat()
    messages = chat.messages(request.get("messages"))
    if not any(each["role"] in ("system", "developer") for each in messages):
        system = as_data(attributes.get("gen_ai.system_instructions")) or request.get("system")
        messages[:0] = chat.messages({"role": "system", "content": system})
    # Redacted messages keep their shape, and a tool's result may be all shape.
    if not any(_is_readable(each["content"]) for each in messages if each["role"] in ("user", "assistant")):
        return None
    definitions = (
        attributes.get("gen_ai.tool.definitions")
        or attributes.get("ai.prompt.tools")
        or [tool.get("json_schema") for tool in _unflatten(attributes, "llm.tools")]
        or _unflatten(attributes, "llm.request.functions")
        or request.get("tools")
    )
    return Exchange(
        span, messages, chat_format.tools(definitions), _answer(attributes, dialect), chat.left_out
    )


def last_exchange(run: StoredRun, dialect: DialectSettings) -> Exchange | None:
    """The call that gave the run's answer: the last one whose messages were stored."""
    exchanges = (exchange_of(run, span, dialect) for span in reversed(run.model_calls))
    return next(filter(None, exchanges), None)


def why_no_content(run: StoredRun) -> str:
    if not run.spans:
        return "the run was sampled out, so only its summary was archived"
    if not run.model_calls:
        return "the run has no model call"
    return run.content_problem or (
        "no content was stored; the application must record it, and the archive's redaction policy "
        "must say `content: mask` or `content: retain`"
    )


def render_answer(text: str | None, calls: list[tuple[str, Any]]) -> str | None:
    """Arguments are written one way, so that two answers differ only where they mean to."""
    lines = [
        f"{name}({msgspec.json.encode(as_data(arguments), order='sorted').decode()})"
        for name, arguments in calls
    ]
    return "\n".join([text, *lines] if text else lines) or None


def _is_readable(value: Any) -> bool:
    if not isinstance(value, str):
        return value is not None
    return value != ENCRYPTED and bool(value.replace(REDACTED, "").strip()) and not PSEUDONYM.fullmatch(value)


def _request(attributes: Row, spoken: list[Message]) -> Row:
    for key in _WHOLE:
        if isinstance(messages := as_data(attributes.get(key)), list) and messages:
            return {"messages": messages}
    for prefix in _FLATTENED:
        if messages := _unflatten(attributes, prefix):
            return {"messages": messages}
    if spoken:
        return {"messages": spoken}
    loose = as_data(next((attributes[key] for key in _LOOSE if key in attributes), None))
    if isinstance(loose, dict) and "role" not in loose:
        return loose | {"messages": loose.get("messages") or loose.get("input") or loose.get("prompt")}
    return {"messages": loose}


def _unflatten(attributes: Row, prefix: str) -> list[Message]:
    """`prefix.0.message.role` and its like, as the list that they were."""
    tree: Row = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}.") and key[len(prefix) + 1 :][:1].isdigit():
            steps = key[len(prefix) + 1 :].split(".", _DEEPEST_KEY)
            *path, leaf = (step for step in steps if step not in _WRAPPERS)
            node: Any = tree
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node, dict) else None
            if isinstance(node, dict):
                node[leaf] = value
    found = _with_lists(tree)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(key.isascii() and key.isdigit() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}


def _answer(attributes: Row, dialect: DialectSettings) -> str | None:
    """Read as the errors processor reads it, from a span made for the purpose."""
    pairs = [encode_pair(key, encode_value(value)) for key, value in attributes.items()]
    span = Reader(dialect).span(SpanView(attributes=pairs).SerializeToString(), read_origin(b"", b""))
    return render_answer(answer_text(span), tool_calls(span))
