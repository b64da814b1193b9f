"""Makes stored messages into a request that a chat API takes."""

from typing import Any

from collector_svc.genai.coerce import as_data, as_text
from collector_svc.genai.fields import Fields
from collector_svc.genai.tags import REDACTED
from collector_svc.processors.errors.schemas import expected_answer

ChatMessage = dict[str, Any]
NO_RESULT = "(no result was recorded)"


def with_tools_paired(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Each tool call is followed at once by its result. Libraries record one without the other, or lose the ids."""
    paired: list[ChatMessage] = []
    unanswered: list[tuple[object, ChatMessage]] = []  # each call's id, and the place of its result
    ids = {as_text(call.get("id")) for each in messages for call in _calls(each)}
    used: set[str] = set()
    for message in messages:
        if message.get("role") == "tool":
            given = as_text(message.get("tool_call_id"))
            fitting = [each for each in unanswered if each[0] == given] or (given not in ids and unanswered)
            if fitting:
                fitting[0][1]["content"] = as_text(message.get("content"))
                unanswered.remove(fitting[0])
            else:
                paired.append(
                    {"role": "user", "content": f"A tool returned: {as_text(message.get('content'))}"}
                )
            continue
        calls, results = [], []
        for call in _calls(message):
            given = as_text(call.get("id"))
            used.add(id_ := given if given and given not in used else f"call_{len(used)}_{len(paired)}")
            calls.append(call | {"id": id_})
            results.append({"role": "tool", "tool_call_id": id_, "content": NO_RESULT})
            unanswered.append((given, results[-1]))
        paired += [message | {"tool_calls": calls} if calls else message, *results]
    return paired


def _calls(message: ChatMessage) -> list[ChatMessage]:
    calls = message.get("tool_calls")
    return [each for each in calls if isinstance(each, dict)] if isinstance(calls, list) else []


def response_format(fields: Fields) -> ChatMessage | None:
    """As it was stored if that is OpenAI's form, and otherwise the same wish in that form."""
    for holder in map(as_data, fields.read_all("parameters") + fields.read_all("request")):
        given = as_data(holder.get("response_format")) if isinstance(holder, dict) else None
        is_openais = isinstance(given, dict) and (
            given.get("type") == "json_object" or "json_schema" in given
        )
        if is_openais and REDACTED not in as_text(given):
            return dict(given or {})
    wanted, schema = expected_answer(fields)
    if schema and REDACTED not in as_text(schema.document):
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema.document}}
    return {"type": "json_object"} if wanted else None
