"""Protobuf allows many encodings of one message. Each must be read as the stock parser reads it."""

import random

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from collector_svc.inspect.offline import Offline
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.records import read_log, read_origin, read_span
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import decode_value, from_message, value_of
from tests.support.offline import config_from
from tests.support.spans import attributes, span, spans_in

TEXTS = ["", "a", "model", "é" * 70, "x" * 20_000]
NUMBERS = [0, 1, 2, 127, 128, 300, 16_384, 2**31 - 1]


def varint(number, padding=0):
    """Padding makes it longer than it need be, which is valid."""
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)] + [0] * padding
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def field(number, payload, padding=0):
    return varint(number << 3 | 2) + varint(len(payload), padding) + payload


def any_encoding(descriptor, rng, depth=0):
    """Fields in any order, left out or given twice, among unknown ones and ones of the wrong wire type."""
    parts = []
    for each in descriptor.fields:
        is_needed = each.name in ("trace_id", "span_id") or (each.is_repeated and depth < 3)
        times = [1, 1, 2] if is_needed else [0, 0, 0, 1] if descriptor.name == "AnyValue" else [0, 1, 1, 2]
        for _ in range(rng.choice(times) if depth < 8 else 0):
            parts.append(any_field(each, rng, depth))
    if rng.random() < 0.2:
        parts.append(rng.choice([field(99, b"unknown"), b"\x0d\x01\x02\x03\x04", b"\x15abcd"]))
    rng.shuffle(parts)
    return b"".join(parts)


def any_field(each, rng, depth):
    padding = rng.choice([0, 0, 0, 1])
    if each.type == Field.TYPE_MESSAGE:
        return field(each.number, any_encoding(each.message_type, rng, depth + 1), padding)
    if each.type == Field.TYPE_STRING:
        return field(each.number, rng.choices(TEXTS, [9, 9, 9, 9, 1])[0].encode(), padding)
    if each.type == Field.TYPE_BYTES:
        return field(each.number, rng.randbytes(16 if each.name == "trace_id" else 8), padding)
    if each.type in (Field.TYPE_FIXED64, Field.TYPE_DOUBLE):
        return varint(each.number << 3 | 1) + rng.randbytes(7) + b"\x10"
    if each.type == Field.TYPE_FIXED32:
        return varint(each.number << 3 | 5) + rng.randbytes(4)
    return varint(each.number << 3) + varint(rng.choice(NUMBERS), padding)


def stock_items(signal, request):
    resources, scopes, items = signal.nesting
    return [
        (outer, inner, item)
        for outer in getattr(request, resources)
        for inner in getattr(outer, scopes)
        for item in getattr(inner, items)
    ]


def stock_pairs(message):
    return [(pair.key, from_message(pair.value)) for pair in message.attributes]


def our_pairs(read):
    return list(zip(read.shape.keys, map(value_of, read.pairs), strict=True))


@pytest.mark.parametrize("signal", [Signal.TRACES, Signal.LOGS])
def test_every_attribute_is_read_as_the_stock_parser_reads_it(signal):
    rng = random.Random(1)
    for _ in range(150):
        encoded = any_encoding(signal.request.DESCRIPTOR, rng)
        stock = {each[2].trace_id: each for each in stock_items(signal, signal.request.FromString(encoded))}
        fragments = split_request(signal, encoded).fragments
        assert {fragment.trace_id for fragment in fragments} == stock.keys()
        for fragment in fragments:
            (group,), (outer, inner, item) = fragment.groups, stock[fragment.trace_id]
            origin = read_origin(group.resource, group.scope)
            ours = (read_span if signal is Signal.TRACES else read_log)(*group.items)
            assert our_pairs(origin.resource) == stock_pairs(outer.resource)
            assert (origin.scope_name, our_pairs(origin.scope)) == (
                inner.scope.name,
                stock_pairs(inner.scope),
            )
            assert our_pairs(ours.attributes) == stock_pairs(item)
            if signal is Signal.LOGS:
                assert decode_value(ours.body) == from_message(item.body)
                continue
            assert (ours.name, ours.status_code, ours.status_message) == (
                item.name,
                item.status.code,
                item.status.message,
            )
            for mine, theirs in zip((*ours.events, *ours.links), (*item.events, *item.links), strict=True):
                assert our_pairs(mine.attributes) == stock_pairs(theirs)


def what_leaves(signal, requests, policy):
    settings = {"processors": {"redaction": policy}, "service": {"pipeline": []}}
    with Offline(config_from(settings), "file") as offline:
        batches = list(offline.process(split_request(signal, each) for each in requests))
    return signal.request.FromString(b"".join(batch.data for batch in batches))


def plain_fields(message):
    """Its scalars, and its lists of events and links, as the stock parser has them."""
    return {
        each.name: [plain_fields(inner) for inner in value] if each.is_repeated else value
        for each, value in message.ListFields()
        if each.name not in ("attributes", "body", "status", "trace_state")
    }


@pytest.mark.parametrize("signal", [Signal.TRACES, Signal.LOGS])
def test_under_retain_every_other_field_leaves_as_the_stock_parser_reads_it(signal):
    rng = random.Random(2)
    requests = [any_encoding(signal.request.DESCRIPTOR, rng) for _ in range(60)]
    places = ("*", "span:name", "event:name", "log:event_name", "log:severity_text")
    left = what_leaves(signal, requests, {"fields": dict.fromkeys(places, "retain")})
    sent = signal.request.FromString(b"".join(requests))
    ours, stock = (
        {item.trace_id: plain_fields(item) for *_, item in stock_items(signal, each)} for each in (left, sent)
    )
    assert ours == stock


def test_a_key_given_twice_does_not_take_the_value_of_a_pair_with_none():
    twice = field(1, b"note") + field(1, b"gen_ai.agent.name") + field(2, field(1, b"helper"))
    keyless = field(2, field(1, b"private words"))
    item = span().SerializeToString() + field(9, twice) + field(9, keyless)
    (left,) = spans_in(what_leaves(Signal.TRACES, [field(1, field(2, field(2, item)))], {}))
    assert (attributes(left)["gen_ai.agent.name"], attributes(left)[""]) == ("helper", "<REDACTED>")
