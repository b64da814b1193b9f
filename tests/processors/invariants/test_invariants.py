import pytest
from pydantic import ValidationError

from collector_svc.processors.invariants import Invariants
from tests.support.spans import chat, request, span
from tests.support.trace import Trace, agent, tool

ROOT = agent()
APPROVAL = {"requires_approval": ["refund*"]}
REMOTE = {"parent_span_id": b"upstream", "flags": 0x300}


def call(name, arguments=None, at=5):
    return tool(name, arguments, parent=ROOT, start=at, end=at + 1)


def decision(verdict, name=None, at=1):
    given = {"kind": "policy.check", "policy_decision": verdict} | ({"tool": name} if name else {})
    return span(given, parent=ROOT, start=at, end=at + 1)


def retrieval():
    return span({"kind": "retrieval"}, parent=ROOT)


def ask():
    return chat(parent=ROOT)


CASES = {
    "tool calls": (
        "max_tool_calls",
        {"max_tool_calls": 2},
        [call("a"), call("b"), call("c")],
        [call("a"), call("b")],
    ),
    "a loop": (
        "repeated_tool_call",
        {},
        [call("a", text) for text in ('{"x": 1, "y": 2}', '{"y":2,"x":1}') * 2],
        [*(call("a", {"page": page}) for page in range(4)), *(call("b") for _ in range(4))],
    ),
    "spend": ("over_budget", {"max_cost": 0.0003}, [ask(), ask()], [ask()]),
    "a span's budget": (
        "over_budget",
        {},
        [chat({"cost_budget": 0.0001}, parent=ROOT)],
        [chat({"cost_budget": 1}, parent=ROOT)],
    ),
    "denial": ("denied_action", {}, [decision("deny")], [decision("allow")]),
    "few retrievals": (
        "retrieval_ratio",
        {"min_retrieval_ratio": 1},
        [ask(), ask(), retrieval()],
        [ask(), retrieval()],
    ),
    "many retrievals": (
        "retrieval_ratio",
        {"max_retrieval_ratio": 1},
        [ask(), retrieval(), retrieval()],
        [ask(), retrieval()],
    ),
    "allowed tools": (
        "tool_not_allowed",
        {"allowed_tools": ["get_*"]},
        [call("delete")],
        [call("get_order")],
    ),
    "no approval": (
        "requires_approval",
        APPROVAL,
        [decision("allow"), call("refund")],
        [decision("approve"), call("refund")],
    ),
    "approval afterwards": (
        "requires_approval",
        APPROVAL,
        [call("refund"), decision("approve", at=9)],
        [call("lookup")],
    ),
    "approval of another tool": (
        "requires_approval",
        APPROVAL,
        [decision("approve", "email"), call("refund")],
        [decision("approve", "refund"), call("refund")],
    ),
    "approval withdrawn": (
        "requires_approval",
        APPROVAL | {"max_denied_actions": "off"},
        [decision("approve"), decision("deny", "refund", at=3), call("refund")],
        [decision("deny", "refund"), decision("approve", at=3), call("refund")],
    ),
    "own rule": (
        "chatty",
        {"rules": [{"name": "chatty", "when": "run.model_calls > 1"}]},
        [ask(), ask()],
        [ask()],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_invariant_fires_and_stays_quiet(case):
    rule, settings, breaking, keeping = CASES[case]
    trace = Trace(invariants=settings).send(ROOT, *breaking)
    assert trace.added(ROOT)["collector.run.violations"] == [rule]
    assert trace.count("collector_violations_total", rule=rule) == 1
    assert "collector.run.violations" not in trace.restart().send(ROOT, *keeping).added(ROOT)


@pytest.mark.parametrize("case", CASES)
def test_a_violation_spread_over_passes_counts_once(case):
    rule, settings, breaking, _ = CASES[case]
    trace = Trace(invariants=settings)
    for each in (*breaking, ROOT, span(parent=ROOT)):
        trace.send(each)
    assert (trace.totals.violations, trace.count("collector_violations_total")) == ([rule], 1)


@pytest.mark.parametrize("case", ["few retrievals", "no approval", "own rule"])
def test_a_rule_that_needs_the_whole_run_waits_for_it(case):
    _, settings, breaking, _ = CASES[case]
    trace = Trace(invariants=settings)
    assert not trace.send(*breaking).totals.violations
    assert not trace.restart().send(ROOT, *breaking, span(parent=span())).totals.violations


def test_a_ceiling_holds_for_a_fragment():
    assert Trace(invariants={"max_tool_calls": 0}).send(call("a")).totals.violations == ["max_tool_calls"]


def test_an_approval_may_lie_upstream_of_a_remote_root():
    top = span(**REMOTE)
    spans = (top, tool("refund", parent=top))
    assert not Trace(invariants=APPROVAL).send(*spans).totals.violations
    assert Trace(invariants=APPROVAL | {"trust_remote_root": True}).send(*spans).totals.violations


def test_a_tool_call_that_client_and_server_both_record_is_one():
    client = tool("a", parent=ROOT)
    post = span(parent=client)
    server = span({"mcp.method.name": "tools/call", "gen_ai.tool.name": "a"}, parent=post)
    assert Trace().send(ROOT, client, post, request(server, scope="mcp")).totals.tool_calls == 1
    assert Trace().send(server, post).send(client).totals.tool_calls == 1


def test_masked_arguments_are_told_apart_by_an_earlier_instance_s_hash():
    calls = [
        tool("a", {"to": "<PERSON>"}, {"collector.tool.args_hash": f"h{n}"}, parent=ROOT) for n in range(4)
    ]
    assert not Trace().send(ROOT, *calls).totals.violations


def test_runs_with_missing_parents_are_counted_once():
    name = "collector_runs_missing_parents_total"
    trace = Trace().send(ROOT, span(parent=span())).send(span(parent=span()))
    assert (trace.count(name), trace.added(ROOT)["collector.run.missing_parents"]) == (1, 1)
    assert Trace().send(span(**REMOTE)).count(name) == 0


def test_rule_names_are_distinct():
    with pytest.raises(ValidationError, match="already a rule named over_budget"):
        Invariants.Settings(rules=[{"name": "over_budget", "when": "true"}])


def test_parallel_tool_calls_that_two_libraries_record_side_by_side():
    ours, theirs = ([tool("a", parent=ROOT, error="boom") for _ in range(2)] for _ in range(2))
    totals = Trace().send(ROOT, *ours, request(*theirs, scope="other")).totals
    assert (totals.tool_calls, totals.errors) == (2, 2)
