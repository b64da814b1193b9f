"""A large OTLP/JSON request to encoded protobuf, a piece at a time. Parsed whole, it would grow fifteenfold."""

import functools
from collections import Counter
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field

from collector_svc.otlp.errors import BadJson, BadRequest, TooLarge
from collector_svc.otlp.json_reader import (
    BAD_VALUE,
    ITEM_FIELDS,
    UNDECODABLE_ITEM,
    encode_message,
    encoders_of,
    from_json,
    mend_halves,
    names_of,
    parse_any_json,
    parse_json,
)
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.sizes import HIDDEN, Sizes
from collector_svc.otlp.wire import delimited, varint

PIECE_BYTES = 1024 * 1024
_LENGTH_BYTES = 5
_NULL = msgspec.Raw(b"null")

_read_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_read_raw = msgspec.json.Decoder(msgspec.Raw).decode


def json_to_protobuf(
    signal: Signal, text: bytes | bytearray, sizes: Sizes, trimmed: Counter[str]
) -> bytes | bytearray:
    """A text that is too long for any item is hidden, and counted in `trimmed`."""
    if len(text) <= PIECE_BYTES:
        return from_json(signal, parse_json(bytes(text)))
    # One list could hold all of them, and nothing tells its length without reading it.
    # A comma before an escaped quote is inside a text.
    if text.count(b",") - text.count(b',\\"') - text.count(b', \\"') > sizes.json_values:
        raise TooLarge(
            f"more than {sizes.json_values:,} JSON values in one request; send smaller batches, or protobuf"
        )
    try:
        try:
            document = _read_raw(text)
        except msgspec.DecodeError:
            document = _read_raw(mend_halves(text if isinstance(text, bytearray) else bytearray(text)))
    except (msgspec.DecodeError, RecursionError):
        raise BadJson(0) from None
    writer = _Writer(sizes.item, trimmed)
    try:
        writer.message(signal.request.DESCRIPTOR, document)
        others = (each for each in Signal if each is not signal and not writer.encoded)
        if any(_members(each.request.DESCRIPTOR, document) for each in others):
            raise BadRequest(f"not an OTLP {signal} request: it holds another signal")
    except BAD_VALUE:
        raise BadRequest("not an OTLP/JSON request: a resource or scope field has the wrong type") from None
    return writer.encoded


@functools.cache
def _members_type(descriptor: Any) -> Any:
    names = encoders_of(descriptor)
    return msgspec.defstruct("Members", [(name, msgspec.Raw, _NULL) for name in names])


def _members(descriptor: Any, text: msgspec.Raw) -> list[tuple[Any, msgspec.Raw]]:
    """The fields that are given, still as text. Unknown ones take no memory."""
    given = msgspec.structs.asdict(msgspec.json.decode(text, type=_members_type(descriptor)))
    return [
        (field, given[name])
        for field in descriptor.fields
        for name in names_of(field)
        if given[name] != _NULL
    ]


class _Writer:
    def __init__(self, longest_text: int, trimmed: Counter[str]) -> None:
        self.encoded = bytearray()
        self._longest_text = longest_text
        self._trimmed = trimmed

    def message(self, descriptor: Any, text: msgspec.Raw) -> None:
        if len(text) <= PIECE_BYTES:
            self.encoded += encode_message(descriptor, parse_any_json(bytes(text)))
            return
        for field, value in _members(descriptor, text):
            if field.message_type:
                for each in _read_list(value) if field.is_repeated else [value]:
                    self._inner(field, each)
            elif len(value) > self._longest_text and field.type in (Field.TYPE_STRING, Field.TYPE_BYTES):
                self.encoded += delimited(varint(field.number << 3 | 2), HIDDEN.encode())
                self._trimmed["value"] += 1
            elif len(value) > PIECE_BYTES and memoryview(value)[0] != ord('"'):
                raise TypeError
            else:
                encode = encoders_of(descriptor)[field.name]
                self.encoded += encode(parse_any_json(bytes(value)))

    def _inner(self, field: Any, text: msgspec.Raw) -> None:
        encoded = self.encoded
        encoded += varint(field.number << 3 | 2) + bytes(_LENGTH_BYTES)
        start = len(encoded)
        try:
            self.message(field.message_type, text)
        except BAD_VALUE:
            if field.name not in ITEM_FIELDS:
                raise
            encoded[start:] = UNDECODABLE_ITEM
        encoded[start - _LENGTH_BYTES : start] = varint(len(encoded) - start)
