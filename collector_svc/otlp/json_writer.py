"""Protobuf to OTLP/JSON, which differs from protobuf's own JSON: hex ids, and enums as numbers."""

import base64
import codecs
import functools
import math
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from collector_svc.cache import Cache
from collector_svc.otlp.json_reader import ID_BYTES
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.views import with_encoded_attributes

_64_BIT = (Field.TYPE_INT64, Field.TYPE_UINT64, Field.TYPE_FIXED64, Field.TYPE_SFIXED64)

MAX_CACHED_PAIR_BYTES = 8 * 1024 * 1024
_ENTRY_BYTES = 200
_SLICE_BYTES = 256 * 1024


def to_json(message: Message) -> bytes:
    return msgspec.json.encode(_object(message))


def request_to_json(signal: Signal, request: bytes) -> bytes:
    """As `to_json`, and faster: most of a request is attributes, and most attributes repeat."""
    return msgspec.json.encode(_object(with_encoded_attributes(signal.request).FromString(request)))


_written_pair = Cache[bytes, msgspec.Raw](
    lambda encoded: msgspec.Raw(to_json(with_encoded_attributes(KeyValue).FromString(encoded))),
    MAX_CACHED_PAIR_BYTES,
    lambda encoded, written: len(encoded) + len(written) + _ENTRY_BYTES,
    largest=1024,
).__getitem__


def _object(message: Message) -> dict[str, Any]:
    written = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        written[name] = write(value)
    return written


def _text(encoded: bytes) -> str | msgspec.Raw:
    """A long one goes in slices, since one emoji makes a Python string four times the size."""
    if len(encoded) <= _SLICE_BYTES:
        return encoded.decode()
    written = bytearray(b'"')
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, len(encoded), _SLICE_BYTES):
        end = start + _SLICE_BYTES
        text = decoder.decode(encoded[start:end], final=end >= len(encoded))
        written += msgspec.json.encode(text)[1:-1]
    written += b'"'
    return msgspec.Raw(written)


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


@functools.cache
def _writer(field: Any) -> tuple[str, Callable[[Any], Any]]:
    write: Callable[[Any], Any]
    if field.type == Field.TYPE_MESSAGE:
        write = _object
    elif field.type == Field.TYPE_BYTES and field.name == "attributes":
        return field.json_name, lambda pairs: list(map(_written_pair, pairs[:]))
    elif field.type == Field.TYPE_BYTES and field.name == "string_value":
        write = _text
    elif field.type == Field.TYPE_BYTES:
        write = bytes.hex if field.name in ID_BYTES else lambda data: base64.b64encode(data).decode()
    elif field.type == Field.TYPE_DOUBLE:
        write = _double
    else:
        write = str if field.type in _64_BIT else lambda value: value
    return field.json_name, (lambda values: list(map(write, values))) if field.is_repeated else write
