"""What each value becomes under one policy. The same values come again and again, so the results are cached."""

import math
import re
import string
from collections.abc import Iterable
from typing import Any

import msgspec

from collector_svc.cache import Cache
from collector_svc.dialects.chat.plain import with_texts_changed
from collector_svc.effort import EFFORT, TooMuchEffort
from collector_svc.genai import tags
from collector_svc.genai.coerce import TOO_LARGE, is_too_large_to_parse
from collector_svc.otlp.values import (
    MAX_CACHED_KEY_BYTES,
    Attributes,
    EncodedValue,
    Pair,
    Value,
    decode_value,
    encode_text,
    encode_value,
    is_small_number,
    listed_pair,
    pair_start,
    split_pair,
    text_bytes,
)
from collector_svc.pii.keys import entity_of
from collector_svc.redaction.policy import Context, Notes, Policy
from collector_svc.redaction.rules import is_glob
from collector_svc.redaction.scalars import DROPPED, ScalarRedactor
from collector_svc.redaction.schema import KeyTag, built_in, key_size
from collector_svc.redaction.values import ValueRedactor

MAX_CACHED_BYTES = 16 * 1024 * 1024  # for attributes, and again for chat messages
MAX_CACHED_VALUE = 64 * 1024
_ENTRY_BYTES = 700
_REPEATING_NUMBER_BYTES = 4  # integers under 16,384
_KEY_EFFORT, _NEW_SEGMENT_EFFORT = 60, 100

_KEEPS_NUMBERS = tags.KEEP_NUMBERS | {tags.RETAIN}
_AN_ID = re.compile(
    rb"(?:chatcmpl|cmpl|msg|resp|gen|req|call|fc|toolu|tooluse)[_-]([A-Za-z0-9]{16,100})"
    rb"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_KINDS = bytes.maketrans(f"{string.digits}{string.ascii_letters}".encode(), b"0" * 10 + b"a" * 26 + b"A" * 26)
_is_list_of_objects = re.compile(rb"\s*\[\s*\{").match
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode

_DEVELOPERS_SEGMENTS = 2  # `app.scores` of `app.scores.jane`

Routes = tuple[str, ...]  # URL templates
Given = tuple[str, EncodedValue | str, Routes]  # a key, and its value, encoded or as text


class Edit:
    __slots__ = ("effort", "is_url", "notes", "repeats", "result")

    def __init__(self, result: Any, notes: Notes, repeats: bool = True, effort: int = 0) -> None:
        self.result, self.notes, self.effort = result, notes, effort
        self.repeats = repeats  # whether the same value is likely to come again
        self.is_url = False


Edits = dict[Any, Edit]  # by pair or by place


class Editor:
    """Has four caches: `attributes` by pair or by key and value, `routed` by pair and routes, `places` and `keys`.

    The first two give an encoded pair (empty if it is dropped), and the others a value and a key.
    """

    def __init__(self, policy: Policy, context: Context, usual: "Editor | None" = None) -> None:
        """An editor with one run's context is used for that run alone.

        It reuses each cached result of `usual`, which has no context, that the run's context cannot change.
        """
        self._usual = usual
        self.policy = policy
        self._schema = policy.schema
        self._context = context
        self._never_personal = built_in().never_personal
        largest = 4 * MAX_CACHED_VALUE
        self.attributes = Cache(self._attribute, MAX_CACHED_BYTES, _size, largest)
        self.routed = Cache[tuple[Pair, Routes], Edit](
            lambda given: self._attribute(*given), MAX_CACHED_BYTES // 8, _size, largest
        )
        self.places = Cache(self._place, MAX_CACHED_BYTES // 4, _size, largest)
        self.keys = Cache(EFFORT.uncounted(self._key), MAX_CACHED_KEY_BYTES, key_size)
        self._attribute_keys = Cache(self._attribute_key, MAX_CACHED_KEY_BYTES, key_size)
        self._messages = Cache(self._message, MAX_CACHED_BYTES, _size, largest)
        self._messages_given = 0

    @property
    def cached_messages(self) -> int:
        """How many chat messages have been found in the cache."""
        return max(self._messages_given - self._messages.misses, 0)

    def edit_within_limit(self, attributes: list[Attributes], places: Iterable[Given]) -> Edits:
        """Edits the values of a large record, the smallest first, and hides whole those past its limit on work.

        Keys may take half of the limit, past which attributes are dropped.
        """
        limit = self.policy.work_limit
        pairs = {
            pair: key for each in attributes for key, pair in zip(each.shape.keys, each.pairs, strict=True)
        }
        costs = _keys_within(limit // 2, dict.fromkeys(pairs.values()))
        edits: Edits = {
            pair: Edit(b"", Notes(("drop", TOO_LARGE))) for pair, key in pairs.items() if key not in costs
        }
        values: list[Any] = [*(pair for pair in pairs if pair not in edits), *dict.fromkeys(places)]
        EFFORT.used, EFFORT.limit = sum(costs.values()), limit
        try:
            for given in sorted(values, key=lambda each: len(each[1] if isinstance(each, tuple) else each)):
                cache: Any = self.places if isinstance(given, tuple) else self.attributes
                try:
                    edits[given] = EFFORT.look_up(cache, given)
                except TooMuchEffort:
                    EFFORT.used, EFFORT.limit = 0, 0
                    edits[given] = self._hidden_whole(given)
        finally:
            EFFORT.limit = math.inf
        return edits

    def _hidden_whole(self, given: Pair | Given) -> Edit:
        notes = Notes(("redact", TOO_LARGE))
        if isinstance(given, tuple):
            return Edit(tags.REDACTED, notes)
        key = self.keys[split_pair(given)[0]]
        return Edit(encoded_attribute(key.result, tags.REDACTED), Notes.joined([notes, key.notes]))

    def _key(self, key: str) -> Edit:
        notes, tagged = Notes(), self._schema.tag_of(key)
        # A key that a rule names exactly is the schema's own word. Any other may have been built from data.
        if tagged.rule and tagged.rule.pattern == key and not is_glob(key):
            return Edit(key, notes)
        is_wanted = tagged.rule and tagged.tag in (tags.RETAIN, tags.NUMBER)
        own_segments = len(key) if is_wanted else _DEVELOPERS_SEGMENTS
        shown = ScalarRedactor(self.policy, self._context, notes).key(key, own_segments)
        if tagged.tag is tags.UNTAGGED:
            in_the_log = ScalarRedactor(self.policy, self._context._replace(is_label=True), Notes())
            is_lax = self._schema.unknown in (tags.RETAIN, tags.MASK)
            notes.untagged.append(in_the_log.key(key, own_segments) if is_lax else shown)
        return Edit(shown, notes)

    def _attribute_key(self, key: str) -> tuple[bytes, Notes, KeyTag, bool, bool]:
        """All that an attribute needs of its key, in one lookup."""
        edit, tagged = self.keys[key], self._schema.tag_of(key)
        edits_content = self._schema.content in (tags.MASK, tags.REDACT)
        is_a_chat = tagged.tag in (tags.MESSAGES, tags.TOOLS) and not tagged.paths and edits_content
        return pair_start(edit.result), edit.notes, tagged, tagged.tag in _KEEPS_NUMBERS, is_a_chat

    def _attribute(self, pair: Pair | tuple[str, EncodedValue | str], routes: Routes = ()) -> Edit:
        if self._usual and not routes and self._is_unaffected(usual := self._usual.attributes[pair]):
            return usual
        name, raw = pair if isinstance(pair, tuple) else split_pair(pair)
        raw = encode_value(raw) if isinstance(raw, str) else raw
        start, of_key, tagged, keeps_numbers, is_a_chat = self._attribute_keys[name]
        # Counts and ids are new in every span, so no cache helps them, and their form shows that they stay.
        if keeps_numbers and is_small_number(raw):
            return Edit(listed_pair(start, raw), of_key, len(raw) < _REPEATING_NUMBER_BYTES)
        tag, edit = tagged.tag, None
        if tag is tags.ID and self._is_a_plain_id(text := text_bytes(raw) or b""):
            edit = _shown_once(raw, text.decode())
        elif is_a_chat:
            edit = self._message_list(name, text_bytes(raw) or b"")
        if edit is None:
            edit = self._edited((name, raw, routes))
            edit.result = None if edit.result is DROPPED else encode_value(edit.result)
            edit.is_url = tag is tags.URL
        if of_key.visible or of_key.untagged:
            edit.notes = Notes.joined([edit.notes, of_key])
        edit.result = b"" if edit.result is None else listed_pair(start, edit.result)
        return edit

    def _place(self, given: Given) -> Edit:
        if self._usual and self._is_unaffected(usual := self._usual.places[given]):
            return usual
        key, raw, _ = given
        is_an_id = self._schema.tag_of(key).tag is tags.ID
        if is_an_id and isinstance(raw, str) and self._is_a_plain_id(raw.encode(errors="replace")):
            return _shown_once(raw, raw)
        return self._edited(given)

    def _is_a_plain_id(self, text: bytes) -> bool:
        return _is_providers_id(text) and not self._context.known

    def _is_unaffected(self, usual: Edit) -> bool:
        """Whether nothing that is known of this run could change it."""
        notes, (known, echoes, _) = usual.notes, self._context
        return not (echoes and notes.phrases) and not (known and notes.shows_any_of(known))

    def _edited(self, given: Given) -> Edit:
        key, raw, routes = given
        notes, may_be_personal, before = Notes(), key not in self._never_personal, EFFORT.used
        context = self._context if may_be_personal else Context(is_label=self._context.is_label)
        value = raw if isinstance(raw, str) else decode_value(raw)
        result = ValueRedactor(self.policy, context, notes, routes).redact(key, value)
        if not may_be_personal:
            notes.visible.clear()
        return Edit(result, notes, effort=EFFORT.used - before)

    def _message_list(self, key: str, text: bytes) -> Edit | None:
        """A JSON list of messages is taken one by one, since each turn of a chat repeats those before it."""
        if not _is_list_of_objects(text) or is_too_large_to_parse(text):
            return None
        # Hiding plain messages is quicker than looking them up.
        if self._schema.content is tags.REDACT and (plain := self._plain_messages(key, text)):
            return Edit(encode_text(plain.result), plain.notes, False)
        before = EFFORT.used
        try:
            edits = [EFFORT.look_up(self._messages, (key, bytes(message))) for message in _split_list(text)]
        except (msgspec.DecodeError, RecursionError):
            return None
        self._messages_given += len(edits)
        notes = Notes.joined([edit.notes for edit in edits])
        joined = encode_text(b"[%b]" % b",".join([edit.result for edit in edits]))
        return Edit(joined, notes, False, effort=EFFORT.used - before)

    def _message(self, given: tuple[str, bytes]) -> Edit:
        (key, message), before = given, EFFORT.used
        EFFORT.spend(10)
        if plain := self._plain_messages(key, b"[%b]" % message):
            return Edit(plain.result[1:-1], plain.notes, effort=EFFORT.used - before)
        notes = Notes()
        result = ValueRedactor(self.policy, self._context, notes).message(key, msgspec.json.decode(message))
        return Edit(msgspec.json.encode(result), notes, effort=EFFORT.used - before)

    def _plain_messages(self, key: str, messages: bytes) -> Edit | None:
        """What the walk over a value would give, for a fraction of its cost."""
        if entity_of(key):  # the key then says what each text is
            return None
        notes = Notes()
        scalars = ScalarRedactor(self.policy, self._context, notes)
        change = scalars.mask if self._schema.content is tags.MASK else lambda text, name: scalars.hidden()
        result = with_texts_changed(messages, change)
        return None if result is None else Edit(result, notes)


def _is_providers_id(text: bytes) -> bool:
    """A random id spells no name, and is too mixed to be a card's number, an IBAN or a key in capitals."""
    if not (found := _AN_ID.fullmatch(text)) or not found[1]:
        return bool(found)
    kinds = found[1].translate(_KINDS)
    is_mixed = kinds.find(b"0a") >= 0 or (kinds.find(b"0A") >= 0 and kinds.find(b"a") >= 0)
    return is_mixed and kinds.find(b"0000000000000") < 0 and not kinds.startswith(b"AA00")


def _shown_once(result: EncodedValue | str, text: str) -> Edit:
    notes = Notes()
    notes.visible.append(text)
    return Edit(result, notes, False)


def encoded_attribute(key: str, value: Value) -> bytes:
    return listed_pair(pair_start(key), encode_value(value))


def _keys_within(limit: int, keys: Iterable[str]) -> dict[str, int]:
    """Each with its cost. Keys that differ only in an index, as those of flattened messages do, cost little."""
    costs, seen = dict[str, int](), set[str]()
    for key in keys:
        new = {each for each in key.split(".") if each not in seen and not (each.isdigit() and len(each) < 6)}
        if (cost := _KEY_EFFORT + _NEW_SEGMENT_EFFORT * len(new)) <= limit:
            costs[key] = cost
            limit -= cost
            seen |= new
    return costs


def _size(given: Any, edit: Edit) -> float:
    if not edit.repeats:
        return math.inf
    return 4 * (len(given) if isinstance(given, bytes) else len(given[0]) + len(given[1])) + _ENTRY_BYTES
