"""Shallow readings of OTLP messages: the same wire format, with inner messages left as bytes.

A Python object for every attribute is the dearest part of protobuf. These views give a whole list
of keys, or of encoded pairs, in one native call.

A sender may give a single inner message twice, and the stock parser then merges the copies. A view keeps
every copy in a list, and joining them gives that merged message.
"""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_Field = descriptor_pb2.FieldDescriptorProto
_BYTES, _STRING = _Field.TYPE_BYTES, _Field.TYPE_STRING
_pool = descriptor_pool.DescriptorPool()


def _view(name: str, fields: list[tuple[str, int, Any, bool]]) -> Any:
    """A field's type is one of protobuf's own, or the name of an earlier view."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto", syntax="proto3")
    message = file.message_type.add(name=name)
    for field_name, number, field_type, repeated in fields:
        label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
        field = message.field.add(name=field_name, number=number, label=label)
        if isinstance(field_type, str):
            file.dependency.append(f"{field_type}.proto")
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{field_type}"
        else:
            field.type = field_type
    _pool.Add(file)
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(name))


def _shallow(original: Descriptor | Any) -> Any:
    flat: dict[int, int] = {_Field.TYPE_MESSAGE: _Field.TYPE_BYTES, _Field.TYPE_ENUM: _Field.TYPE_INT32}
    fields = []
    for field in original.fields:
        is_list = field.is_repeated or bool(field.message_type)
        fields.append((field.name, field.number, flat.get(field.type, field.type), is_list))
    return _view(original.name, fields)


SpanView = _shallow(trace_pb2.Span.DESCRIPTOR)
EventView = _shallow(trace_pb2.Span.Event.DESCRIPTOR)
LinkView = _shallow(trace_pb2.Span.Link.DESCRIPTOR)
LogView = _shallow(logs_pb2.LogRecord.DESCRIPTOR)
ResourceView = _shallow(resource_pb2.Resource.DESCRIPTOR)
ScopeView = _shallow(common_pb2.InstrumentationScope.DESCRIPTOR)
PairView = _shallow(common_pb2.KeyValue.DESCRIPTOR)

# Every signal has this envelope.
ScopeGroupView = _view(
    "ScopeGroup", [("scope", 1, _BYTES, True), ("items", 2, _BYTES, True), ("schema_url", 3, _STRING, False)]
)
ResourceGroupView = _view(
    "ResourceGroup",
    [("resource", 1, _BYTES, True), ("scopes", 2, "ScopeGroup", True), ("schema_url", 3, _STRING, False)],
)
EnvelopeView = _view("Envelope", [("resources", 1, "ResourceGroup", True)])

# Encoded KeyValues, joined end to end, read as one message with a list of keys.
KeysView = _view("Keys", [("keys", 1, _STRING, True)])


@functools.cache
def with_encoded_attributes(message_class: Any) -> Any:
    """The same message at every depth, but for its attributes and the texts of its values, which stay encoded."""
    pool = descriptor_pool.DescriptorPool()

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        messages = (each for outer in copy.message_type for each in (outer, *outer.nested_type))
        for field in (field for message in messages for field in message.field):
            if field.name in ("attributes", "string_value"):
                field.type = _BYTES
                field.ClearField("type_name")
        pool.Add(copy)

    add(message_class.DESCRIPTOR.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(message_class.DESCRIPTOR.full_name))


# A field that no OTLP message has, for what this service adds on the way to its own archive.
ExtraView = _view("Extra", [("extra", 2047, _BYTES, False)])
EXTRA_TAG = b"\xfa\x7f"
