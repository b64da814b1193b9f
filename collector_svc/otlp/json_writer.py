"""Protobuf to OTLP/JSON, which differs from protobuf's own JSON: hex ids, and enums as numbers."""

import base64
import functools
import math
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

from collector_svc.otlp.messages import ID_BYTES

_64_BIT = (Field.TYPE_INT64, Field.TYPE_UINT64, Field.TYPE_FIXED64)


def to_json(message: Message) -> bytes:
    return msgspec.json.encode(_object(message))


def _object(message: Message) -> dict[str, Any]:
    written = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        written[name] = write(value)
    return written


def _pairs(pairs: Any) -> list[dict[str, Any]]:
    # Most of a span is attributes with text values, so those skip the general walk.
    return [
        {"key": key, "value": {"stringValue": text}}
        if (text := pair.value.string_value) and (key := pair.key)
        else _object(pair)
        for pair in pairs
    ]


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


@functools.cache
def _writer(field: Any) -> tuple[str, Callable[[Any], Any]]:
    write: Callable[[Any], Any]
    if field.type == Field.TYPE_MESSAGE:
        if field.message_type.name == "KeyValue":
            return field.json_name, _pairs
        write = _object
    elif field.type == Field.TYPE_BYTES:
        write = bytes.hex if field.name in ID_BYTES else lambda data: base64.b64encode(data).decode()
    elif field.type == Field.TYPE_DOUBLE:
        write = _double
    else:
        write = str if field.type in _64_BIT else lambda value: value
    return field.json_name, (lambda values: list(map(write, values))) if field.is_repeated else write
