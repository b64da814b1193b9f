import json
import math
import random

import pytest

from collector_svc.dialects.content import actor, tool_arguments
from collector_svc.dialects.library import built_in_libraries
from tests.support.spans import chat, log, request, span
from tests.support.trace import Trace, agent, tool

KEYS = sorted(
    {
        key.replace("*", "0") + rest
        for library in built_in_libraries()
        for places in library.fields.values()
        for place in places
        for key in place.key
        for rest in ((".0.name", ".0.content", ".0.tool_calls.0.name", ".1.0") if place.flattened else ("",))
    }
)
KEYS += [
    "collector.cost.source",
    "collector.error.category",
    "collector.output.outcome",
    "collector.tool.args_hash",
]
WORDS = [
    "type",
    "role",
    "parts",
    "content",
    "function",
    "name",
    "arguments",
    "choices",
    "format",
    "total",
    "args",
]
WORDS += [
    "kwargs",
    "properties",
    "schema",
    "response_format",
    "json_schema",
    "object",
    "tool_call",
    "text",
    "json",
]
SCALARS = [
    None,
    True,
    False,
    0,
    1,
    -1,
    700,
    2**63 - 1,
    0.3,
    1e308,
    math.nan,
    math.inf,
    b"\xff\x00",
    "",
    "\x00",
    "é" * 300,
]
SCALARS += [
    "chat",
    "tool",
    "length",
    "refusal",
    "deny",
    "gpt-4.1",
    "[" * 3000,
    '"\\ud800"',
    "9" * 5000,
    "0001-01-01",
    *WORDS,
]


def any_value(rng, depth=0):
    shape = rng.random()
    if shape < 0.55 or depth > 2:
        return rng.choice(SCALARS)
    inner = [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    value = inner if shape < 0.7 else {rng.choice(WORDS): each for each in inner}
    return json.dumps(value, default=repr) if rng.random() < 0.5 else value


def any_attributes(rng):
    return {key: any_value(rng) for key in rng.sample(KEYS, rng.choice([2, 10, 60]))}


def any_span(rng):
    build = rng.choice([span, chat, agent, lambda given, **fields: tool("t", None, given, **fields)])
    events = {rng.choice(["exception", "gen_ai.choice", "gen_ai.evaluation.result"]): any_attributes(rng)}
    built = build(
        any_attributes(rng), error=rng.choice([None, None, "boom"]), events=rng.choice([None, events])
    )
    built.start_time_unix_nano, built.end_time_unix_nano = (
        rng.choice([0, 5, 10**18, 2**64 - 1]) for _ in "se"
    )
    return built


def check_hostile_runs(seed, runs):
    rng = random.Random(seed)
    schema = {"type": "object", "properties": {"type": {"enum": ["text", 1]}}}
    rule = "size(run.attributes) > 3 && run.spans.exists(s, size(s.attributes) > s.duration)"
    trace = Trace(
        cost={"group_by": ["actor", "gen_ai.agent.name"]},
        errors={"schemas": {"tools": {"t": schema}, "prompts": {"chat": schema}}, "cost_budget": 1},
        invariants={"requires_approval": "t", "rules": [{"name": "r", "when": rule, "whole_run": False}]},
        remembered=4,
    )
    for _ in range(runs):
        trace.restart()
        spans = [any_span(rng) for _ in range(6)]
        for each in spans:
            each.parent_span_id = rng.choice([b"", b"missing!", *(other.span_id for other in spans)])
        for batch in (spans[:3], spans[3:5], spans[5:]):
            record = log(attributes=any_attributes(rng), of=rng.choice(spans))
            trace.send(record, *(request(each, scope=rng.choice("ab")) for each in batch))
        for each in trace.spans.values():
            assert isinstance(actor(each), str | None)
            assert isinstance(tool_arguments(each), bytes | None)
        assert 0 <= trace.totals.cost < 1e6
        assert trace.totals.unpriced_calls >= 0
        for (family, labels), numbers in trace.series.items():
            assert math.isfinite(sum(numbers)) and (family.kind != "counter" or min(numbers) >= 0)
            assert [type(label) for label in labels] == [str] * len(family.labels)


def test_no_value_and_no_parent_id_makes_a_processor_raise():
    check_hostile_runs(seed=1, runs=120)


@pytest.mark.parametrize("closed", [False, True], ids=["chain", "cycle"])
def test_a_chain_of_ten_thousand_spans_is_counted_whole(closed):
    spans = [agent(error="boom")]
    for step in range(5000):
        spans.append(tool(f"t{step}", parent=spans[-1], error="boom"))
        spans.append(chat(parent=spans[-1], tokens=(1000, 100 + step % 7 * 3)))
    if closed:
        spans[0].parent_span_id = spans[-1].span_id
    totals = Trace().send(request(*spans)).totals
    assert (totals.tool_calls, totals.error_category) == (5000, "provider_error")
    assert totals.model_calls == 5000
