import json
from collections import Counter

import pytest

from collector_svc.otlp.envelope import write_groups
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.json_reader import json_to_protobuf
from collector_svc.otlp.json_writer import request_to_json, to_json
from collector_svc.otlp.limits import BadRequest, Sizes, TooLarge
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.trimming import keep_last_events
from collector_svc.otlp.wire import delimited
from tests.support.service import signal_of
from tests.support.spans import attributes, log, logs_in, request, span, spans_in

MIB = 2**20
SMALL = Sizes(item=64 * 1024, traces=100, json_values=10**6)
LARGE = Sizes(item=4 * MIB, traces=10**5, json_values=10**6)


def taken(sent, sizes=SMALL):
    signal = signal_of(sent)
    received = split_request(signal, sent.SerializeToString(), sizes)
    groups = [group for fragment in received.fragments for group in fragment.groups]
    return signal.request.FromString(write_groups(groups)), received


@pytest.mark.parametrize(
    "heavy", ["x" * 70_000, b"x" * 70_000, [1] * 600, {"a": [{"b": [None] * 600}]}], ids=type
)
def test_a_heavy_value_is_hidden_whole_wherever_it_is(heavy):
    kept, received = taken(request(span({"a": heavy, "b": "stays"}, events={"e": {"c": heavy}})))
    (left,) = spans_in(kept)
    assert attributes(left) == {"a": "<REDACTED>", "b": "stays"}
    assert attributes(left.events[0]) == {"c": "<REDACTED>"}
    assert received.trimmed == {"value": 2}
    assert logs_in(taken(request(log(heavy)))[0])[0].body.string_value == "<REDACTED>"


def test_only_the_heaviest_values_go():
    sent = span({"a": "x" * 40_000, "b": "x" * 20_000}, error="x" * 30_000)
    (left,) = spans_in(taken(request(sent))[0])
    assert attributes(left) == {"a": "<REDACTED>", "b": "x" * 20_000}
    assert left.status == sent.status


def test_an_item_that_fits_is_unchanged():
    sent = request(span({"a": "x" * 40_000, "b": [0.5] * 100}), resource={"host": "a"})
    kept, received = taken(sent)
    assert (kept, received.trimmed) == (sent, {})


def test_entries_past_the_limit_are_dropped_and_the_span_says_so():
    sent = span(
        {f"k{n}": n for n in range(200)}, events={f"e{n}": {} for n in range(50)}, dropped_events_count=3
    )
    kept, received = taken(request(sent))
    (left,) = spans_in(kept)
    assert (len(left.attributes), left.dropped_attributes_count, left.dropped_events_count) == (128, 72, 53)
    assert received.trimmed == {"entry": 122}


def test_a_span_of_a_crowded_run_keeps_its_last_events():
    sent = span(events={f"e{n}": {} for n in range(5)})
    left = type(sent).FromString(keep_last_events(sent.SerializeToString(), 2))
    assert ([event.name for event in left.events], left.dropped_events_count) == (["e3", "e4"], 3)


def test_a_broken_large_item_is_rejected_alone():
    items = [span().SerializeToString(), span({"a": "x" * 70_000}).SerializeToString()[:-5]]
    body = delimited(b"\x0a", delimited(b"\x12", b"".join(delimited(b"\x12", item) for item in items)))
    received = split_request(Signal.TRACES, body, SMALL)
    assert (received.accepted, received.rejected) == (1, {"malformed": 1})


def test_too_many_traces_are_refused():
    with pytest.raises(TooLarge, match="100 traces"):
        taken(request(*(span() for _ in range(101))))


@pytest.mark.parametrize("indent", [None, 1])
def test_large_json_reads_as_small_json_does(indent):
    sent = request(
        span({"a": 'é"😀\n' * 150_000, "b": [1, {"c": b"d"}]}), span({"n": 1.5}), resource={"r": 1}
    )
    text = json.dumps(json.loads(to_json(sent)) | {"unknown": [1]}, indent=indent).encode()
    assert len(text) > MIB
    encoded = json_to_protobuf(Signal.TRACES, text, LARGE, Counter())
    assert Signal.TRACES.request.FromString(bytes(encoded)) == sent
    assert json.loads(request_to_json(Signal.TRACES, bytes(encoded))) == json.loads(to_json(sent))
    with pytest.raises(BadRequest, match="another signal"):
        json_to_protobuf(Signal.LOGS, text, LARGE, Counter())


def test_large_json_with_a_cut_emoji_a_bad_span_and_a_huge_text():
    sent = request(span({"a": "CUT", "b": "x" * 5 * MIB}), span(name="BAD"))
    text, trimmed = to_json(sent).replace(b"CUT", rb"\ud83d").replace(b'"BAD"', b"[]"), Counter()
    received = split_request(Signal.TRACES, json_to_protobuf(Signal.TRACES, text, LARGE, trimmed))
    (left,) = spans_in(Signal.TRACES.request.FromString(write_groups(received.fragments[0].groups)))
    assert attributes(left) == {"a": "\ufffd", "b": "<REDACTED>"}
    assert (received.rejected, trimmed) == ({"malformed": 1}, {"value": 1})
