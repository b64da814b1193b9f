"""What is shape and what is text in a chat message, in every provider's and library's format.

A tool's arguments can look like a message, so a value counts as shape only if it is a known word, or
stands where a tool's name or a call's id does.
"""

import re
from typing import Any


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROLES = _words("system developer user assistant tool function model human ai")
_TOOL_PARTS = _words("""
    function tool_call tool-call tool_use function_call server_tool_call server_tool_use mcp_tool_use
    tool_call_response tool-result tool_result function_call_output server_tool_call_response tool-return
""")
_MEDIA_PARTS = _words("blob base64 image input_image audio input_audio video file input_file document binary")
_PARTS = (_ROLES | _TOOL_PARTS | _MEDIA_PARTS) | _words("""
    text input_text output_text reasoning thinking redacted_thinking summary_text refusal message uri url
    image_url json constructor
""")
_FINISHES = _words("""
    stop length tool_calls tool_call tool-calls function_call content_filter content-filter error end_turn
    max_tokens stop_sequence tool_use refusal pause_turn STOP MAX_TOKENS SAFETY
""")
_KNOWN_WORDS = {
    "role": _ROLES,
    "type": _PARTS,
    "modality": _words("image video audio text document"),
    **dict.fromkeys(("finish_reason", "finishReason", "stop_reason"), _FINISHES),
}
_MEDIA_TYPE_KEYS = _words("mime_type media_type mimeType mediaType")
WORDED = frozenset({*_KNOWN_WORDS, *_MEDIA_TYPE_KEYS, "index"})
_CALL_KEYS = _words("tool_call_id toolCallId tool_use_id call_id toolName tool_name")
_HOLD_TOOLS = _words("""
    tool_calls toolCalls tools function function_call functionCall function_response functionResponse toolUse
""")
_HOLD_MEDIA = _words("inline_data inlineData input_audio audio source")
_MEDIA_KEYS = _words("content data image file_data bytes")

# Members that hold more of the message, and members that hold its text.
HOLDERS = _HOLD_TOOLS | _words("""
    messages message parts content contents choices candidates delta system prompt input output kwargs
    generations inputs outputs
""")
TEXTS = _words("""
    text arguments args result response reasoning thinking refusal name id description parameters uri url
    image_url data source signature role type
""")
TOOL_LIST = "tools"

_TOKEN = re.compile(r"[\w.:/-]{1,128}", re.ASCII).fullmatch
_MEDIA_TYPE = re.compile(r"(?:image|audio|video|text|application)/[a-z0-9.+-]{1,80}").fullmatch


def is_known_word(member: str, value: Any) -> bool:
    if type(value) is str:
        return value in _KNOWN_WORDS.get(member, ()) or (
            member in _MEDIA_TYPE_KEYS and bool(_MEDIA_TYPE(value))
        )
    return member == "index" and type(value) is int and 0 <= value < 128


def names_a_call(holder: str, parent: dict[str, Any], member: str, value: Any) -> bool:
    """Whether this member of `parent`, which stands under `holder`, is a tool's name or a call's id."""
    if member in ("name", "id"):
        if not (holder in _HOLD_TOOLS or _word(parent, "type") in _TOOL_PARTS):
            return False
    elif member not in _CALL_KEYS:
        return False
    return type(value) is str and bool(_TOKEN(value))


def is_media(holder: str, parent: dict[str, Any], member: str, value: Any) -> bool:
    """Inline images and audio, which no detector can read."""
    return (
        member in _MEDIA_KEYS
        and isinstance(value, str | bytes)
        and (holder in _HOLD_MEDIA or _word(parent, "type") in _MEDIA_PARTS)
    )


def _word(parent: dict[str, Any], member: str) -> str:
    value = parent.get(member)
    return value if isinstance(value, str) else ""
