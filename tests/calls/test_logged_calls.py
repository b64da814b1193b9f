import json

import pytest

from tests.support.offline import Processed, config_from
from tests.support.spans import attributes, chat, log, request, span
from tests.support.trace import Trace
from tests.support.world import World

COUNTS = {"model": "gpt-4o", "input_tokens": 2000, "output_tokens": 100, "cache_read_tokens": 1024}
COST = (976 * 2.5 + 1024 * 1.25 + 100 * 10) / 1e6


def logged(given=COUNTS, name="api_request", **fields):
    return log(None, given | {"event.name": name}, **fields)


@pytest.mark.parametrize("order", ["together", "span first", "log first"])
@pytest.mark.parametrize("under", ["call", "root"])
@pytest.mark.parametrize("has_usage", [True, False])
def test_a_call_with_a_span_and_a_record_counts_once(order, under, has_usage):
    root = span(end=9)
    call = span(COUNTS if has_usage else {"kind": "model.invoke", "model": "gpt-4o"}, parent=root, end=1)
    record, trace = logged(of=call if under == "call" else root), Trace()
    passes = {"together": [(root, call, record)], "span first": [(root, call), (record,)]}
    for items in passes.get(order, [(record,), (root, call)]):
        trace.send(*items)
    assert (trace.totals.cost, trace.totals.model_calls, trace.totals.unpriced_calls) == (COST, 1, 0)
    assert trace.count("collector_cost_usd_total") == COST


def test_the_span_is_billed_with_the_counts_of_the_fuller_record():
    call = chat(model="gpt-4o", tokens=(2000, 100))
    line = (
        "usage: Usage(prompt_tokens=2000, completion_tokens=100, prompt_tokens_details=D(cached_tokens=1024))"
    )
    result = Processed([request(call), request(log(line, of=call))])
    assert result.of(call)["gen_ai.usage.cost"] == COST
    assert attributes(result.logs[0]) == {"collector.cost.skipped": "duplicate"}


def test_equal_calls_pair_off_and_a_record_of_their_sum_adds_nothing():
    root = span(end=9)
    calls = [span(COUNTS, parent=root, start=at, end=at + 1) for at in range(2)]
    total = logged({"model": "gpt-4o", "input_tokens": 4000, "output_tokens": 200}, "turn_end", of=root)
    trace = Trace().send(root, *calls, *(logged(of=root) for _ in range(3)), total)
    assert (trace.totals.cost, trace.totals.model_calls) == (pytest.approx(3 * COST), 3)
    assert trace.run.head.added["collector.run.cost"] == trace.totals.cost


def test_a_record_outside_any_trace_is_billed_grouped_and_never_sampled_out():
    settings = {"sampling": {"probability": 0, "first_per_deployment": 0}, "cost": {"group_by": ["team"]}}
    settings["redaction"] = {"fields": {"team": "retain"}}
    records = [logged(COUNTS | {"team": "a"}), log("started"), logged(), log(None, {"model": "gpt-4o"})]
    result = Processed([request(*records)], {"processors": settings})
    assert sorted(attributes(each).get("gen_ai.usage.cost", 0) for each in result.logs) == [0, 0, COST, COST]
    assert result.metric("collector_cost_usd_total", team="a") == COST
    assert {each.trace_id for each in result.logs} == {b""}


def test_two_kinds_of_record_of_one_call_count_once_outside_a_trace():
    details = {
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 2000,
        "gen_ai.usage.output_tokens": 100,
    }
    result = Processed([request(logged(), logged(details, "gen_ai.client.inference.operation.details"))])
    assert result.metric("collector_cost_usd_total") == COST


def test_a_record_that_is_sent_again_in_another_batch_counts_once(tmp_path):
    world, record, line = World(tmp_path, config_from({})), logged(), log("still here")
    for batch in ([record, line], [logged(), record, line]):
        world.accept(request(*batch))
        world.wait(60)
    assert world.registry.total("collector_cost_usd_total") == 2 * COST
    assert world.registry.total("collector_log_records_dropped_total", reason="duplicate") == 1


@pytest.mark.parametrize("with_span", [False, True])
def test_a_failed_call_in_a_record_is_classified_once(with_span):
    call = span({"kind": "model.invoke", "model": "gpt-4o"}, error="")
    failed = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "error.type": "RateLimitError",
    }
    requests = [request(logged(failed, of=call if with_span else None)), *[request(call)] * with_span]
    result = Processed(requests)
    assert (
        result.metric("collector_errors_total")
        == result.metric("collector_errors_total", reason="rate_limit")
        == 1
    )


def test_a_message_that_quotes_usage_is_not_a_call():
    body = json.dumps({"model": "gpt-4o", "usage": {"prompt_tokens": 5, "completion_tokens": 5}})
    quoting = [
        log(body, event_name="gen_ai.user.message"),
        logged({"tool_name": "cat", "output": body}, "result"),
    ]
    assert Processed([request(*quoting)]).metric("collector_cost_usd_total") == 0
    assert Processed([request(log(body))]).metric("collector_estimated_calls_total", reason="inferred") == 1


def test_an_applications_own_log_lines_do_not_repeat_its_calls():
    root, items = span(end=99), []
    for turn in range(3):
        sizes = [(1000 + 10 * turn, 50), (1200 + 10 * turn, 70)]
        items += [
            chat(model="gpt-4o", tokens=each, parent=root, start=10 * turn, end=10 * turn + 1)
            for each in sizes
        ]
        lines = [
            ("turn done", (2200 + 20 * turn, 120)),
            ("got an answer", sizes[0]),
            ("usage recorded", sizes[0]),
        ]
        for text, (tokens_in, tokens_out) in lines:
            items.append(
                log(
                    text, {"model": "gpt-4o", "input_tokens": tokens_in, "output_tokens": tokens_out}, of=root
                )
            )
            items[-1].time_unix_nano = root.start_time_unix_nano + (10 * turn + 2) * 10**9
        items.append(log("sending request", {"model": "gpt-4o", "input_tokens": 990}, of=root))
    totals = Trace().send(root, *items).totals
    assert (totals.model_calls, totals.input_tokens) == (6, 6660)
