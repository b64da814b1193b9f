"""Builds spans, log records and requests for tests, with stock protobuf only."""

import itertools
import random

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

START = 1_790_000_000 * 10**9
SECOND = 10**9

_span_ids = itertools.count(1)
_random = random.Random(0)


def any_value(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    if isinstance(value, list):
        return AnyValue(array_value={"values": [any_value(item) for item in value]})
    field = {
        str: "string_value",
        bool: "bool_value",
        int: "int_value",
        float: "double_value",
        bytes: "bytes_value",
    }
    return AnyValue() if value is None else AnyValue(**{field[type(value)]: value})


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return {pair.key: plain(pair.value) for pair in value.kvlist_value.values}
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return kind and getattr(value, kind)


def pairs(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in (attributes or {}).items()]


def attributes(message):
    return {pair.key: plain(pair.value) for pair in message.attributes}


def trace_id(randomness=None):
    """`randomness` runs from 0, which only 100% sampling keeps, to 1, which any rate keeps."""
    last = _random.getrandbits(56) if randomness is None else min(int(randomness * 2**56), 2**56 - 1)
    return b"\x01" + _random.randbytes(8) + last.to_bytes(7)


def span(
    attributes=None,
    *,
    name="step",
    trace=None,
    parent=None,
    error=None,
    events=None,
    start=0,
    end=1,
    **fields,
):
    built = Span(
        trace_id=trace or (parent.trace_id if parent else trace_id()),
        span_id=next(_span_ids).to_bytes(8),
        parent_span_id=parent.span_id if parent else b"",
        name=name,
        start_time_unix_nano=START + int(start * SECOND),
        end_time_unix_nano=START + int(end * SECOND),
        attributes=pairs(attributes),
        events=[Span.Event(name=name, attributes=pairs(inner)) for name, inner in (events or {}).items()],
    )
    built.MergeFrom(Span(**fields))
    if error is not None:
        built.status.code, built.status.message = 2, error
    return built


def chat(attributes=None, *, model="gpt-4o-mini", tokens=(1000, 100), **fields):
    standard = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": tokens[0],
        "gen_ai.usage.output_tokens": tokens[1],
    }
    return span(standard | (attributes or {}), **({"name": f"chat {model}"} | fields))


def chat_without_usage(**fields):
    return span({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}, **fields)


def log(body=None, attributes=None, *, of=None, **fields):
    ids = {"trace_id": of.trace_id, "span_id": of.span_id} if of else {}
    time = START + next(_span_ids)
    return LogRecord(body=any_value(body), attributes=pairs(attributes), time_unix_nano=time, **ids, **fields)


def request(*items, resource=None, scope="tests"):
    """A request of spans, or of log records."""
    origin = {"attributes": pairs({"service.name": "shop"} | (resource or {}))}
    if items and isinstance(items[0], LogRecord):
        scopes = [{"scope": {"name": scope}, "log_records": items}]
        return ExportLogsServiceRequest(resource_logs=[{"resource": origin, "scope_logs": scopes}])
    scopes = [{"scope": {"name": scope}, "spans": items}]
    return ExportTraceServiceRequest(resource_spans=[{"resource": origin, "scope_spans": scopes}])


def spans_in(*requests):
    return [span for each in requests for r in each.resource_spans for s in r.scope_spans for span in s.spans]


def logs_in(*requests):
    return [
        log for each in requests for r in each.resource_logs for s in r.scope_logs for log in s.log_records
    ]
