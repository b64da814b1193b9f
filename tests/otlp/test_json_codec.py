import base64
import json

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import given, settings
from hypothesis import strategies as st

from collector_svc.otlp.envelope import Group, write_groups
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.json_reader import ID_BYTES, from_json, parse_json
from collector_svc.otlp.json_writer import request_to_json, to_json
from collector_svc.otlp.limits import BadRequest
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import decode_value, encode_value
from tests.support.spans import any_value, attributes, request, span, spans_in

SCALARS = {
    Field.TYPE_SFIXED64: st.integers(-(2**63), 2**63 - 1),
    Field.TYPE_UINT64: st.integers(0, 2**64 - 1),
    Field.TYPE_SINT32: st.integers(-(2**31), 2**31 - 1),
    Field.TYPE_STRING: st.text(max_size=8),
    Field.TYPE_BYTES: st.binary(max_size=8),
    Field.TYPE_BOOL: st.booleans(),
    Field.TYPE_DOUBLE: st.floats(allow_nan=False) | st.just(float("nan")),
    Field.TYPE_INT64: st.integers(-(2**63), 2**63 - 1),
    Field.TYPE_INT32: st.integers(-(2**31), 2**31 - 1),
    Field.TYPE_FIXED64: st.integers(0, 2**64 - 1),
    Field.TYPE_FIXED32: st.integers(0, 2**32 - 1),
    Field.TYPE_UINT32: st.integers(0, 2**32 - 1),
    Field.TYPE_ENUM: st.integers(0, 2),
}


def fields_of(descriptor, depth=0):
    """Every field of the installed protocol is drawn, so a new one is covered when it appears."""
    strategies = {}
    for field in descriptor.fields:
        if field.type != Field.TYPE_MESSAGE:
            size = ID_BYTES.get(field.name)
            one = st.binary(min_size=size, max_size=size) if size else SCALARS[field.type]
        elif depth < 9:
            one = fields_of(field.message_type, depth + 1)
        else:
            continue
        strategies[field.name] = st.lists(one, min_size=depth < 3, max_size=2) if field.is_repeated else one
    if any(len(oneof.fields) == len(descriptor.fields) for oneof in descriptor.oneofs):
        return st.one_of(st.just({}), *(st.fixed_dictionaries({k: v}) for k, v in strategies.items()))
    required = {
        name: strategies.pop(name)
        for name in list(strategies)
        if depth < 3 and name.endswith(("spans", "logs", "records", "metrics"))
    }
    return st.fixed_dictionaries(required, optional=strategies)


requests = st.one_of(
    *(fields_of(s.request.DESCRIPTOR).map(lambda f, s=s: (s, s.request(**f))) for s in Signal)
)


def read(signal, text):
    return signal.request.FromString(from_json(signal, parse_json(text)))


def with_hex_ids(node):
    if isinstance(node, list):
        return [with_hex_ids(item) for item in node]
    if not isinstance(node, dict):
        return node
    ids = ("traceId", "spanId", "parentSpanId")
    return {k: base64.b64decode(v).hex() if k in ids else with_hex_ids(v) for k, v in node.items()}


@given(requests)
@settings(max_examples=120)
def test_json_round_trips_and_agrees_with_protobuf(drawn):
    signal, message = drawn
    written = to_json(message)
    assert request_to_json(signal, message.SerializeToString()) == written
    assert read(signal, written).SerializeToString() == message.SerializeToString()
    assert json.loads(written) == with_hex_ids(
        json_format.MessageToDict(message, use_integers_for_enums=True)
    )
    for options in ({}, {"preserving_proto_field_name": True}):  # base64 ids, named enums, snake_case
        stock = json_format.MessageToJson(message, **options).encode()
        assert read(signal, stock).SerializeToString() == message.SerializeToString()


values = st.recursive(
    st.none()
    | st.booleans()
    | SCALARS[Field.TYPE_INT64]
    | st.floats(allow_nan=False)
    | st.text(max_size=200)
    | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(min_size=1), inner, max_size=3),
)


@given(values)
def test_values_encode_as_protobuf_does(value):
    stock = any_value(value).SerializeToString()
    assert encode_value(value) == stock
    assert repr(decode_value(stock)) == repr(value)


def document(**fields):
    one = {"traceId": "ab" * 16, "spanId": "cd" * 8, **fields}
    return json.dumps(
        {"resourceSpans": [{"scopeSpans": [{"spans": [one, {**one, "spanId": "ef" * 8}]}]}]}
    ).encode()


def test_lenient_spellings_of_the_spec_are_read():
    text = document(
        traceId="AB" * 16,
        startTimeUnixNano=1790000000123456789,
        endTimeUnixNano="1.79e18",
        future={"x": 1},
        status=None,
    )
    first = spans_in(read(Signal.TRACES, text))[0]
    assert (first.trace_id, first.start_time_unix_nano) == (b"\xab" * 16, 1790000000123456789)
    assert first.end_time_unix_nano == 179 * 10**16


def test_half_an_emoji_costs_one_character_and_not_the_request():
    text = document(attributes=[{"key": "a", "value": {"stringValue": "\\ud83d ok 😀 cut \ud83d"}}])
    assert attributes(spans_in(read(Signal.TRACES, text))[0]) == {"a": "\\ud83d ok 😀 cut \ufffd"}


@pytest.mark.parametrize(
    "fault",
    [
        {"name": 5},
        {"kind": "sideways"},
        {"attributes": {}},
        {"startTimeUnixNano": -1},
        {"endTimeUnixNano": "1e999999999"},
        {"traceId": "zz" * 16},
        {"traceId": base64.b64encode(bytes(range(1, 9))).decode()},
        {"traceId": "ab" * 15},
    ],
)
def test_a_span_with_a_bad_field_is_rejected_alone(fault):
    parsed = json.loads(document())
    parsed["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= fault
    received = split_request(Signal.TRACES, from_json(Signal.TRACES, parsed))
    assert (received.accepted, received.rejected.total()) == (1, 1)


@pytest.mark.parametrize(
    "text", [b"[]", b"{", b'{"resourceSpans": 3}', b'{"resourceMetrics": []}', b"[" * 100_000]
)
def test_what_is_no_request_is_refused(text):
    with pytest.raises(BadRequest):
        read(Signal.TRACES, text)


def test_invalid_utf8_and_deep_nesting_cost_only_their_own_span():
    deep = "x"
    for _ in range(32):
        deep = {"k": deep}
    nested = span()
    nested.attributes.add(key="deep").value.ParseFromString(encode_value(deep))
    body = request(span(name="BROKEN"), span()).SerializeToString().replace(b"BROKEN", b"\xff" * 6)
    received = split_request(
        Signal.TRACES, body + write_groups([Group(b"", b"", [nested.SerializeToString()])])
    )
    assert (received.accepted, dict(received.rejected)) == (1, {"malformed": 2})
