import pytest

from collector_svc.answers.exchanges import chat_messages
from collector_svc.dialects.chat.parser import parse_messages

ARGUMENTS = {"order": 7}
CHATS = {
    "OpenAI": [
        {"role": "system", "content": "Be brief"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "track", "function": {"name": "track", "arguments": '{"order":7}'}}],
        },
        {"role": "tool", "tool_call_id": "track", "content": "packed"},
    ],
    "Anthropic": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief"}]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "tool_use", "id": "track", "name": "track", "input": ARGUMENTS},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "track", "content": "packed"}]},
    ],
    "Gemini": [
        {"role": "system", "parts": [{"text": "Be brief"}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"functionCall": {"name": "track", "args": ARGUMENTS}},
            ],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": "packed"}}]},
    ],
    "LangChain": [
        {"type": "system", "content": "Be brief"},
        {
            "type": "ai",
            "tool_calls": [{"type": "tool_call", "id": "track", "name": "track", "args": ARGUMENTS}],
        },
        {"type": "tool", "tool_call_id": "track", "content": "packed"},
    ],
    "Vercel AI": [
        {"role": "system", "content": "Be brief"},
        {
            "role": "assistant",
            "content": [
                {"type": "tool-call", "toolCallId": "track", "toolName": "track", "input": ARGUMENTS}
            ],
        },
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "track", "output": "packed"}]},
    ],
}


@pytest.mark.parametrize("library", CHATS)
def test_a_chat_with_a_tool_call_reads_the_same_in_every_format(library):
    call = {"id": "track", "type": "function", "function": {"name": "track", "arguments": '{"order":7}'}}
    assert list(chat_messages(parse_messages(CHATS[library]))) == [
        {"role": "system", "content": "Be brief"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "track", "content": "packed"},
    ]


def test_a_message_whose_role_is_reasoning_is_left_out():
    given = [{"role": "thinking", "content": "Let me see."}, {"role": "assistant", "content": "Yes."}]
    assert [each.parts for each in parse_messages(given)] == [["Yes."]]
