"""Plain chat messages take a shorter way through redaction, which must end where the long one does."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector_svc.dialects.chat.plain import with_texts_changed
from tests.support.offline import processed
from tests.support.spans import chat

KEY = "gen_ai.input.messages"
PATTERNS = {"content": "mask", "entities": ["EMAIL_ADDRESS", "CREDIT_CARD"]}

texts = st.sampled_from(
    [
        *("Hello", "stop", "user", "42", " ", "<REDACTED>", 'a "quoted"\nline 😀', "I am zq-77123"),
        *("write to ada@example.org", '{"email": "ada@example.org", "card": 4111111111111111}', "[1, 2]"),
    ]
) | st.text(min_size=1, max_size=12)
parts = st.lists(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["text", "input_text"])}, optional={"content": texts, "text": texts}
    ),
    max_size=3,
)
messages = st.lists(
    st.fixed_dictionaries(
        {"role": st.sampled_from(["system", "user", "assistant", "tool"])},
        optional={"content": texts | parts, "parts": parts, "finish_reason": st.just("stop")},
    ),
    min_size=1,
    max_size=3,
).map(json.dumps)


@pytest.fixture(scope="module")
def chats():
    """Drawn beforehand, so that one pipeline takes them all."""
    drawn = []

    @settings(max_examples=60)
    @given(messages)
    def draw(text):
        assert with_texts_changed(text.encode(), lambda each, _: each)
        drawn.append(chat({"user.id": "zq-77123", KEY: text}))

    draw()
    return drawn


@pytest.mark.parametrize("policy", [{}, PATTERNS], ids=["default", "masked"])
def test_plain_messages_are_redacted_as_any_others_are(policy, chats):
    short = processed(*chats, redaction=policy)
    with patch("collector_svc.redaction.edits.with_texts_changed", return_value=None) as declined:
        long = processed(*chats, redaction=policy)
    assert declined.called
    for sent in chats:
        assert json.loads(short.of(sent)[KEY]) == json.loads(long.of(sent)[KEY])


@pytest.mark.parametrize(
    "message",
    [
        {"role": "Ada Lovelace", "content": "Hello"},
        {"role": "user", "content": "Hello", "name": "Ada Lovelace"},
        {"role": "user", "content": "Hello", "finish_reason": "Ada Lovelace"},
        {"role": "user", "parts": [{"type": "Ada Lovelace", "content": "Hello"}]},
        {"role": "user", "parts": [{"type": "text", "content": {"name": "Ada Lovelace"}}]},
    ],
)
def test_a_message_with_anything_else_in_it_hides_that_too(message):
    sent = chat({KEY: json.dumps([message])})
    assert "Lovelace" not in processed(sent).of(sent)[KEY]
