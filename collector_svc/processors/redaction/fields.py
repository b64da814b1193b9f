"""Redacts lists of encoded attributes, remembering what became of the values it has seen."""

import functools
import re
from collections.abc import Callable
from typing import Any

from collector_svc.otlp.attributes import Attributes, Shape
from collector_svc.otlp.values import DOUBLE, INT, Value, decode_value, encode_value
from collector_svc.otlp.wire import delimited
from collector_svc.pii import KnownValues, Masker
from collector_svc.processors.redaction.hashing import Hasher
from collector_svc.processors.redaction.rules import is_glob
from collector_svc.processors.redaction.schema import Field, Schema
from collector_svc.processors.redaction.tags import REDACTED, Tag
from collector_svc.processors.redaction.values import DROPPED, Notes, ValueRedactor

MAX_CACHED_KEYS = 10_000
MAX_KEY_LENGTH = 512
MAX_REMEMBERED_BYTES = 16 * 1024 * 1024
MAX_REMEMBERED_VALUE = 16 * 1024
_ENTRY_BYTES = 500

_KEEPS_NUMBERS = (Tag.RETAIN, Tag.CHECKED, Tag.NUMBER, Tag.ID, Tag.HOST, Tag.NAME)
_is_encoded_id = re.compile(
    rb"\n[\x01-\x7f](?:(?:chatcmpl|cmpl|msg|resp|gen|req|call|fc|toolu|tooluse)[_-][A-Za-z0-9]+"
    rb"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
).fullmatch


class Edit:
    """What one value became."""

    __slots__ = ("notes", "pair", "value")

    def __init__(self, value: bytes | None, pair: bytes, notes: Notes) -> None:
        self.value = value  # encoded; None when dropped
        self.pair = pair  # empty when dropped
        self.notes = notes


class Slot:
    """One key. `seen` maps an encoded value to its Edit, or to its text if it leaves as it came."""

    __slots__ = ("field", "hidden_by_user", "keeps_numbers", "key", "key_is_free", "prefix", "seen")

    def __init__(self, key: str, field: Field) -> None:
        self.key = key
        self.field = field
        self.prefix = delimited(b"\x0a", key.encode())
        self.key_is_free = field.rule is None or is_glob(field.rule.pattern) or field.rule.pattern != key
        self.keeps_numbers = field.tag in _KEEPS_NUMBERS and not self.key_is_free
        self.hidden_by_user = bool(field.rule and field.rule.by_user and field.tag is not Tag.RETAIN)
        self.seen: dict[bytes, Edit | str] = {}


class Pass:
    """One pass over a run. The second, if there is one, knows the personal values that the first found."""

    __slots__ = ("known", "notes", "quotes_content")

    def __init__(self, quotes_content: bool, known: KnownValues | None = None) -> None:
        self.quotes_content = quotes_content
        self.known = known
        self.notes = Notes()


class FieldRedactor:
    def __init__(
        self, schema: Schema, masker: Masker, hasher: Hasher, on_untagged: Callable[[str], None]
    ) -> None:
        self._schema = schema
        self._masker = masker
        self._hasher = hasher
        self._on_untagged = on_untagged
        self._cached_slot = functools.lru_cache(MAX_CACHED_KEYS)(self._new_slot)
        self._filled: list[dict[bytes, Edit | str]] = []
        self._remembered_bytes = 0

    def slot(self, key: str) -> Slot:
        # A key this long is data, not a name.
        return self._cached_slot(key) if len(key) <= MAX_KEY_LENGTH else Slot(key, Field(Tag.REDACT, None))

    def rewrite(self, pairs: Any, attributes: Attributes, added: dict[str, Value] | None, this: Pass) -> None:
        """Edits `pairs`, a view's encoded attributes, in place. `attributes` is their reading."""
        shape, values, notes = attributes.shape, attributes.values, this.notes
        slots, seen, hidden = shape.plans.get(self) or self._plan(shape)
        edits: list[Any] = [None] * len(slots) if this.known else list(map(dict.get, seen, values))
        gone = []
        visible = notes.visible
        for position, edit in enumerate(edits):
            if edit is None:
                edit = self._edit(slots[position], values[position], this)
            if edit.__class__ is str:
                visible.append(edit)
                continue
            notes.absorb(edit.notes)
            if edit.pair:
                pairs[position] = edit.pair
            else:
                gone.append(position)
        if added:
            if not shape.positions.keys().isdisjoint(added):
                gone = sorted({*gone, *(i for i, key in enumerate(shape.keys) if key in added)})
            # A standard key filled from one that the user hid must not bring its value back.
            withheld = [values[position] for position in hidden] if hidden else ()
            for key, value in added.items():
                if value is not None and (encoded := encode_value(value)) not in withheld:
                    slot = self.slot(key)
                    edit = self._noted_edit(slot, encoded, this)
                    if pair := edit.pair if edit else slot.prefix + delimited(b"\x12", encoded):
                        pairs.append(pair)
        for position in reversed(gone):
            del pairs[position]

    def encoded(self, slot: Slot, value: bytes, this: Pass) -> bytes | None:
        """One encoded value as it may leave; None if it is dropped."""
        edit = self._noted_edit(slot, value, this)
        return edit.value if edit else value

    def text(self, slot: Slot, text: str, this: Pass) -> str:
        if not text:
            return text
        value = encode_value(text)
        redacted = self.encoded(slot, value, this)
        return text if redacted is value else str(decode_value(redacted or b"") or "")

    def key(self, key: str, this: Pass) -> str:
        return self._values(this.notes, this).key(key) if len(key) <= MAX_KEY_LENGTH else REDACTED

    def _noted_edit(self, slot: Slot, value: bytes, this: Pass) -> Edit | None:
        edit = None if this.known else slot.seen.get(value)
        if edit is None:
            edit = self._edit(slot, value, this)
        if isinstance(edit, str):
            this.notes.visible.append(edit)
            return None
        this.notes.absorb(edit.notes)
        return edit

    def _plan(self, shape: Shape) -> tuple[list[Slot], list[dict[bytes, Edit | str]], list[int]]:
        slots = [self.slot(key) for key in shape.keys]
        hidden = [position for position, slot in enumerate(slots) if slot.hidden_by_user]
        plan = shape.plans[self] = (slots, [slot.seen for slot in slots], hidden)
        return plan

    def _new_slot(self, key: str) -> Slot:
        slot = Slot(key, self._schema.field(key))
        if slot.key_is_free:
            shown = self.key(key, Pass(quotes_content=True))
            slot.keeps_numbers = slot.field.tag is Tag.NUMBER and shown == key
            if slot.field.tag is Tag.UNTAGGED:
                self._on_untagged(shown)
        return slot

    def _values(self, notes: Notes, this: Pass) -> ValueRedactor:
        return ValueRedactor(self._schema, self._masker, self._hasher, notes, this.known)

    def _edit(self, slot: Slot, value: bytes, this: Pass) -> Edit | str:
        field = slot.field
        # Counts, timings and ids are new in every span, and not worth remembering.
        if slot.keeps_numbers and value and not this.known:
            if (value[0] == INT and len(value) < 7) or (value[0] == DOUBLE and value[8] < 0x42):
                return ""  # under 2^35: too small to be a card number
            if field.tag is Tag.ID and _is_encoded_id(value):
                return ""
        notes = Notes()
        values = self._values(notes, this)
        key = slot.key
        if slot.key_is_free:
            key = values.key(key) if len(key) <= MAX_KEY_LENGTH else REDACTED
        redacted: bytes | None = value
        if field.tag is not Tag.RETAIN or field.paths:
            result = values.redact(field, slot.key, decode_value(value), this.quotes_content)
            # Always encoded afresh: a map may have held one key twice, and only one was read.
            redacted = None if result is DROPPED else encode_value(result)
        edit: Edit | str
        if redacted == value and key == slot.key and not notes.counts:
            edit = "\n".join(notes.visible)
        else:
            pair = (
                b"" if redacted is None else delimited(b"\x0a", key.encode()) + delimited(b"\x12", redacted)
            )
            edit = Edit(redacted, pair, notes)
        if (
            not this.known
            and len(value) <= MAX_REMEMBERED_VALUE
            and field.tag not in (Tag.ERROR_TEXT, Tag.STACK)
        ):
            self._remember(slot, value, edit)
        return edit

    def _remember(self, slot: Slot, value: bytes, edit: Edit | str) -> None:
        self._remembered_bytes += 4 * len(value) + _ENTRY_BYTES
        if self._remembered_bytes > MAX_REMEMBERED_BYTES:
            for seen in self._filled:
                seen.clear()
            self._filled, self._remembered_bytes = [], 0
        if not slot.seen:
            self._filled.append(slot.seen)
        slot.seen[value] = edit
