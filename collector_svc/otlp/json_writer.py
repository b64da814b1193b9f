"""Protobuf to OTLP/JSON, which differs from protobuf's own JSON: hex ids, and enums as numbers."""

import base64
import functools
import math
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from collector_svc.otlp.envelope import Signal
from collector_svc.otlp.messages import ID_BYTES, REQUEST
from collector_svc.otlp.views import with_encoded_attributes

_64_BIT = (Field.TYPE_INT64, Field.TYPE_UINT64, Field.TYPE_FIXED64)


MAX_CACHED_PAIRS = 8192
MAX_CACHED_PAIR_BYTES = 256


def to_json(message: Message) -> bytes:
    return msgspec.json.encode(_object(message))


def request_to_json(signal: Signal, request: bytes) -> bytes:
    """As `to_json`, and faster: most of a request is attributes, and most attributes repeat."""
    return msgspec.json.encode(_object(with_encoded_attributes(REQUEST[signal]).FromString(request)))


class _Pairs(dict[bytes, msgspec.Raw]):
    def __missing__(self, encoded: bytes) -> msgspec.Raw:
        written = msgspec.Raw(to_json(KeyValue.FromString(encoded)))
        if len(encoded) <= MAX_CACHED_PAIR_BYTES:
            if len(self) >= MAX_CACHED_PAIRS:
                self.clear()
            self[encoded] = written
        return written


_written_pair = _Pairs().__getitem__


def _object(message: Message) -> dict[str, Any]:
    written = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        written[name] = write(value)
    return written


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
    elif field.type == Field.TYPE_BYTES:
        write = bytes.hex if field.name in ID_BYTES else lambda data: base64.b64encode(data).decode()
    elif field.type == Field.TYPE_DOUBLE:
        write = _double
    else:
        write = str if field.type in _64_BIT else lambda value: value
    return field.json_name, (lambda values: list(map(write, values))) if field.is_repeated else write
