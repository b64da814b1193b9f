import json
import pickle

import pytest
from pydantic import ValidationError

from collector_svc.processors.errors.processor import Errors
from collector_svc.processors.errors.structured import read_json
from tests.support.spans import chat, request
from tests.support.trace import Trace, agent, tool

OUTCOME = "collector.output.outcome"
OUTPUTS = "collector_structured_outputs_total"
TICKET = {
    "type": "object",
    "required": ["mood"],
    "properties": {
        "mood": {"$ref": "#/$defs/mood"},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
    },
    "$defs": {"mood": {"enum": ["calm", "angry"]}},
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "ticket", "schema": TICKET}}


def messages(*parts):
    return {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": list(parts)}])}


def answer(text):
    return messages({"type": "reasoning", "content": "hmm {}"}, {"type": "text", "content": text})


def outcome(built, **settings):
    return Trace(errors=settings).send(built).added(built).get(OUTCOME)


@pytest.mark.parametrize(
    ("text", "result", "data"),
    [
        (' {"a": 1}\n', "clean", {"a": 1}),
        ('```json\n{"a": "}"}\n```', "extracted", {"a": "}"}),
        ('As [1] says, it\'s {"a": [1]}. Done {sort of}.', "extracted", {"a": [1]}),
        ('{"a": [1, 2,],}', "repaired", {"a": [1, 2]}),
        (
            "{'a': True, b: None, 'c': 'it\\'s \"x\", True'}",
            "repaired",
            {"a": True, "b": None, "c": 'it\'s "x", True'},
        ),
        ('{"a": "x\ny", // why\n "u": "http://h"}', "repaired", {"a": "x\ny", "u": "http://h"}),
        ('{"a": {"b": 1}, "c": "cut', "invalid", None),
        ('[{"a": 1}, {"a": 2}', "invalid", None),
        ('{"a": yes}', "invalid", None),
        ('{"a": }', "invalid", None),
        ('{"a": 1 2}', "invalid", None),
        ("No JSON here [1].", "invalid", [1]),
    ],
)
def test_only_form_is_repaired(text, result, data):
    assert read_json(text, None) == (result, data)


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: {"gen_ai.request.response_format": json.dumps(FORMAT)} | answer(text),
        lambda text: {
            "gen_ai.request.structured_output_schema": json.dumps(TICKET),
            "gen_ai.completion.0.content": text,
        },
        lambda text: {"ai.schema": json.dumps(TICKET), "ai.response.object": text},
        lambda text: {
            "llm.invocation_parameters": json.dumps({"response_format": FORMAT}),
            "output.value": json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}),
        },
        lambda text: {
            "llm.invocation_parameters": json.dumps(
                {"text": {"format": {"type": "json_schema", "schema": TICKET}}}
            ),
            "llm.output_messages.0.message.content": text,
        },
    ],
)
def test_an_answer_is_checked_against_the_schema_that_was_asked_for(shape):
    assert outcome(chat(shape('{"mood": "calm"}'))) == "clean"
    built = chat(shape('{"mood": "sad"}'))
    trace = Trace().send(built)
    assert (trace.added(built)[OUTCOME], trace.totals.error_category) == ("invalid", "format_error")
    assert "sad" not in str(trace.added(built))


def test_json_mode_needs_no_schema():
    asked = {"gen_ai.output.type": "json"}
    assert [outcome(chat(asked | answer(text))) for text in ("Sure: {'a': 1}", "Sure!")] == [
        "repaired",
        "invalid",
    ]


@pytest.mark.parametrize(
    "given",
    [
        answer("Sure!"),
        {"gen_ai.output.type": "json"},
        {"gen_ai.output.type": "json"} | answer("<REDACTED>"),
        {"gen_ai.output.type": "json", "gen_ai.output.messages": '[{"role": "assistant", "parts": [{"ty'},
        {"gen_ai.output.type": "json", "gen_ai.response.finish_reasons": ["refusal"]} | answer("I can't."),
        {"gen_ai.output.type": "json"} | messages({"type": "tool_call", "name": "t", "arguments": {}}),
        {"llm.invocation_parameters": '{"response_format": {"type": "text"}, "note": "json_schema"}'}
        | answer("Sure!"),
    ],
)
def test_nothing_is_checked_where_no_json_answer_can_be_seen(given):
    assert outcome(chat(given)) is None


@pytest.mark.parametrize(
    "shape",
    [
        lambda text: (
            {
                "gen_ai.tool.definitions": json.dumps(
                    [{"type": "function", "name": "file", "parameters": TICKET}]
                )
            }
            | messages({"type": "tool_call", "name": "file", "arguments": text})
        ),
        lambda text: {
            "llm.tools.0.tool.json_schema": json.dumps({"function": {"name": "file", "parameters": TICKET}}),
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "file",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": text,
        },
        lambda text: {
            "llm.request.functions.0.name": "file",
            "llm.request.functions.0.parameters": json.dumps(TICKET),
            "gen_ai.completion.0.tool_calls.0.name": "file",
            "gen_ai.completion.0.tool_calls.0.arguments": text,
        },
    ],
)
def test_tool_calls_are_checked_against_the_span_s_own_definitions(shape):
    assert [outcome(chat(shape(text))) for text in ('{"mood": "calm"}', "{}")] == ["clean", "invalid"]


def test_a_schema_that_points_elsewhere_is_not_fetched():
    schema = {"type": "object", "properties": {"a": {"$ref": "other.json"}}}
    assert outcome(tool("t", {"a": 1}, {"gen_ai.tool.json_schema": json.dumps(schema)})) is None


def test_bad_arguments_seen_on_the_model_and_on_the_tool_are_one_error():
    root = agent()
    asked = chat(messages({"type": "tool_call", "name": "file", "arguments": {"mood": 1}}), parent=root)
    trace = Trace(errors={"schemas": {"tools": {"file": TICKET}}})
    trace.send(root, asked, tool("file", {"mood": 1}, parent=root, start=2, end=3))
    assert trace.count(OUTPUTS) == trace.count("collector_errors_total", reason="tool_arguments") == 1
    assert trace.restart().send(tool("file", {"mood": 1})).totals.error_category == "format_error"


def test_fields_and_enum_values_are_counted_per_model():
    root = agent({"prompt.template": "triage"})
    first = chat(answer('{"mood": "calm", "tags": ["a", "a"]}'), parent=root, end=3)
    twin = chat(answer('{"mood": "calm", "tags": ["a", "a"]}'), parent=first)
    second = chat(answer('{"mood": "Jane", "tags": []}'), model="gpt-4.1", parent=root)
    trace = Trace(errors={"schemas": {"prompts": {"triage": TICKET}}}).send(
        root, first, request(twin, scope="sdk"), second
    )
    fields, values = "collector_output_fields_total", "collector_output_enum_values_total"
    assert trace.count(OUTPUTS, schema="triage") == trace.count(fields, field="mood", state="filled") == 2
    assert trace.count(fields, field="tags", state="empty", model="gpt-4.1") == 1
    assert trace.count(values, field="tags[]", value="a", model="gpt-4o-mini") == 2
    assert trace.label_values(values, "value") == {"calm", "a"}


def test_an_earlier_instance_s_outcome_stands():
    trace = Trace().send(chat({OUTCOME: "invalid", "gen_ai.output.type": "json"} | answer("<REDACTED>")))
    assert trace.totals.error_category == "format_error"


def test_schema_files_are_read_and_checked_with_the_config(tmp_path):
    (tmp_path / "ticket.json").write_text(json.dumps(TICKET), encoding="utf-8-sig")
    settings = Errors.Settings.model_validate(
        {"schemas": {"tools": {"t": "ticket.json"}}}, context={"directory": tmp_path}
    )
    assert pickle.loads(pickle.dumps(settings)).schemas.tools == {"t": TICKET}
    with pytest.raises(ValidationError, match="not a valid JSON Schema"):
        Errors.Settings(schemas={"tools": {"t": {"type": "text"}}})
