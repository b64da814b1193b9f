"""Applies a tag to one value, however deep it is nested."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from collector_svc.dialects.chat import format as chat
from collector_svc.genai import tags
from collector_svc.genai.tags import REDACTED, Tag
from collector_svc.pii import DETECTOR_FAILURE, KnownValues, Masked, Masker
from collector_svc.pii.keys import entity_of
from collector_svc.redaction.hashing import Hasher, canonical
from collector_svc.redaction.operational import (
    clean_prose,
    clean_query,
    clean_sql,
    clean_stack,
    clean_url,
    has_sql_literals,
    is_sentence,
)
from collector_svc.redaction.rules import Paths, is_glob, step
from collector_svc.redaction.schema import MAX_KEY_LENGTH, KeyTag, Schema, is_credential

DROPPED: Any = object()
IDENTITY = "IDENTITY"

Personal = list[tuple[str, str]]  # values that are personal in a run, each with its entity

_HAVE_MESSAGES = frozenset({tags.MASK, tags.MESSAGES})
_is_name = re.compile(r"[\w.:/@+-]{1,128}", re.ASCII).fullmatch
_is_number = re.compile(
    r"-?\d{1,12}(?:\.\d{1,20})?(?:[eE][+-]?\d{1,3})?|[Tt]rue|[Ff]alse", re.ASCII
).fullmatch
_is_identifier = re.compile(r"[A-Za-z_$][\w.$-]{0,63}|\d{1,3}", re.ASCII).fullmatch
_is_lower_case_key = re.compile(r"[a-z0-9_.-]*").fullmatch
_is_json = re.compile(r"\s*[\[{]").match


class Notes(msgspec.Struct, gc=False):
    """What redacting a value came upon."""

    counts: list[tuple[str, str]] = []  # action and entity
    personal: Personal = []
    visible: list[str] = []  # text that leaves, and that might hold a value which is personal in this run
    untagged: list[str] = []  # keys, as they leave

    @staticmethod
    def joined(parts: Iterable[tuple["Notes", int]]) -> "Notes":
        """Each part comes with the number of times that its value was met."""
        whole = Notes()
        for part, times in parts:
            whole.visible += part.visible
            if part.counts or part.personal or part.untagged:
                whole.counts += part.counts * times
                whole.personal += part.personal
                whole.untagged += part.untagged
        return whole


class ValueRedactor:
    def __init__(
        self, schema: Schema, masker: Masker, hasher: Hasher, notes: Notes, known: KnownValues | None
    ) -> None:
        self._schema = schema
        self._masker = masker
        self._hasher = hasher
        self._notes = notes
        self._known = known

    def redact(self, tagged: KeyTag, key: str, value: Any, quotes_content: bool) -> Any:
        """The value as it may leave, or DROPPED. `quotes_content`: error text here may quote a prompt."""
        tag = tagged.tag
        if tag is tags.TITLE and isinstance(value, str) and is_sentence(value):
            tag = tags.ERROR_TEXT
        if tag in (tags.ERROR_TEXT, tags.STACK):
            if not quotes_content or self._schema.content is tags.MASK:
                tag = tags.TEXT
            elif tag is tags.ERROR_TEXT or self._schema.content is tags.RETAIN:
                tag = tags.CONTENT
        if tagged.tag is tags.TITLE and tag is not tags.CONTENT:
            tag = tags.SQL if isinstance(value, str) and has_sql_literals(value) else tags.TEXT
        if (
            tagged.library_tag is tags.HASH
            and tag in (tags.REDACT, tags.DROP, tags.MASK)
            and isinstance(value, str | int)
        ):
            self._notes.personal.append((canonical(value), IDENTITY))
        try:
            return self._value(tag, value, key, tagged.paths, whole=True)
        except RecursionError:
            return self._hidden()

    def message(self, tagged: KeyTag, key: str, message: Any) -> Any:
        """One item of a JSON list that is content."""
        return self._value(tagged.tag, message, key, ())

    def key(self, key: str) -> str:
        """Keys can be built from data too."""
        if len(key) > MAX_KEY_LENGTH:
            return REDACTED
        return self._check(key) if _is_lower_case_key(key) else self._mask(key)

    def _value(self, tag: Tag, value: Any, key: str, paths: Paths, whole: bool = False) -> Any:
        """`whole` is true for an attribute's own value and its array items, and false inside objects."""
        if tag is tags.MASK and not paths and not whole:  # most of a chat
            if value.__class__ is str:
                return value and self._shown(self._masker.mask(value, key))
        elif tag in tags.CONTENT_KINDS:
            if tag is tags.TOOLS:
                key = chat.TOOL_LIST
            keeps_shape = tag is not tags.CONTENT and self._schema.content is tags.REDACT
            tag = tags.MESSAGES if keeps_shape else self._schema.content
        elif tag is tags.TEXT:
            tag = tags.MASK
            if isinstance(value, str):
                value = self._cleaned(value, clean_prose(value))
        if not paths:
            if tag is tags.RETAIN:
                return value
            if tag is tags.DROP:
                return self._dropped()
            if tag is tags.REDACT and not whole and value:
                return self._hidden()
        if isinstance(value, str):
            opens = paths or (whole and tag in (tags.MASK, tags.MESSAGES, tags.BAG))
            if opens and _is_json(value):
                return self._json(tag, value, key, paths)
            return self._text(tag, value, key) if value else value
        if isinstance(value, dict):
            return self._object(tag, value, key, paths)
        if isinstance(value, list):
            return self._array(tag, value, key, paths, whole)
        if isinstance(value, bytes):
            return self._bytes(tag, value, key)
        return value if value is None else self._number(tag, value, key)

    def _json(self, tag: Tag, text: str, key: str, paths: Paths) -> Any:
        try:
            document = msgspec.json.decode(text)
        except msgspec.DecodeError:
            # A rule for a part of it cannot be applied, so nothing but hiding it all is safe.
            if any(path.rule.tag is not tags.RETAIN for path in paths) and tag in (tags.RETAIN, tags.MASK):
                return self._hidden()
            return self._text(tag, text, key)
        redacted = self._value(tag, document, key, paths)
        if tag is tags.MESSAGES and redacted in ({REDACTED: REDACTED}, [REDACTED]):
            return REDACTED
        return msgspec.json.encode(redacted).decode() if isinstance(redacted, dict | list) else redacted

    def _array(self, tag: Tag, items: list[Any], key: str, paths: Paths, whole: bool) -> Any:
        if tag in (tags.REDACT, tags.MESSAGES) and items and set(map(type, items)) <= {int, float}:
            return [self._hidden()]
        if len(items) == 2 and type(items[0]) is str and _is_identifier(items[0]) and is_credential(items[0]):
            pair = self._value(tag, items[0], key, paths, whole), self._value(tag, items[1], items[0], paths)
            return [item for item in pair if item is not DROPPED]
        return [kept for item in items if (kept := self._value(tag, item, key, paths, whole)) is not DROPPED]

    def _object(self, tag: Tag, members: dict[str, Any], key: str, paths: Paths) -> dict[str, Any]:
        redacted: dict[str, Any] = {}
        # Whatever is under `address` or `credentials` is that too.
        evidence = key if entity_of(key) else None
        is_message = tag in _HAVE_MESSAGES
        for member, value in members.items():
            if not is_message:
                inner, name = self._member(tag, member)
            elif (kind := chat.member_kind(key, members, member, value)) == "word" and not paths:
                redacted[member] = value
                continue
            else:
                inner, name = self._message_member(tag, member, kind)
            deeper = paths
            if paths:
                rule, deeper = step(paths, member)
                if rule and not (
                    is_glob(rule.pattern.rpartition("#")[2]) and self._keeps_credential(rule.tag, member)
                ):
                    inner = rule.tag
                if name == REDACTED and (rule or deeper):
                    name = self._shown_key(member)
            label = _named_by_sibling(members) if member == "value" else None
            value = self._value(inner, value, evidence or label or member, deeper)
            if value is DROPPED:
                continue
            if name in redacted:
                if name == REDACTED and value in (REDACTED, None):
                    continue
                name = f"{name}_{len(redacted) + 1}"
            redacted[name] = value
        return redacted

    def _keeps_credential(self, tag: Tag, member: str) -> bool:
        return self._schema.outcome(tag) is tags.RETAIN and is_credential(member)

    def _message_member(self, tag: Tag, member: str, kind: chat.MemberKind) -> tuple[Tag, str]:
        """The tag of a member of a chat message, and the name that it leaves under."""
        if kind in ("word", "call_name"):
            return tags.RETAIN if kind == "word" else tags.CHECKED, member
        known = member in chat.MEMBERS
        if tag is tags.MESSAGES:
            return tags.MESSAGES if member in chat.HOLDERS else tags.REDACT, member if known else REDACTED
        # No detector can read an inline image or sound.
        return tags.REDACT if kind == "media" else tags.MASK, member if known else self.key(member)

    def _member(self, tag: Tag, member: str) -> tuple[Tag, str]:
        """The same for a member of any other object."""
        if tag is tags.RETAIN:
            return tag, member
        if tag in (tags.BAG, tags.UNTAGGED):
            if tag is tags.BAG and member in self._schema.bag_tags:
                return self._schema.bag_tags[member], member
            return tags.REDACT if is_credential(member) else tag, self._shown_key(member)
        if tag in (tags.REDACT, tags.DROP):
            return tag, REDACTED
        # An object where a name or a number was expected: the schema never meant these members.
        return tag if tag in (tags.HASH, tags.ACCOUNT) else tags.UNTAGGED, self._shown_key(member)

    def _shown_key(self, member: str) -> str:
        if self._schema.unknown is tags.RETAIN:
            return member
        return self.key(member) if self._schema.unknown is tags.MASK or _is_identifier(member) else REDACTED

    def _text(self, tag: Tag, text: str, key: str) -> Any:
        match tag:
            case tags.MASK:
                return self._mask(text, key)
            case tags.RETAIN:
                return text
            case tags.HOST if _is_address(text):
                return text
            case tags.NAME if not _is_name(text):
                return self._value(tags.CONTENT, text, key, (), whole=True)
            case tags.CHECKED | tags.ID | tags.HOST | tags.NAME:
                return self._check(text)
            case tags.HASH:
                return self._hash(text)
            case tags.ACCOUNT:
                return self._hash(text, is_personal=False)
            case tags.NUMBER if _is_number(text):  # Micrometer sends every value as text
                return self._check(text)
            case tags.URL:
                return self._cleaned(text, clean_url(text, self._mask))
            case tags.QUERY:
                return self._cleaned(text, clean_query(text, self._mask))
            case tags.SQL:
                return self._cleaned(text, clean_sql(text, self._mask))
            case tags.STACK:
                return self._cleaned(text, clean_stack(text, self._check))
            case tags.UNTAGGED | tags.NUMBER | tags.BAG:
                return self._value(self._schema.unknown, text, key, (), whole=True)
            case tags.DROP:
                return self._dropped()
        return self._hidden()

    def _number(self, tag: Tag, number: int | float, key: str) -> Any:
        match tag:
            case tags.RETAIN:
                return number
            case tags.HASH | tags.ACCOUNT:
                return self._hash(number, is_personal=tag is tags.HASH)
            case tags.DROP:
                return self._dropped()
            case tags.REDACT | tags.MESSAGES:
                return self._hidden()
        if isinstance(number, bool):
            return number
        is_free = tag in (tags.MASK, tags.UNTAGGED, tags.BAG)
        entity = self._masker.key_entity(key) if tag is tags.MASK else entity_of(key) if is_free else None
        if 1e11 < number < 1e19 and number == int(number) and self._masker.is_card(int(number)):
            entity = "CREDIT_CARD"
        if entity is None:
            if is_free and isinstance(number, int) and number > 9999:
                digits = str(number)  # it could be the number that identifies this run's user
                return number if (shown := self._shown(Masked(digits))) == digits else shown
            return number
        if tag is not tags.MASK:
            return self._hidden()
        self._notes.counts.append(("mask", entity))
        return f"<{entity}>"

    def _bytes(self, tag: Tag, data: bytes, key: str) -> Any:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" not in text:
            redacted = self._value(tag, text, key, ())
            return redacted.encode() if isinstance(redacted, str) else redacted
        outcome = self._schema.outcome(tag) if tag in (tags.UNTAGGED, tags.BAG, tags.ACCOUNT) else tag
        if outcome is tags.RETAIN:
            return data
        if outcome is tags.DROP:
            return self._dropped()
        return (self._hash(data) if outcome is tags.HASH else self._hidden()).encode()

    def _mask(self, text: str, key: str = "") -> str:
        return self._shown(self._masker.mask(text, key))

    def _check(self, text: str) -> str:
        return self._shown(self._masker.mask_patterns(text))

    def _shown(self, masked: Masked) -> str:
        notes, text, entities = self._notes, masked.text, masked.entities
        if self._known:
            again = self._known.replace(text)
            text, entities = again.text, entities + again.entities
        if entities:
            notes.counts += [
                ("redact" if entity == DETECTOR_FAILURE else "mask", entity) for entity in entities
            ]
            notes.personal += masked.personal
        notes.visible.append(text)
        return text

    def _cleaned(self, original: str, cleaned: str) -> str:
        if cleaned != original:
            self._notes.counts.append(("redact", ""))
        return cleaned

    def _hash(self, value: str | int | float | bytes, is_personal: bool = True) -> str:
        self._notes.counts.append(("hash", ""))
        pseudonym = self._hasher.identity(value)
        if is_personal and not isinstance(value, bytes) and pseudonym != value:
            self._notes.personal.append((canonical(value), IDENTITY))
        return pseudonym

    def _hidden(self) -> str:
        self._notes.counts.append(("redact", ""))
        return REDACTED

    def _dropped(self) -> Any:
        self._notes.counts.append(("drop", ""))
        return DROPPED


def _named_by_sibling(members: dict[str, Any]) -> str | None:
    """Headers and environments are often written as {"name": ..., "value": ...}."""
    name = members.get("name") or members.get("key")
    return name if isinstance(name, str) and entity_of(name) else None


def _is_address(text: str) -> bool:
    host, colon, port = text.rpartition(":")
    for candidate in (text, host.strip("[]") if colon and port.isdigit() else ""):
        try:
            return "%" not in str(ipaddress.ip_address(candidate))
        except ValueError:
            continue
    return False
