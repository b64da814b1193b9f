"""Applies a tag to one value, however deep it is nested."""

import json
import re
from typing import Any

import msgspec

from collector_svc.dialects.chat import format as chat
from collector_svc.effort import EFFORT
from collector_svc.genai import tags
from collector_svc.genai.coerce import TOO_LARGE, is_too_large_to_parse
from collector_svc.genai.tags import REDACTED, Tag
from collector_svc.otlp.tenants import TENANT, is_tenant_name
from collector_svc.pii.findings import IDENTITY
from collector_svc.pii.keys import entity_of
from collector_svc.pii.patterns.keyed import is_a_naming_key
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.rules import Paths, TagRule, is_glob, step
from collector_svc.redaction.scalars import DROPPED, KEY_EFFORT, ScalarRedactor
from collector_svc.redaction.schema import ROUTINE_BODY, is_credential
from collector_svc.redaction.wording.outline import CODES, MESSAGES
from collector_svc.redaction.wording.words import is_about_a_person, is_identifier, is_measure

MAX_DEPTH = 100  # of objects and lists. Compiled code never meets the interpreter's own limit
_HIDE_WITHOUT_HASH = (tags.REDACT, tags.DROP, tags.MASK, tags.OUTLINE)
_is_member_name = re.compile(r"[A-Za-z_$][\w.$-]{0,63}", re.ASCII).fullmatch
_is_json = re.compile(r"\s*[\[{]").match

_SCHEMA_TYPES = frozenset({"string", "number", "integer", "boolean", "object", "array", "null"})
# These can hold a value of the property, so its name still says what they are.
_HOLD_VALUES = frozenset({"default", "const", "example", "examples"})
_COMBINE = ("anyOf", "oneOf", "allOf", "enum")
_SCHEMA_KEYWORDS = _HOLD_VALUES.union(
    _COMBINE,
    """type title description format pattern properties required items prefixItems additionalProperties nullable
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    deprecated readOnly writeOnly definitions discriminator propertyOrdering property_ordering any_of name strict
    contentEncoding contentMediaType patternProperties propertyNames minProperties maxProperties
    $ref $defs $schema $id $comment""".split(),  # noqa: SIM905
)
_HOLD_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


class ValueRedactor(ScalarRedactor):
    def redact(self, key: str, value: Any) -> Any:
        """The value as it may leave, or DROPPED."""
        tagged = self._schema.tag_of(key)
        if tagged.tag is tags.UNTAGGED and self._schema.is_written_in_config(key, value):
            return value
        if key == TENANT and not (isinstance(value, str) and is_tenant_name(value)):
            return self.hidden()
        # An identity that the policy hides in another way is still masked in the rest of its run.
        if (
            tagged.library_tag is tags.HASH
            and tagged.tag in _HIDE_WITHOUT_HASH
            and isinstance(value, (str, int))
        ):
            self._notes.personal.append((canonical(value), IDENTITY))
        self._opening_only = key == ROUTINE_BODY and tagged.tag is tags.LOG_TEXT
        self._depth = 0
        try:
            return self._value(tagged.tag, value, key, tagged.paths, whole=True)
        except RecursionError:
            return self.hidden()

    def message(self, key: str, message: Any) -> Any:
        """One item of a JSON list that is content."""
        return self._value(self._schema.tag_of(key).tag, message, key, ())

    def _value(self, tag: Tag, value: Any, key: str, paths: Paths, whole: bool = False) -> Any:
        """`whole` is true for an attribute's own value and its array items, and false inside objects."""
        if tag is tags.MASK and not paths and not whole:  # most of a chat
            if value.__class__ is str:
                return value and self.mask(value, key)
        elif tag in tags.CONTENT_KINDS:
            if tag is tags.TOOLS:
                key = chat.TOOL_LIST
            keeps_shape = tag is not tags.CONTENT and self._schema.content is tags.REDACT
            tag = tags.MESSAGES if keeps_shape else self._schema.content
        elif tag in tags.ERRORS_AND_LOGS:
            tag = self._schema.applied(tag)
        elif tag is tags.TOKEN and isinstance(value, str) and not is_identifier(value):
            tag = tags.REDACT if self._context.is_label else tags.CONTENT
            return self._value(tag, value, key, paths, whole=True)
        if tag is tags.TEXT:
            tag = tags.MASK
            if isinstance(value, str):
                value = self.prose(value)
        if not paths:
            if tag is tags.RETAIN:
                return value
            if tag is tags.DROP:
                return self.dropped()
            if tag is tags.REDACT and not whole and value:
                return self.hidden()
        if isinstance(value, str):
            opens = paths or (whole and tag in tags.OPEN_JSON)
            if opens and _is_json(value):
                return self._json(tag, value, key, paths)
            return self._text_or_untagged(tag, value, key) if value else value
        if isinstance(value, (dict, list)):
            self._descend()
            if isinstance(value, dict):
                value = self._object(tag, value, key, paths)
            else:
                value = self._array(tag, value, key, paths, whole)
            self._depth -= 1
            return value
        if isinstance(value, bytes):
            return self._bytes(tag, value, key)
        return value if value is None else self.number(tag, value, key)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise RecursionError

    def _json(self, tag: Tag, text: str, key: str, paths: Paths) -> Any:
        if is_too_large_to_parse(text):
            return self.hidden(TOO_LARGE)
        EFFORT.spend(len(text) // 128)
        try:
            document = msgspec.json.decode(text)
        except msgspec.DecodeError:
            # A rule for a part of it cannot be applied, so nothing but hiding it all is safe.
            if any(path.rule.tag is not tags.RETAIN for path in paths) and tag in (tags.RETAIN, tags.MASK):
                return self.hidden()
            return self._text_or_untagged(tag, text, key)
        redacted = self._value(tag, document, key, paths)
        if tag is tags.MESSAGES and redacted in ({REDACTED: REDACTED}, [REDACTED]):
            return REDACTED
        # Parsing drops a repeated member, so the text itself stays only if it spells exactly what was judged.
        if tag not in tags.HAVE_MESSAGES and isinstance(document, list) and json.dumps(redacted) == text:
            return text
        return msgspec.json.encode(redacted).decode() if isinstance(redacted, (dict, list)) else redacted

    def _array(self, tag: Tag, items: list[Any], key: str, paths: Paths, whole: bool) -> Any:
        if items and set(map(type, items)) <= {int, float}:
            is_untagged = tag in (tags.UNTAGGED, tags.BAG) and not is_measure(key, self._words)
            if (self._schema.unknown if is_untagged else tag) in (tags.REDACT, tags.MESSAGES):
                return [self.hidden()]
        EFFORT.spend(2 * len(items))
        name = items[0] if len(items) == 2 else None  # a header is often a pair of its name and its value
        if type(name) is str and _is_member_name(name) and is_credential(name):
            pair = self._value(tag, name, key, paths, whole), self._value(tag, items[1], name, paths)
            return [item for item in pair if item is not DROPPED]
        return [kept for item in items if (kept := self._value(tag, item, key, paths, whole)) is not DROPPED]

    def _object(self, tag: Tag, members: dict[str, Any], key: str, paths: Paths) -> Any:
        EFFORT.spend(5 * len(members))
        if tag in tags.HAVE_KNOWN_MEMBERS:
            EFFORT.expect(KEY_EFFORT * (len(members) - len(self._schema.bag_tags)))
        if tag is tags.MASK and not paths and _is_json_schema(members):
            return self._json_schema(members, key)
        redacted: dict[str, Any] = {}
        # Whatever is under `address` or `credentials` is that too.
        evidence = key if entity_of(key) else None
        is_message = tag in tags.HAVE_MESSAGES
        for member, value in members.items():
            if not is_message:
                inner, name = self._member(tag, key, member, value)
            elif (kind := chat.member_kind(key, members, member, value)) == "word" and not paths:
                redacted[member] = value
                continue
            else:
                inner, name = self._message_member(tag, member, kind)
            deeper = paths
            if paths:
                rule, deeper = step(paths, member)
                if rule and not self._would_show_credential(rule, member):
                    inner = rule.tag
                if name != member and (rule or deeper):
                    name = self.key(member, own_segments=len(member))
            label = _label_of_value(key, members) if member == "value" else None
            value = self._value(inner, value, evidence or label or member, deeper)
            if value is DROPPED:
                continue
            if name in redacted:
                if name == REDACTED and value in (REDACTED, None):
                    continue
                name = f"{name}_{len(redacted) + 1}"
            redacted[name] = value
        return redacted

    def _json_schema(self, schema: Any, owner: str) -> Any:
        """A masked schema must stay the same schema. `owner` is the property that it describes."""
        if not isinstance(schema, dict):
            return self._value(tags.MASK, schema, owner, ())
        self._descend()
        masked, name_of = {}, self.masked_key
        for member, value in schema.items():
            if member in _HOLD_SCHEMAS and isinstance(value, dict):
                value = {name_of(name): self._json_schema(each, name) for name, each in value.items()}
            elif member == "required" and isinstance(value, list) and set(map(type, value)) <= {str}:
                value = list(map(name_of, value))
            elif member == "dependentRequired" and isinstance(value, dict):
                value = {
                    name_of(name): self._json_schema({"required": each}, name)["required"]
                    for name, each in value.items()
                }
            elif member != "type" or not _is_schema_type(value):
                describes = member in _SCHEMA_KEYWORDS and member not in _HOLD_VALUES
                key = member if describes or not entity_of(owner) else owner
                value = self._value(tags.MASK, value, key, ())
            masked[name_of(member)] = value
        self._depth -= 1
        return masked

    def _would_show_credential(self, rule: TagRule, member: str) -> bool:
        """Only a rule that names a credential exactly can let it out."""
        is_loose = is_glob(rule.pattern.rpartition("#")[2])
        return is_loose and self._schema.outcome(rule.tag) is tags.RETAIN and is_credential(member)

    def _message_member(self, tag: Tag, member: str, kind: chat.MemberKind) -> tuple[Tag, str]:
        """The tag of a member of a chat message, and the name that it leaves under."""
        if kind == "word":
            return tags.RETAIN, member
        if kind == "call_name":
            return tags.NAME if "name" in member.lower() else tags.CHECKED, member
        known = member in chat.MEMBERS
        if tag is tags.MESSAGES:
            return tags.MESSAGES if member in chat.HOLDERS else tags.REDACT, member if known else REDACTED
        name = member if known else self.masked_key(member)
        return tags.REDACT if kind == "media" else tags.MASK, name  # no detector can read an image or a sound

    def _member(self, tag: Tag, owner: str, member: str, value: Any) -> tuple[Tag, str]:
        """The same for a member of any other object, which stands under the key `owner`."""
        schema = self._schema
        if tag is tags.RETAIN:
            return tag, member
        if tag in (tags.REDACT, tags.DROP):
            return tag, REDACTED
        if tag is tags.OUTLINE and (member in MESSAGES or member in CODES):
            return tag, member
        is_number = isinstance(value, (int, float))
        if tag is tags.NUMBER and (is_number or isinstance(value, dict)) and not is_about_a_person(member):
            return tag, self.key(member)
        if tag in tags.HAVE_KNOWN_MEMBERS and member in schema.bag_tags:
            return schema.bag_tags[member], member
        name = member if schema.unknown is tags.RETAIN else self.key(member)
        if tag in (tags.HASH, tags.ACCOUNT):
            return tag, name
        if is_credential(member):
            return tags.REDACT, name
        if tag is tags.NO_CREDENTIALS:
            return tag, member
        if is_number and is_about_a_person(owner):
            return schema.unknown, name
        # Elsewhere, this is an object where a name was expected: the schema never meant these members.
        return tags.BAG if tag in tags.HAVE_KNOWN_MEMBERS else tags.UNTAGGED, name

    def _text_or_untagged(self, tag: Tag, text: str, key: str) -> Any:
        shown = self.text(tag, text, key)
        return self._value(self._schema.unknown, text, key, (), whole=True) if shown is None else shown

    def _bytes(self, tag: Tag, data: bytes, key: str) -> Any:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = "\0"
        if "\0" not in text:
            redacted = self._value(tag, text, key, ())
            return redacted.encode() if isinstance(redacted, str) else redacted
        outcome = self._schema.outcome(tag) if tag in (tags.UNTAGGED, tags.BAG, tags.ACCOUNT) else tag
        if outcome in (tags.RETAIN, tags.NO_CREDENTIALS):
            return data
        if outcome is tags.DROP:
            return self.dropped()
        return (self.hash(data) if outcome is tags.HASH else self.hidden()).encode()


def _label_of_value(owner: str, members: dict[str, Any]) -> str | None:
    """Headers, environments and identifiers are often written as {"name": ..., "value": ...}."""
    labels = (*map(members.get, ("name", "key", "type", "system")), owner)
    return next((each for each in labels if isinstance(each, str) and is_a_naming_key(each)), None)


def _is_schema_type(kind: Any) -> bool:
    kinds = kind if isinstance(kind, list) else [kind]
    return all(isinstance(each, str) and each.lower() in _SCHEMA_TYPES for each in kinds)


def _is_json_schema(members: dict[str, Any]) -> bool:
    """In a JSON Schema, a property named `email` describes an address and holds none."""
    if isinstance(members.get("properties"), dict) and _is_schema_type(members.get("type")):
        return True
    if not members.keys() <= _SCHEMA_KEYWORDS:
        return False
    is_combined = any(isinstance(members.get(each), list) for each in _COMBINE)
    return is_combined or "$ref" in members or _is_schema_type(members.get("type"))
