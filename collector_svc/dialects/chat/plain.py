"""Reads the commonest chat messages in one native call: those that hold nothing but known words and text."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from collector_svc.dialects.chat.format import FINISH_REASONS, PART_KINDS, ROLES

if TYPE_CHECKING:
    _Role = str
    _FinishReason = str
    _TextType = str
else:
    _Role, _FinishReason = Literal[tuple(ROLES)], Literal[tuple(FINISH_REASONS)]
    _TextType = Literal[tuple(word for word, kind in PART_KINDS.items() if kind == "text")]
_Text = Annotated[str, Meta(min_length=1)]


class _Part(Struct, forbid_unknown_fields=True, gc=False):
    type: _TextType
    content: _Text | UnsetType = UNSET
    text: _Text | UnsetType = UNSET


class _Message(Struct, forbid_unknown_fields=True, gc=False):
    role: _Role
    content: _Text | list[_Part] | UnsetType = UNSET
    parts: list[_Part] | UnsetType = UNSET
    finish_reason: _FinishReason | UnsetType = UNSET


_decode = msgspec.json.Decoder(list[_Message]).decode
_encode = msgspec.json.Encoder().encode


def with_texts_changed(messages: bytes, change: Callable[[str, str], str]) -> bytes | None:
    """`change` gets each text and its member's name. None, with no call of it, if the list holds anything else."""
    try:
        decoded = _decode(messages)
    except msgspec.DecodeError:
        return None
    for message in decoded:
        content, parts = message.content, message.parts or []
        if isinstance(content, str):
            message.content = change(content, "content")
        elif content:
            parts = content + parts
        for part in parts:
            if part.content:
                part.content = change(part.content, "content")
            if part.text:
                part.text = change(part.text, "text")
    return _encode(decoded)
