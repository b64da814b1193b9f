"""Shallow readings of OTLP messages: the same wire format, with inner messages left as bytes.

A Python object for every attribute is the dearest part of protobuf. These views give whole columns
of keys and encoded values in one native call, and let an unchanged part be copied as it came.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

_Field = descriptor_pb2.FieldDescriptorProto
_pool = descriptor_pool.DescriptorPool()


def _view(name: str, fields: list[tuple[str, int, Any, bool]]) -> Any:
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto", syntax="proto3")
    message = file.message_type.add(name=name)
    for field_name, number, field_type, repeated in fields:
        label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
        message.field.add(name=field_name, number=number, type=field_type, label=label)
    _pool.Add(file)
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(name))


def _shallow(original: Descriptor | Any, **renamed: str) -> Any:
    flat: dict[int, int] = {_Field.TYPE_MESSAGE: _Field.TYPE_BYTES, _Field.TYPE_ENUM: _Field.TYPE_INT32}
    return _view(
        original.name,
        [
            (
                renamed.get(field.name, field.name),
                field.number,
                flat.get(field.type, field.type),
                field.is_repeated,
            )
            for field in original.fields
        ],
    )


SpanView = _shallow(trace_pb2.Span.DESCRIPTOR)
EventView = _shallow(trace_pb2.Span.Event.DESCRIPTOR)
LinkView = _shallow(trace_pb2.Span.Link.DESCRIPTOR)
LogView = _shallow(logs_pb2.LogRecord.DESCRIPTOR)
ResourceView = _shallow(resource_pb2.Resource.DESCRIPTOR)
ScopeView = _shallow(common_pb2.InstrumentationScope.DESCRIPTOR)
PairView = _shallow(common_pb2.KeyValue.DESCRIPTOR)

# Traces and logs share one envelope layout.
RequestView = _shallow(trace_pb2.TracesData.DESCRIPTOR, resource_spans="resources")
ResourceGroupView = _shallow(trace_pb2.ResourceSpans.DESCRIPTOR, scope_spans="scopes")
ScopeGroupView = _shallow(trace_pb2.ScopeSpans.DESCRIPTOR, spans="items")

# Encoded KeyValues, joined end to end, read as one message with two columns.
ColumnsView = _view(
    "Columns", [("keys", 1, _Field.TYPE_STRING, True), ("values", 2, _Field.TYPE_BYTES, True)]
)
