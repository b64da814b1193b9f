"""Says what each part and member of a chat message is, by the tables of `format.yaml`.

A tool's arguments can look like a message, so a value counts as structure only if it is a known word, or
stands where a tool's name or a call's id does.
"""

import re
from typing import Any, Final, Literal

from collector_svc.settings.yaml_file import read_packaged

PartKind = Literal["text", "thought", "call", "result", "provider_tool", "media", "other"]
MemberKind = Literal["word", "call_name", "media", "other"]

_DATA = read_packaged(__package__, "format.yaml")
ROLES: dict[str, str] = _DATA["roles"]
PART_KINDS: dict[str, PartKind] = {
    word: kind for kind, words in _DATA["part_types"].items() for word in words
}
FINISH_REASONS: list[str] = _DATA["words"]["finish_reason"]
_KNOWN_WORDS = {"role": ROLES, "type": ROLES | PART_KINDS, "block_type": PART_KINDS, **_DATA["words"]}


def members(*lists: str) -> tuple[str, ...]:
    return tuple(member for name in lists for member in _DATA["members"][name])


TOOL_LIST: Final = "tools"
_HOLD_TOOLS = frozenset((TOOL_LIST, *members("call_lists", "calls", "results")))
_NAME_CALLS = frozenset(members("call_ids", "tool_names"))
_MEDIA, _HOLD_MEDIA, _MEDIA_TYPE_KEYS = members("media"), members("media_objects"), members("media_types")
HOLDERS = _HOLD_TOOLS.union(members("alternatives", "contents", "more_messages"))
# The members whose names are the format's own, and so say nothing about anyone.
MEMBERS = HOLDERS.union(members("texts"))

_is_token = re.compile(r"[\w.:/-]{1,128}", re.ASCII).fullmatch
_is_media_type = re.compile(r"(?:image|audio|video|text|application)/[a-z0-9.+-]{1,80}").fullmatch


def part_kind(part: dict[str, Any]) -> PartKind | None:
    """None for a part that does not say what it is."""
    word = part.get("type", part.get("block_type"))
    return None if word is None else PART_KINDS.get(word, "other") if isinstance(word, str) else "other"


def member_kind(holder: str, parent: dict[str, Any], member: str, value: Any) -> MemberKind:
    """What this member of `parent` is, where `parent` stands under the member `holder`."""
    if type(value) is str:
        if value in _KNOWN_WORDS.get(member, ()) or (member in _MEDIA_TYPE_KEYS and _is_media_type(value)):
            return "word"
        if member in ("name", "id", "ref"):
            names_a_call = holder in _HOLD_TOOLS or part_kind(parent) in ("call", "result", "provider_tool")
        else:
            names_a_call = member in _NAME_CALLS
        if names_a_call and _is_token(value):
            return "call_name"
    elif member == "index" and type(value) is int and 0 <= value < 128:
        return "word"
    may_be_media = member in _MEDIA and isinstance(value, (str, bytes))
    return "media" if may_be_media and (holder in _HOLD_MEDIA or part_kind(parent) == "media") else "other"
