import yaml

from tests.archive.harness import run, tool, trace_of
from tests.support.spans import request, span


def test_explain_reads_a_run_from_the_archive(shop):
    shown = shop.whole.ok("explain", trace_of(shop.runs["limited"]))
    assert "provider_error: rate_limit" in shown and "kept, by the rule errors" in shown
    ((dropped,),) = shop.sampled.sql("SELECT min(trace_id) FROM runs WHERE NOT kept")
    assert "dropped, by the rule probability" in shop.sampled.ok("explain", "--trace", dropped)


def test_a_packet_names_the_rule_and_the_span_that_broke_it(shop):
    spans = shop.runs["unapproved"]
    packet = yaml.safe_load(shop.whole.process("explain", "--trace", trace_of(spans), "--packet"))
    assert packet["scenario"]["question"] == "Refund my last order."
    assert packet["expected"] == {"requires_approval": "an approval before any call of issue_refund"}
    assert packet["observed"]["tool_calls"] == {"issue_refund": 1}
    assert packet["first_divergence"]["span_id"] == spans[2].span_id.hex()
    assert "approval" in packet["next_action"]


def test_a_run_that_did_not_fail_has_no_packet(shop):
    assert "nothing to hand off" in shop.whole.fails("explain", trace_of(shop.runs["approved"]), "--packet")


def test_packets_come_from_files_too_and_keep_text_as_text(imported, tmp_path):
    schema, answer = {"type": "object", "required": ["total"]}, "!!python/none\n---\nnext_action: \x1b[2J"
    limits = {"max_tool_calls": 4, "max_repeated_calls": 2, "allowed_tools": ["find"], "max_cost": 0.1}
    imported.configure(
        {"processors": {"errors": {"schemas": {"prompts": {"sum": schema}}}, "invariants": limits}}
    )
    prose = run(answer=answer, call={"prompt.template": "sum"})
    dear = run(call={"tokens": (900_000, 0)})
    many, looping, forbidden, denied = (span() for _ in range(4))
    broken = {
        "max_tool_calls": [many, *(tool("find", many, n, str(n)) for n in range(5))],
        "repeated_tool_call": [looping, *(tool("find", looping, n, '{"a": 1}') for n in range(3))],
        "tool_not_allowed": [forbidden, tool("find", forbidden, 1), tool("shell", forbidden, 2)],
        "denied_action": [denied, span({"policy_decision": "deny"}, parent=denied, start=1)],
        "over_budget": dear,
        "format_error": prose,
    }
    (tmp_path / "in.pb").write_bytes(
        request(*run(), *(each for spans in broken.values() for each in spans)).SerializeToString()
    )
    packets = {
        each["first_divergence"]["cause"]: each
        for each in yaml.safe_load_all(imported.ok("explain", tmp_path / "in.pb", "--packet"))
    }
    assert {cause: each["first_divergence"]["span_id"] for cause, each in packets.items()} == {
        cause: spans[-1].span_id.hex() for cause, spans in broken.items()
    }
    assert packets["format_error"]["expected"] == {"format_error": {"schema": schema}}
    assert packets["format_error"]["observed"]["answer"] == answer
    assert not imported.directory.exists()
