"""Redacts lists of encoded attributes, remembering what became of the values it has seen.

Nothing is copied from the input but keys and values that have passed through here, so whatever else
protobuf can carry is left behind.
"""

import functools
import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from collector_svc.otlp.attributes import Attributes, Shape
from collector_svc.otlp.values import Value, decode_value, encode_text, encode_value, text_bytes
from collector_svc.otlp.wire import delimited, varint
from collector_svc.pii import KnownValues, Masker
from collector_svc.processors.redaction import tags
from collector_svc.processors.redaction.hashing import Hasher
from collector_svc.processors.redaction.rules import is_glob
from collector_svc.processors.redaction.schema import Field, Schema, built_in
from collector_svc.processors.redaction.tags import REDACTED
from collector_svc.processors.redaction.values import DROPPED, Notes, ValueRedactor

MAX_CACHED_KEYS = 10_000
MAX_KEY_LENGTH = 512
MAX_REMEMBERED_BYTES = 16 * 1024 * 1024
MAX_REMEMBERED_VALUE = 64 * 1024
_ENTRY_BYTES = 600
_REPEATING_NUMBER_BYTES = 3  # integers under 16,384

_KEEPS_NUMBERS = (tags.RETAIN, tags.CHECKED, tags.NUMBER, tags.ID, tags.HOST, tags.NAME)
# Encoded values that are new in every span and need no scan: numbers under 2^35, too small to be a
# card's, and ids in a provider's own form.
_SMALL_NUMBER = rb"\x18[\x80-\xff]{0,4}[\x00-\x7f]|\x21.{7}[\x00-\x41]"
_PROVIDERS_ID = (
    rb"\n[\x01-\x7f](?:(?:chatcmpl|cmpl|msg|resp|gen|req|call|fc|toolu|tooluse)[_-][A-Za-z0-9]{1,100}"
    rb"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
_is_small_number = re.compile(_SMALL_NUMBER, re.DOTALL).fullmatch
_is_providers_id = re.compile(_PROVIDERS_ID).fullmatch
_is_list_of_objects = re.compile(rb"\s*\[\s*\{").match
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_part = attrgetter("part")


class Edit(msgspec.Struct, eq=False, gc=False):
    """What one value became."""

    part: bytes  # the length and bytes of its KeyValue; empty when it is dropped
    value: bytes | None = None
    notes: Notes | None = None


Memory = dict[Any, Edit]


class Slot:
    """One key, and the edits of the values that it has had."""

    __slots__ = (
        "added",
        "field",
        "hidden_by_user",
        "is_harmless",
        "key",
        "key_is_free",
        "messages",
        "never_personal",
        "prefix",
        "seen",
    )

    def __init__(self, key: str, field: Field) -> None:
        self.key = key
        self.field = field
        self.prefix = delimited(b"\x0a", key.encode()) + b"\x12"
        self.key_is_free = field.rule is None or is_glob(field.rule.pattern) or field.rule.pattern != key
        self.hidden_by_user = bool(field.rule and field.rule.by_user and field.tag is not tags.RETAIN)
        self.never_personal = key in built_in().never_personal
        self.is_harmless: Callable[[bytes], object] | None = None
        self.seen: Memory = {}  # by encoded value
        self.added: Memory = {}  # by text, for what processors write
        self.messages: Memory | None = None  # by JSON, for a key that holds a chat's history


class _Plan(NamedTuple):
    """What is worked out once for a list of keys."""

    slots: list[Slot]
    seen: list[Memory]
    hidden: list[int]  # positions that the user's own rules hide
    has_content: bool


class Pass:
    """One pass over a run. The second, if there is one, knows the personal values that the first found."""

    __slots__ = ("edits", "known", "quotes_content")

    def __init__(self, quotes_content: bool, known: KnownValues | None = None) -> None:
        self.quotes_content = quotes_content
        self.known = known
        self.edits: list[Edit] = []

    def note(self, notes: Notes) -> None:
        self.edits.append(Edit(b"", None, notes))


class FieldRedactor:
    def __init__(
        self, schema: Schema, masker: Masker, hasher: Hasher, on_untagged: Callable[[str], None]
    ) -> None:
        self._schema = schema
        self._masker = masker
        self._hasher = hasher
        self._on_untagged = on_untagged
        self._cached_slot = functools.lru_cache(MAX_CACHED_KEYS)(self._new_slot)
        self._filled: list[Memory] = []
        self._remembered_bytes = 0
        self.remembered_messages = 0

    def slot(self, key: str) -> Slot:
        # A key this long is data, not a name.
        return self._cached_slot(key) if len(key) <= MAX_KEY_LENGTH else Slot(key, Field(tags.REDACT, None))

    def attributes(
        self, tag: bytes, attributes: Attributes, added: dict[str, Value] | None, this: Pass
    ) -> bytes:
        """The attributes as they may leave, encoded as the repeated field with this tag."""
        shape, values = attributes.shape, attributes.values
        slots, seen, hidden, _ = shape.plans.get(self) or self._plan(shape)
        edits: list[Any] = [None] * len(slots) if this.known else list(map(dict.get, seen, values))
        position = -1
        for _ in range(edits.count(None)):
            position = edits.index(None, position + 1)
            edits[position] = self._edit(slots[position], values[position], this)
        if added:
            if not shape.positions.keys().isdisjoint(added):
                edits = [edit for key, edit in zip(shape.keys, edits, strict=True) if key not in added]
            # A standard key filled from one that the user hid must not bring its value back.
            withheld = [decode_value(values[at]) for at in hidden] if hidden else ()
            for key, value in added.items():
                if value is not None and value not in withheld:
                    edits.append(self._added(self.slot(key), value, this))
        this.edits += edits
        return tag.join([b"", *filter(None, map(_part, edits))])

    def has_content(self, attributes: Attributes) -> bool:
        plan: _Plan = attributes.shape.plans.get(self) or self._plan(attributes.shape)
        return plan.has_content

    def encoded(self, slot: Slot, value: bytes, this: Pass) -> bytes | None:
        """One encoded value as it may leave; None if it is dropped."""
        edit = (None if this.known else slot.seen.get(value)) or self._edit(slot, value, this)
        this.edits.append(edit)
        return edit.value

    def text(self, slot: Slot, text: str, this: Pass) -> str:
        if not text:
            return text
        edit = self._added(slot, text, this)
        this.edits.append(edit)
        redacted = decode_value(edit.value or b"")
        return redacted if isinstance(redacted, str) else ""

    def key(self, key: str, this: Pass) -> str:
        notes = Notes()
        this.note(notes)
        return self._values(notes, this).key(key) if len(key) <= MAX_KEY_LENGTH else REDACTED

    def _plan(self, shape: Shape) -> _Plan:
        slots = [self.slot(key) for key in shape.keys]
        hidden = [position for position, slot in enumerate(slots) if slot.hidden_by_user]
        has_content = any(slot.field.tag in tags.CONTENT_KINDS for slot in slots)
        plan = shape.plans[self] = _Plan(slots, [slot.seen for slot in slots], hidden, has_content)
        return plan

    def _new_slot(self, key: str) -> Slot:
        field = self._schema.field(key)
        slot = Slot(key, field)
        shown = self.key(key, Pass(quotes_content=True)) if slot.key_is_free else key
        if field.tag is tags.UNTAGGED:
            self._on_untagged(shown)
        if shown == key and field.tag in _KEEPS_NUMBERS:
            slot.is_harmless = _is_providers_id if field.tag is tags.ID else _is_small_number
        if (
            field.tag in (tags.MESSAGES, tags.TOOLS)
            and self._schema.content in (tags.MASK, tags.REDACT)
            and not field.paths
        ):
            slot.messages = {}
        return slot

    def _values(self, notes: Notes, this: Pass) -> ValueRedactor:
        return ValueRedactor(self._schema, self._masker, self._hasher, notes, this.known)

    def _added(self, slot: Slot, value: Value, this: Pass) -> Edit:
        if value.__class__ is not str or this.known:
            return self._edit(slot, encode_value(value), this)
        edit = slot.added.get(value)
        if edit is None:
            encoded = encode_value(value)
            edit = self._edit(slot, encoded, this)
            if encoded in slot.seen:
                self._remember(slot.added, value, 0, edit)
        return edit

    def _edit(self, slot: Slot, value: bytes, this: Pass) -> Edit:
        if slot.is_harmless and slot.is_harmless(value) and not this.known:
            size = len(value)
            edit = Edit(b"%b%b%c%b" % (varint(len(slot.prefix) + 1 + size), slot.prefix, size, value), value)
            if size <= _REPEATING_NUMBER_BYTES:
                self._remember(slot.seen, value, size, edit)
            return edit
        field, notes = slot.field, Notes()
        redacted = None if slot.messages is None else self._history(slot, slot.messages, value, this)
        is_history = redacted is not None
        values = ValueRedactor(
            self._schema, self._masker, self._hasher, notes, None if slot.never_personal else this.known
        )
        if redacted is None:
            result = values.redact(field, slot.key, decode_value(value), this.quotes_content)
            redacted = None if result is DROPPED else encode_value(result)
        prefix = slot.prefix
        if slot.key_is_free:
            key = values.key(slot.key) if len(slot.key) <= MAX_KEY_LENGTH else REDACTED
            prefix = delimited(b"\x0a", key.encode()) + b"\x12"
        edit = Edit(b"", redacted, notes)
        if redacted is not None:
            prefix += varint(len(redacted))
            edit.part = b"".join((varint(len(prefix) + len(redacted)), prefix, redacted))
        if slot.never_personal:
            notes.visible = []
        if not (is_history or notes.depends_on_run or this.known):
            self._remember(slot.seen, value, len(value), edit)
        return edit

    def _history(self, slot: Slot, memory: Memory, value: bytes, this: Pass) -> bytes | None:
        """A JSON list of messages, one by one: each turn repeats those before. None if it is no such list."""
        text = text_bytes(value)
        if text is None or not _is_list_of_objects(text):
            return None
        edits = []
        try:
            for message in map(bytes, _split_list(text)):
                edit = None if this.known else memory.get(message)
                if edit is None:
                    notes = Notes()
                    result = self._values(notes, this).message(
                        slot.field, slot.key, msgspec.json.decode(message)
                    )
                    edit = Edit(msgspec.json.encode(result), None, notes)
                    if not this.known:
                        self._remember(memory, message, len(message), edit)
                else:
                    self.remembered_messages += 1
                edits.append(edit)
        except (msgspec.DecodeError, RecursionError):
            return None
        this.edits += edits
        return encode_text(b"[%b]" % b",".join(map(_part, edits)))

    def _remember(self, memory: Memory, value: Any, size: int, edit: Edit) -> None:
        if size > MAX_REMEMBERED_VALUE:
            return
        self._remembered_bytes += 4 * size + _ENTRY_BYTES
        if self._remembered_bytes > MAX_REMEMBERED_BYTES:
            for filled in self._filled:
                filled.clear()
            self._filled, self._remembered_bytes = [], 0
        if not memory:
            self._filled.append(memory)
        memory[value] = edit
