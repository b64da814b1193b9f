import json

import pytest
from pydantic import ValidationError

from collector_svc.dialects.content import actor, tool_arguments
from collector_svc.dialects.settings import DialectSettings
from collector_svc.genai.facts import Usage
from tests.support.spans import chat, span
from tests.support.trace import Trace, read, tool

ONE_CALL = {
    "old conventions": {
        "gen_ai.system": "OpenAI",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.prompt_tokens": 120,
        "gen_ai.usage.completion_tokens": 30,
    },
    "OpenInference": {
        "openinference.span.kind": "LLM",
        "llm.system": "openai",
        "llm.model_name": "gpt-4.1",
        "llm.token_count.prompt": 120,
        "llm.token_count.completion": 30,
    },
    "Vercel AI": {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.provider": "openai.chat",
        "ai.model.id": "gpt-4.1",
        "ai.usage.promptTokens": 120,
        "ai.usage.completionTokens": 30,
    },
    "Langfuse": {
        "langfuse.observation.type": "generation",
        "langfuse.observation.model.name": "gpt-4.1",
        "langfuse.observation.usage_details": '{"input": 120, "output": 30}',
    },
    "LiteLLM": {
        "llm.openai.model": "gpt-4.1",
        "llm.openai.usage": "{'completion_tokens': 30, 'prompt_tokens': 120, 'prompt_tokens_details': None}",
    },
    "a framework as provider": {
        "gen_ai.system": "strands-agents",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": 120.0,
        "gen_ai.usage.output_tokens": "30",
    },
    "plain": {"kind": "model.invoke", "model": "gpt-4.1", "input_tokens": 120, "output_tokens": 30},
}


@pytest.mark.parametrize("dialect", ONE_CALL)
def test_a_model_call_reads_the_same_in_every_dialect(dialect):
    given = ONE_CALL[dialect]
    (found,) = Trace(cost=False, errors=False, invariants=False).send(span(given)).run.spans
    facts, written = found.facts, given | found.added
    assert (facts.kind, facts.provider, facts.model, facts.usage) == (
        "model",
        "openai",
        "gpt-4.1",
        Usage(120, 30),
    )
    assert (written["gen_ai.operation.name"], written["gen_ai.provider.name"]) == ("chat", "openai")
    assert float(written["gen_ai.usage.input_tokens"]) == 120
    assert found.added.keys().isdisjoint(given)


def test_content_and_identity_are_not_copied():
    given = ONE_CALL["OpenInference"] | {
        "input.value": "secret",
        "output.value": "secret",
        "user.id": "secret",
    }
    assert "secret" not in str(read(span(given)).added)


@pytest.mark.parametrize(
    ("given", "kind", "name"),
    [
        ({"mcp.method.name": "tools/call", "gen_ai.tool.name": "search"}, "tool", "search"),
        ({"traceloop.span.kind": "tool", "traceloop.entity.name": "search"}, "tool", "search"),
        ({"traceloop.span.kind": "task", "traceloop.entity.name": "search"}, "other", ""),
        ({"langfuse.observation.type": "tool"}, "tool", "step"),
        ({"kind": "policy.check", "tool": "refund", "policy_decision": "DENY"}, "policy", "refund"),
        ({"openinference.span.kind": "RETRIEVER"}, "retrieval", ""),
        ({"ai.operationId": "ai.generateText", "ai.model.id": "gpt-4.1"}, "agent", ""),
        ({"gen_ai.operation.name": "chat", "gen_ai.tool.name": "search"}, "model", ""),
        ({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "(merged tools)"}, "other", ""),
    ],
)
def test_kinds_and_tool_names(given, kind, name):
    found = read(span(given))
    assert (found.facts.kind, found.facts.tool) == (kind, name)
    assert found.facts.genai


def test_ordinary_spans_are_left_alone():
    found = read(span({"http.route": "/cars", "model": "Corolla", "kind": "Deployment"}))
    assert (found.facts.genai, found.added) == (False, {})


def test_a_sentence_in_a_span_name_is_not_taken_for_a_tool():
    assert read(span({"langfuse.observation.type": "tool"}, name="look up Jane Doe")).facts.tool == ""


@pytest.mark.parametrize(
    ("given", "usage"),
    [
        (
            {
                "langfuse.observation.usage_details": '{"input": 900, "input_cache_read": 100,'
                ' "output": 60, "output_reasoning": 40}'
            },
            Usage(1000, 100, cache_read=100, reasoning=40),
        ),
        (
            {
                "llm.anthropic.usage": "{'input_tokens': 900, 'cache_read_input_tokens': 100, 'output_tokens': 100}"
            },
            Usage(1000, 100, cache_read=100),
        ),
        (
            {
                "metadata.usage_object": "Usage(completion_tokens=100, prompt_tokens=1000,"
                " prompt_tokens_details=Details(audio_tokens=7, cached_tokens=100), x=1"
            },
            Usage(1000, 100, cache_read=100, input_audio=7),
        ),
        (
            {
                "gen_ai.usage.input_tokens": 1000,
                "gen_ai.usage.output_tokens": 60,
                "llm.usage.total_tokens": 1100,
            },
            Usage(1000, 100, reasoning=40),
        ),
        (
            {
                "gen_ai.usage.input_tokens": 1000,
                "gen_ai.usage.output_tokens": 60,
                "gen_ai.usage.experimental.reasoning_tokens": 40,
            },
            Usage(1000, 100, reasoning=40),
        ),
        (
            {
                "gen_ai.usage.input_tokens": 1000,
                "gen_ai.usage.output_tokens": 60,
                "gcp.vertex.agent.llm_response": json.dumps(
                    {
                        "usage_metadata": {
                            "cached_content_token_count": 100,
                            "thoughts_token_count": 40,
                            "total_token_count": 1100,
                        }
                    }
                ),
            },
            Usage(1000, 100, cache_read=100, reasoning=40),
        ),
    ],
)
def test_counts_are_made_whole(given, usage):
    assert read(span({"gen_ai.request.model": "gemini-2.5-flash"} | given)).facts.usage == usage


def test_a_library_known_to_leave_out_the_cache_has_it_added():
    built = chat({"gen_ai.usage.cache_read.input_tokens": 400})
    assert read(built, scope="openlit.instrumentation.anthropic").facts.usage.input == 1400
    assert read(built).facts.usage.input == 1000


@pytest.mark.parametrize(
    "given", [["MAX_TOKENS"], '["length"]', "FinishReason.MAX_TOKENS", ["stop", "max_output_tokens"]]
)
def test_spellings_of_a_finish_reason(given):
    assert read(chat({"gen_ai.response.finish_reasons": given})).facts.finish_reason == "length"


def test_users_map_their_own_keys():
    built = span({"app.step": "Ask", "app.llm": "gpt-4.1", "app.in": 5, "app.who": 42})
    keys = {"kind": "app.step", "request_model": "app.llm", "input_tokens": ["app.in"], "actor": "app.who"}
    found = read(built, keys=keys, kinds={"ask": "MODEL"})
    assert (found.facts.kind, found.facts.model, found.facts.usage, actor(found)) == (
        "model",
        "gpt-4.1",
        Usage(5),
        "42",
    )
    assert read(built).facts.kind == "other"


def test_a_mistyped_field_is_named():
    with pytest.raises(ValidationError, match="did you mean input_tokens"):
        DialectSettings(keys={"input_token": "app.in"})


@pytest.mark.parametrize(
    "given",
    [
        {"gen_ai.tool.call.arguments": '{"b": [1], "a": {"y": 1, "x": "é"}}'},
        {"gen_ai.tool.call.arguments": {"a": {"x": "é", "y": 1}, "b": [1]}},
        {
            "gen_ai.tool.call.arguments": '{"input_str": "", "inputs": {"b": [1], "a": {"y": 1, "x": "é"}}, "tags": []}'
        },
        {"input.value": '{"a":{"x":"\\u00e9","y":1},"b":[1]}'},
        {"traceloop.entity.input": '{"args": [], "kwargs": {"b": [1], "a": {"y": 1, "x": "é"}}}'},
    ],
)
def test_tool_arguments_have_one_encoding(given):
    assert tool_arguments(read(tool("t", attributes=given))) == '{"a":{"x":"é","y":1},"b":[1]}'.encode()


@pytest.mark.parametrize(
    "given", [{}, {"gen_ai.tool.call.arguments": "<REDACTED>"}, {"gcp.vertex.agent.tool_call_args": "{}"}]
)
def test_arguments_that_were_not_recorded_are_unknown(given):
    assert tool_arguments(read(tool("t", attributes=given))) is None


@pytest.mark.parametrize(
    "given",
    [
        {"actor": "u1"},
        {"enduser.id": "u1"},
        {"langfuse.trace.metadata.user_id": '"u1"'},
        {"metadata.user_api_key_end_user_id": "", "metadata.user_api_key_user_id": "u1"},
        {"llm.invocation_parameters": '{"temperature": 0, "user": "u1"}'},
    ],
)
def test_the_actor_is_found_in_any_dialect(given):
    assert actor(read(span(given))) == "u1"


def test_an_all_zero_parent_is_none():
    assert Trace().send(span(parent_span_id=bytes(8))).run.root.parent_id == b""
