"""A run whose parts reach the ledger through different sidecars, against the same run in one import."""

import pytest

from tests.archive.harness import Imported
from tests.archive.test_ledger import sent_by, take
from tests.support.spans import chat, chat_without_usage, request, span
from tests.support.trace import tool

USER = {"user.id": "customer-1"}
CACHED = {"gen_ai.usage.cache_read.input_tokens": 90_000}
REPORTED = {"cost_units": 0.5}
AGENT = {"gen_ai.operation.name": "invoke_agent"}
AN_ID = {"gen_ai.response.id": "chatcmpl-Bx81QmAb10"}
LONG = (100_000, 100)
BILL = "SELECT model_calls, input_tokens, round(cost, 9) FROM runs"


def send_apart(ledger, parts):
    for sender, part in enumerate(parts):
        take(ledger, *sent_by(str(sender), part)[0])


def tiers(*records):
    """Each item is the spans of one service, whose first span calls the next service."""
    parts, client = [], None
    for number, spans in enumerate(records):
        top = span(parent=client, kind=2, flags=0x300, end=9) if client else span(USER, end=9)
        for each in spans:
            each.trace_id, each.parent_span_id = top.trace_id, top.span_id
        client = span(parent=spans[0], kind=3)
        own = [top, *spans] + [client] * (number + 1 < len(records))
        parts.append(request(*own, resource={"service.name": f"tier-{number}"}, scope=f"library-{number}"))
    return parts


def embedding(tokens, extra=None, **fields):
    attributes = {"gen_ai.operation.name": "embeddings"} | (extra or {})
    return chat(attributes, model="text-embedding-3-small", tokens=(tokens, 0), **fields)


TIERS = {
    "the last of three reports a cost": lambda: (
        [chat(CACHED, tokens=LONG)],
        [chat(tokens=LONG)],
        [chat(REPORTED, tokens=LONG)],
    ),
    "an alias stands for another model": lambda: ([chat()], [chat(model="alias")], [chat(model="gpt-4o")]),
    "the gateway adds to the prompt and routes it": lambda: (
        [chat(AN_ID | {"gen_ai.response.model": "gpt-4o"}, tokens=(990, 100))],
        [chat(AN_ID, model="gpt-4o")],
    ),
    "the second of three has an alias": lambda: ([chat()], [chat(model="alias")], [chat()]),
    "both report a cost": lambda: (
        [chat(REPORTED | CACHED, tokens=LONG)],
        [chat({"cost_units": 0.3}, tokens=LONG)],
    ),
    "the gateway divides a batch": lambda: (
        [embedding(2000, REPORTED)],
        [embedding(1000), embedding(1000, start=2, end=3)],
    ),
    "a guard with no id": lambda: (
        [chat(AN_ID, model="gpt-4o", tokens=(90_000, 1))],
        [chat(tokens=(200, 1))],
    ),
    "a small call has as much output as the total": lambda: (
        [chat(AGENT, model="gpt-4o", tokens=(90_000, 100))],
        [chat(tokens=(200, 100))],
    ),
}


@pytest.mark.parametrize("case", TIERS)
def test_the_tiers_of_a_call_are_billed_as_in_one_import(imported, tmp_path, case):
    parts, at_once = tiers(*TIERS[case]()), Imported(tmp_path / "at-once")
    take(at_once, *parts)
    send_apart(imported, parts)
    assert imported.sql(BILL) == at_once.sql(BILL) and all(at_once.sql(BILL)[0])


@pytest.mark.parametrize("extra", [CACHED, REPORTED])
def test_three_tiers_are_one_call_though_the_first_is_the_fullest(imported, extra):
    send_apart(imported, tiers([chat(extra, tokens=LONG)], [chat(tokens=LONG)], [chat(tokens=LONG)]))
    assert imported.sql(BILL) == [(1, 100_000, 0.01506)]


def test_a_tier_without_usage_hides_no_call_below_it(imported):
    send_apart(imported, tiers([chat()], [chat_without_usage()], [chat(model="gpt-4o", tokens=LONG)]))
    assert imported.sql(BILL) == [(2, 101_000, 0.25121)]


def test_a_total_does_not_stand_for_a_call_of_another_model(imported):
    no_usage = chat_without_usage(start=5, end=6)
    below = [chat(), chat(model="gpt-4o", tokens=LONG, start=2, end=3)]
    send_apart(imported, tiers([chat(AGENT, tokens=(4000, 400)), no_usage], below))
    assert imported.sql("SELECT cost FROM runs") == [(0.25121,)]


def test_the_model_that_a_gateway_fell_back_to_counts_though_only_the_client_has_the_cache(imported):
    send_apart(imported, tiers([chat(CACHED, tokens=LONG)], [chat(model="gpt-4o", tokens=LONG)]))
    assert imported.sql("SELECT model FROM calls") == [("gpt-4o",)]


def test_a_total_that_was_billed_for_late_calls_does_not_give_way_to_one_call_elsewhere(imported):
    total = chat(AGENT, tokens=(4000, 400), end=9)
    first, *late = (chat(parent=total, start=2 * n, end=2 * n + 1) for n in range(4))
    take(imported, *sent_by("a", request(first))[0], *sent_by("b", request(total), request(*late))[0])
    assert imported.sql("SELECT input_tokens, cost FROM runs") == [(4000, 0.00084)]


def steps(shape):
    """A call for each `c` and a tool for each `t`, and then their root."""
    root = span(USER, end=50)
    return [
        chat(parent=root, start=n, end=n + 0.5, tokens=(1000 + n, 100 + 5 * n))
        if kind == "c"
        else tool("search", {"page": n}, parent=root, start=n, end=n + 0.5)
        for n, kind in enumerate(shape)
    ] + [root]


@pytest.mark.parametrize(
    ("shape", "ranges", "shared_spans"),
    [
        *(("ccccc", [(0, 6), (n, n + 1)], 0) for n in range(6)),
        ("cctt", [(0, 5), (2, 5)], 0),
        ("cctt", [(0, 2), (2, 5), (0, 5)], 0),
        ("ttcc", [(0, 2), (0, 5)], 0),
        ("tt", [(0, 1), (1, 2), (2, 3)], 0),
        ("tttccc", [(0, 4), (3, 7)], 1),
        ("ttttcttt", [(0, 5), (4, 9)], 1),
    ],
)
def test_a_part_adds_its_spans_unless_larger_ones_have_its_calls_and_root(
    imported, shape, ranges, shared_spans
):
    spans = steps(shape)
    send_apart(imported, [request(*spans[start:end]) for start, end in ranges])
    counts = "SELECT spans, tool_calls, model_calls FROM runs"
    expected = [(len(spans) + shared_spans, shape.count("t"), shape.count("c"))]
    assert imported.sql(counts) == expected
    assert imported.json("subject", "erase", "customer-1")["runs"] == 1
    assert imported.sql(counts) == expected
