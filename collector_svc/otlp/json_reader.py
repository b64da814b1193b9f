"""OTLP/JSON to encoded protobuf. A large request goes a piece at a time: parsed whole, it would grow fifteenfold."""

import base64
import functools
import json
import re
import struct
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from sys import getsizeof
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from collector_svc.cache import Cache
from collector_svc.otlp.limits import HIDDEN, BadJson, BadRequest, Sizes, TooLarge
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.wire import delimited, varint

Encode = Callable[[Any], bytes]

ID_BYTES = {"trace_id": 16, "span_id": 8, "parent_span_id": 8}

BAD_VALUE = (TypeError, ValueError, ArithmeticError, AttributeError, KeyError, struct.error, RecursionError)
ITEM_FIELDS = {signal.nesting[-1] for signal in Signal}
UNDECODABLE_ITEM = b"\xff"  # not protobuf either, so the item is rejected alone further on
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|\\)", re.IGNORECASE)
# Tempo's exports, and senders from before OTLP 0.15, use these names for the same fields.
_OTHER_NAMES = {
    "resource_spans": ("batches",),
    "scope": ("instrumentationLibrary", "instrumentation_library"),
    **{
        f"scope_{each}": (f"instrumentationLibrary{each.title()}", f"instrumentation_library_{each}")
        for each in ("spans", "logs", "metrics")
    },
}
_RANGES = {
    **dict.fromkeys((Field.TYPE_INT64, Field.TYPE_SFIXED64), range(-(2**63), 2**63)),
    **dict.fromkeys((Field.TYPE_UINT64, Field.TYPE_FIXED64), range(2**64)),
    **dict.fromkeys((Field.TYPE_INT32, Field.TYPE_SINT32, Field.TYPE_ENUM), range(-(2**31), 2**31)),
    **dict.fromkeys((Field.TYPE_UINT32, Field.TYPE_FIXED32), range(2**32)),
}
MAX_CACHED_PAIR_BYTES = 4 * 1024 * 1024
_LONGEST_CACHED = 256
PIECE_BYTES = 1024 * 1024
_LENGTH_BYTES = 5
_NULL = msgspec.Raw(b"null")
_read_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_read_raw = msgspec.json.Decoder(msgspec.Raw).decode


def parse_json(text: bytes) -> dict[str, Any]:
    return as_request(parse_any_json(text))


def parse_any_json(text: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeDecodeError):
            mended = mend_halves(bytearray(text))
            msgspec.json.decode(mended, type=msgspec.Raw)  # checks the syntax, and not the characters
            # Bytes that are not UTF-8 cannot be encoded again, so only the item that holds them is rejected.
            return json.loads(mended.decode(errors="surrogateescape"))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        raise BadJson(text.count(b"\n", 0, int(offset[1])) if offset else 0) from None


def is_json(text: bytes) -> bool:
    try:
        _read_raw(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def mend_halves(text: bytearray) -> bytearray:
    """JavaScript cuts long attributes in the middle of an emoji, which leaves half a pair. Works in place."""
    for escape in _ESCAPE.finditer(text):
        if escape[1]:
            text[escape.start() : escape.end()] = rb"\ufffd"
    return text


def as_request(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise BadRequest("not an OTLP/JSON request: expected an object")
    return document


def signal_of(document: dict[str, Any]) -> Signal | None:
    return next((s for s in Signal if document.keys() & encoders_of(s.request.DESCRIPTOR).keys()), None)


def from_json(signal: Signal, document: dict[str, Any]) -> bytes:
    # Unknown fields are ignored, but a request made only of them would be lost without a word.
    if document and signal_of(document) != signal and any(key.startswith("resource") for key in document):
        raise BadRequest(f"not an OTLP {signal} request: it holds another signal")
    try:
        return encode_message(signal.request.DESCRIPTOR, document)
    except BAD_VALUE:
        raise BadRequest("not an OTLP/JSON request: a resource or scope field has the wrong type") from None


def encode_message(descriptor: Any, document: dict[str, Any]) -> bytes:
    encoders = encoders_of(descriptor)
    return b"".join(
        [encoders[k](value) for k, value in document.items() if value is not None and k in encoders]
    )


@functools.cache
def encoders_of(descriptor: Any) -> dict[str, Encode]:
    return {name: _field(field) for field in descriptor.fields for name in names_of(field)}


def names_of(field: Any) -> list[str]:
    """Protobuf's own JSON printer can write snake_case; ignoring it would drop whole requests."""
    return list(dict.fromkeys([field.json_name, field.name, *_OTHER_NAMES.get(field.name, ())]))


def _field(field: Any) -> Encode:
    encode = _one_value(field)
    if not field.is_repeated:
        return encode

    def encode_each(values: Any) -> bytes:
        if not isinstance(values, list):
            raise TypeError
        return b"".join(map(encode, values))

    return encode_each


def _one_value(field: Any) -> Encode:
    def tag(wire_type: int) -> bytes:
        return varint(field.number << 3 | wire_type)

    number, long, sized, short = tag(0), tag(1), tag(2), tag(5)
    match field.type:
        case Field.TYPE_MESSAGE if field.name in ITEM_FIELDS:
            return lambda value: delimited(sized, _item(field.message_type, value))
        case Field.TYPE_MESSAGE if field.message_type is KeyValue.DESCRIPTOR:
            return lambda value: sized + _pair(value)
        case Field.TYPE_MESSAGE:
            inner = field.message_type
            return lambda value: delimited(sized, encode_message(inner, value))
        case Field.TYPE_STRING:
            return lambda value: delimited(sized, str.encode(value))
        case Field.TYPE_BYTES if field.name in ID_BYTES:
            return lambda value: delimited(sized, _id(value, ID_BYTES[field.name]))
        case Field.TYPE_BYTES:
            return lambda value: delimited(sized, _base64(value))
        case Field.TYPE_BOOL:
            return lambda value: number + {True: b"\x01", False: b"\x00"}[value]
        case Field.TYPE_DOUBLE:
            return lambda value: long + struct.pack("<d", float(value))
        case Field.TYPE_FIXED64:
            return lambda value: long + struct.pack("<Q", _integer(field, value))
        case Field.TYPE_SFIXED64:
            return lambda value: long + struct.pack("<q", _integer(field, value))
        case Field.TYPE_SINT32:
            return lambda value: number + varint(_zigzag(_integer(field, value)))
        case Field.TYPE_FIXED32:
            return lambda value: short + struct.pack("<I", _integer(field, value))
        case _:
            return lambda value: number + varint(_integer(field, value) % 2**64)


def _pair(document: Any) -> bytes:
    """After its length. Most of a request is attributes, and most attributes repeat."""
    if len(document) == 2 and type(value := document.get("value")) is dict and len(value) == 1:
        kind, given = next(iter(value.items()))
        key = document.get("key")
        if type(given) is str and len(given) <= _LONGEST_CACHED and type(key) is str:
            return _pairs[key, kind, given]
    return delimited(b"", encode_message(KeyValue.DESCRIPTOR, document))


_pairs = Cache[tuple[str, str, str], bytes](
    lambda given: delimited(
        b"", encode_message(KeyValue.DESCRIPTOR, {"key": given[0], "value": {given[1]: given[2]}})
    ),
    MAX_CACHED_PAIR_BYTES,
    lambda given, encoded: len(encoded) + sum(map(getsizeof, given)) + 250,
)


def _zigzag(number: int) -> int:
    return number << 1 ^ number >> 31


def _item(descriptor: Any, document: Any) -> bytes:
    try:
        return encode_message(descriptor, document)
    except BAD_VALUE:
        return UNDECODABLE_ITEM


def _integer(field: Any, value: Any) -> int:
    if type(value) is str and len(value) <= 20 and value.isdecimal():
        value = int(value)
    elif type(value) is not int:
        if field.enum_type and value in field.enum_type.values_by_name:
            return int(field.enum_type.values_by_name[value].number)
        exact = Decimal(str(value))
        if exact.adjusted() > 20 or exact != int(exact):
            raise ValueError
        value = int(exact)
    if value not in _RANGES[field.type]:
        raise ValueError
    return int(value)


def _id(text: str, size: int) -> bytes:
    """Hex, as the spec says, or the base64 of protobuf's own printer: the padding tells them apart."""
    if not text.endswith("="):
        return bytes.fromhex(text)
    decoded = _base64(text)
    if len(decoded) != size:
        raise ValueError
    return decoded


def _base64(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)


def decode_json_message(message_class: Any, text: bytes) -> Any:
    try:
        return message_class.FromString(encode_message(message_class.DESCRIPTOR, parse_json(text)))
    except BAD_VALUE:
        raise BadRequest("a field has the wrong type") from None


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
