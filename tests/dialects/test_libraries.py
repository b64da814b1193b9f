"""Spans and log records shaped as each library's source writes them."""

import json

import pytest

from collector_svc.dialects.chat.parser import Message, ToolCall, ToolResult, parse_messages
from collector_svc.dialects.reader import Reader
from collector_svc.dialects.settings import DialectSettings
from collector_svc.otlp.envelope import read_groups
from collector_svc.otlp.records import read_origin
from tests.support.offline import Processed
from tests.support.spans import log, request, span
from tests.support.trace import read

SAID = "my biopsy came back, write to ann@example.com"
CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gemini-2.5-flash"}
COUNTS = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
SPRING, LIVEKIT, DOTNET = "org.springframework.boot", "livekit-agents", "Experimental.Microsoft.Extensions.AI"
CLAUDE_CODE = "com.anthropic.claude_code.tracing"
CLAUDE_CALL = {
    "span.type": "llm_request",
    "input_tokens": 1000,
    "output_tokens": 100,
    "cache_read_tokens": 400,
}


def log_fields(scope, attributes):
    (group,) = read_groups(request(log(None, attributes), scope=scope).SerializeToString())
    return (
        Reader(DialectSettings()).log(group.items[0], read_origin(group.resource, group.scope), b"id").fields
    )


def leaving(scope, attributes, **redaction):
    sent = span(attributes)
    return Processed([request(sent, scope=scope)], {"processors": {"redaction": redaction}}).of(sent)


@pytest.mark.parametrize(
    ("scope", "given", "kind", "tool"),
    [
        (SPRING, {"gen_ai.operation.name": "framework", "spring.ai.kind": "chat_client"}, "other", ""),
        (SPRING, {"spring.ai.kind": "tool_call", "spring.ai.tool.definition.name": "track"}, "tool", "track"),
        (SPRING, {"spring.ai.kind": "vector_store", "db.vector.query.top_k": "4"}, "retrieval", ""),
        (LIVEKIT, {"gen_ai.request.model": "sonic-2", "lk.tts.label": "cartesia.TTS"}, "other", ""),
        (LIVEKIT, {"gen_ai.request.model": "gpt-4o", "lk.llm_metrics": "{}"}, "model", ""),
        (LIVEKIT, {"lk.function_tool.name": "track"}, "tool", "track"),
        ("pipecat", CHAT, "model", ""),
        ("pipecat", {"gen_ai.operation.name": "tts", "gen_ai.request.model": "sonic-2"}, "other", ""),
        (
            "pipecat",
            CHAT | {"gen_ai.operation.name": "llm_tool_call", "tool.function_name": "a"},
            "tool",
            "a",
        ),
        ("pipecat.turn", {"turn.number": 1}, "agent", ""),
        (DOTNET, CHAT | COUNTS | {"gen_ai.operation.name": "orchestrate_tools"}, "other", ""),
        (CLAUDE_CODE, {"span.type": "tool", "tool_name": "Bash"}, "tool", "Bash"),
        ("codex_exec", {"model": "gpt-5-codex"}, "other", ""),
        ("codex_exec", COUNTS, "model", ""),
        ("langsmith", {"langsmith.span.kind": "prompt", "gen_ai.operation.name": "chat"}, "other", ""),
        (
            "langsmith",
            {"langsmith.span.kind": "retriever", "gen_ai.operation.name": "embeddings"},
            "retrieval",
            "",
        ),
        ("shop", {"span.type": "tool", "turn.number": 1, "entity.2.name": "gpt-4o"}, "other", ""),
    ],
)
def test_kinds(scope, given, kind, tool):
    facts = read(span(given), scope=scope).facts
    assert (facts.kind, facts.tool) == (kind, tool)


@pytest.mark.parametrize(
    ("scope", "given", "expected"),
    [
        (SPRING, CHAT | {key: str(count) for key, count in COUNTS.items()}, {"input": 1000, "output": 100}),
        (
            LIVEKIT,
            CHAT | COUNTS | {"lk.llm_metrics": '{"prompt_cached_tokens":400,"total_tokens":1150}'},
            {"input": 1000, "cache_read": 400, "output": 150, "reasoning": 50},
        ),
        (
            LIVEKIT,
            CHAT | COUNTS | {"gen_ai.usage.input_audio_tokens": 700},
            {"input": 1000, "input_audio": 700},
        ),
        ("pipecat", CHAT | {"tokens.prompt": 1000, "tokens.completion": 100}, {"input": 1000, "output": 100}),
        (
            DOTNET,
            CHAT | {"gen_ai.response.input_tokens": 1000, "gen_ai.response.output_tokens": 100},
            {"input": 1000, "output": 100},
        ),
        (CLAUDE_CODE, CLAUDE_CALL, {"input": 1400, "cache_read": 400}),
        (CLAUDE_CODE, CLAUDE_CALL | {"gen_ai.usage.input_tokens": 1400}, {"input": 1400, "cache_read": 400}),
    ],
)
def test_counts(scope, given, expected):
    usage = read(span(given), scope=scope).facts.usage
    assert {name: getattr(usage, name) for name in expected} == expected


@pytest.mark.parametrize(("scope", "tier"), [(CLAUDE_CODE, "fast"), ("shop", "")])
def test_a_short_key_is_read_only_in_its_own_library(scope, tier):
    assert read(span(CLAUDE_CALL | {"speed": "fast"}), scope=scope).facts.service_tier == tier


@pytest.mark.parametrize(
    ("scope", "event", "more", "is_call"),
    [
        ("com.anthropic.claude_code.events", "api_request", {"input_tokens": 5}, True),
        ("com.anthropic.claude_code.events", "api_error", {"attempt": 1}, True),
        ("com.anthropic.claude_code.events", "tool_result", {}, False),
        ("codex_otel.log_only", "codex.sse_event", {"input_token_count": "5"}, True),
        ("codex_otel.log_only", "codex.sse_event", {"event.kind": "response.completed"}, False),
        ("codex_otel.log_only", "codex.api_request", {"error.message": "http 429"}, True),
        ("codex_otel.log_only", "codex.api_request", {"http.response.status_code": 200}, False),
    ],
)
def test_only_a_log_record_of_a_call_has_a_kind_and_a_duration(scope, event, more, is_call):
    fields = log_fields(scope, {"event.name": event, "model": "m", "duration_ms": 80} | more)
    read_as = fields.read("kind"), fields.read("duration_milliseconds")
    assert read_as == (("model", 80) if is_call else (None, None))


@pytest.mark.parametrize(
    ("scope", "key"),
    [
        (SPRING, "spring.ai.tool.call.result"),
        (SPRING, "db.vector.query.content"),
        (LIVEKIT, "lk.user_transcript"),
        (LIVEKIT, "lk.pii.user_transcript"),
        ("pipecat", "transcript"),
        ("pipecat", "text"),
        ("pipecat", "output"),
    ],
)
def test_what_was_said_follows_the_policy_for_content(scope, key):
    assert leaving(scope, {key: SAID})[key] == "<REDACTED>"
    assert leaving(scope, {key: SAID}, content="mask")[key] == "my biopsy came back, write to <EMAIL_ADDRESS>"


@pytest.mark.parametrize(
    "key", ["lk.pii.room_name", "lk.pii.sip.phoneNumber", "lk.sip.trunkPhoneNumber", "lk.new"]
)
def test_a_callers_number_does_not_leave(key):
    assert "5550143" not in repr(leaving(LIVEKIT, {key: "+12025550143"}, content="mask"))


def test_langsmiths_project_leaves_unchanged():
    given = {"langsmith.trace.session_id": "5db4c2af-8e4f-42e2-82d3-f4f5e787ce6f"}
    assert given.items() <= leaving("langsmith", given).items()


@pytest.mark.parametrize(
    "chat",
    [
        pytest.param(
            [
                {"role": "user", "content": [{"text": "Where is it?"}]},
                {"role": "model", "content": [{"toolRequest": {"name": "track", "ref": "c1", "input": "7"}}]},
                {
                    "role": "tool",
                    "content": [{"toolResponse": {"name": "track", "ref": "c1", "output": "sent"}}],
                },
            ],
            id="Genkit",
        ),
        pytest.param(
            [
                {"role": "user", "blocks": [{"block_type": "text", "text": "Where is it?"}]},
                {
                    "role": "assistant",
                    "blocks": [
                        {
                            "block_type": "tool_call",
                            "tool_call_id": "c1",
                            "tool_name": "track",
                            "tool_kwargs": "7",
                        }
                    ],
                },
                {
                    "role": "tool",
                    "additional_kwargs": {"tool_call_id": "c1"},
                    "blocks": [{"block_type": "text", "text": "sent"}],
                },
            ],
            id="LlamaIndex",
        ),
        pytest.param(
            [
                json.dumps({"user": "Where is it?"}),
                json.dumps({"assistant": [{"tool_id": "c1", "tool_name": "track", "tool_arguments": "7"}]}),
                {"role": "tool", "tool_call_id": "c1", "content": "sent"},
            ],
            id="Monocle",
        ),
    ],
)
def test_chat_formats(chat):
    assert list(parse_messages(chat)) == [
        Message("user", ["Where is it?"]),
        Message("assistant", [ToolCall("c1", "track", "7")]),
        Message("tool", [ToolResult("c1", "sent")]),
    ]
