import itertools
import random

import pytest

from tests.support.offline import Processed
from tests.support.spans import chat, request, span, spans_in
from tests.support.trace import agent, tool

SKIPPED = "collector.cost.skipped"
ONE = 0.0045  # a call of 1,000 and 100 tokens
NO_USAGE = (0, 0)


def with_id(response_id):
    return {"gen_ai.response.id": response_id}


def by_sdk(*spans):
    return request(*spans, scope="sdk")


@pytest.mark.parametrize("parent_kind", [agent, chat])
def test_a_total_is_not_added_to_its_children_in_any_order_of_batches(priced, parent_kind):
    parent = parent_kind({"gen_ai.request.model": "m"}, tokens=(29_899, 0), end=10)
    counts = (3031, 4421, 10_709, 11_738)
    children = [
        chat(tokens=(count, 0), parent=parent, start=at, end=at + 1) for at, count in enumerate(counts)
    ]
    trace = priced()
    for batches in itertools.permutations([[parent], children[:1], children[1:], children[1:]]):
        trace.restart()
        for batch in batches:
            trace.send(*batch)
        assert trace.count("collector_tokens_total") == trace.totals.input_tokens == 29_899
        assert trace.totals.cost == pytest.approx(29_899 * 3e-6)


def test_a_total_that_runs_over_several_turns_is_skipped(priced):
    root = agent(tokens=(9000, 900))
    trace = priced().send(root, chat(parent=root))
    assert (trace.added(root)[SKIPPED], trace.added(root)["collector.run.cost"]) == ("rollup", ONE)


@pytest.mark.parametrize(
    "given", [{"cost_units": ONE}, {"model": "m", "input_tokens": 1000, "output_tokens": 100}]
)
def test_usage_or_cost_on_the_agent_alone_counts_once(priced, given):
    root = agent(given)
    calls = [chat(tokens=NO_USAGE, parent=root) for _ in range(2)]
    totals = priced().send(root, *calls).totals
    assert (totals.cost, totals.unpriced_calls, totals.model_calls) == (ONE, 0, 2)


def test_an_agent_s_reported_cost_stands_in_only_for_calls_that_have_no_price(priced):
    for model, cost in (("mystery", 0.5), ("m", ONE)):
        root = agent({"cost_units": 0.5})
        totals = priced().send(root, chat(model=model, parent=root)).totals
        assert (totals.cost, totals.unpriced_calls, totals.input_tokens) == (cost, 0, 1000)


def test_an_embedding_inside_a_tool_does_not_hide_the_agent_s_own_usage(priced):
    root = agent({"model": "m"}, tokens=(1000, 100))
    search = tool("search", parent=root)
    embedding = chat({"gen_ai.operation.name": "embeddings"}, tokens=(1000, 0), parent=search)
    assert priced().send(root, search, embedding).totals.cost == ONE + 0.003


def test_the_innermost_record_of_a_call_is_billed(priced):
    outer = chat({"gen_ai.usage.cost": 1.0}, tokens=(1000, 101), end=2)
    inner = chat(parent=outer)
    trace = priced().send(outer, by_sdk(inner))
    assert (trace.added(outer)[SKIPPED], trace.added(outer)["gen_ai.usage.cost"]) == ("duplicate", None)
    assert (trace.totals.cost, trace.totals.model_calls) == (ONE, 1)


def test_a_call_made_by_a_tool_inside_a_call_is_another_call(priced):
    outer = chat(tokens=(2000, 200), end=9)
    step = tool("ask", parent=outer, end=8)
    assert priced().send(outer, step, chat(parent=step)).totals.cost == pytest.approx(3 * ONE)


def test_a_root_that_repeats_only_its_last_call(priced):
    root = chat(with_id("b"), tokens=(2000, 200), end=9)
    calls = [
        chat(with_id("a"), parent=root),
        chat(with_id("b"), tokens=(2000, 200), parent=root, start=2, end=3),
    ]
    assert priced().send(root, by_sdk(*calls)).totals.cost == pytest.approx(3 * ONE)


@pytest.mark.parametrize(
    ("first", "second", "scope", "calls"),
    [
        pytest.param({}, {}, "tests", 2, id="parallel in one library"),
        pytest.param({}, {}, "sdk", 1, id="nested in two libraries"),
        pytest.param({}, {"start": 2, "end": 12}, "sdk", 2, id="only overlapping"),
        pytest.param({}, {"model": "m"}, "sdk", 1, id="a name and its alias"),
        pytest.param({}, {"model": "gpt-4.1"}, "sdk", 2, id="two models"),
        pytest.param({"tokens": NO_USAGE}, {}, "sdk", 1, id="one without usage"),
        pytest.param({"attributes": with_id("a")}, {"attributes": with_id("b")}, "sdk", 2, id="two ids"),
        pytest.param(
            {"attributes": with_id("lc_run--1")}, {"attributes": with_id("b")}, "sdk", 1, id="a made-up id"
        ),
        pytest.param(
            {"attributes": with_id("a")},
            {"attributes": with_id("a"), "start": 20, "end": 21},
            "tests",
            1,
            id="one id",
        ),
        pytest.param(
            {"attributes": with_id("a")},
            {"attributes": with_id("a"), "tokens": (5, 5)},
            "tests",
            2,
            id="a reused id",
        ),
    ],
)
def test_siblings_with_equal_counts(priced, first, second, scope, calls):
    root = span(end=30)
    inner = chat(parent=root, **({"start": 1, "end": 9} | second))
    totals = priced().send(root, chat(parent=root, end=10, **first), request(inner, scope=scope)).totals
    assert (totals.model_calls, totals.priced_calls, totals.unpriced_calls) == (calls, calls, 0)


def test_parallel_calls_that_two_libraries_both_record(priced):
    root = span(end=30)
    outer, inner = ([chat(parent=root, start=start, end=10 - start) for _ in range(3)] for start in (0, 1))
    assert priced().send(root, *outer, by_sdk(*inner)).totals.priced_calls == 3


def test_a_total_finds_its_calls_beside_it_or_beyond_a_missing_span(priced):
    root = span(end=200)
    total = agent({"model": "m"}, tokens=(1000, 100), parent=root)
    assert priced().send(root, total, by_sdk(chat(parent=root))).totals.cost == ONE
    assert priced().send(root, total, chat(parent=span(parent=total))).totals.cost == ONE


def test_a_gateway_s_cache_hit_is_not_billed(priced):
    assert priced().send(chat({"litellm.cache_hit": True})).totals.cost == 0


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("passes", ["paid+hit", "paid hit", "hit paid", "hit"])
def test_a_cache_hit_leaves_the_call_that_it_repeats_billed_in_any_order(priced, is_wrapped, passes):
    root, same = span(end=30), with_id("chatcmpl-0123456789abcdef")
    outer = [chat(same, parent=root, start=at, end=at + 1) for at in (0, 10)]
    # The gateway's clock is ahead, so its records start after the application's have ended.
    paid, hit = (
        by_sdk(chat(same | {"litellm.cache_hit": at > 2}, parent=above, start=at, end=at + 0.5))
        for above, at in zip(outer if is_wrapped else [root, root], (2, 12), strict=True)
    )
    records = {"paid": [paid, *outer[:1] * is_wrapped], "hit": [hit, *outer[1:] * is_wrapped]}
    trace = priced().send(root)
    for names in passes.split():
        trace.send(*(each for name in names.split("+") for each in records[name]))
    assert trace.totals.cost == ONE * ("paid" in passes)


def test_a_cache_hit_is_free_though_another_librarys_record_seems_to_come_first(priced):
    root, same = span(end=30), with_id("chatcmpl-0123456789abcdef")
    hit = chat(same | {"litellm.cache_hit": True}, parent=root, start=1.05, end=1.06)
    assert priced().send(root, chat(same, parent=root), by_sdk(hit)).totals.cost == 0


def test_a_span_that_shows_its_last_request_leaves_the_earlier_ones_calls(priced):
    cached = with_id("chatcmpl-0123456789abcdef")
    trace, hit = priced().send(chat(cached)).restart(), chat(cached | {"litellm.cache_hit": True}, end=30)
    paid = chat(with_id("chatcmpl-fedcba9876543210"), parent=hit)
    assert trace.send(hit, by_sdk(paid, span(name=paid.name, parent=hit, start=2, end=3))).totals.cost == ONE
    assert (
        trace.restart().send(hit, by_sdk(chat(parent=hit), span(parent=hit, start=2, end=3))).totals.cost == 0
    )
    outer = chat(end=30)
    inner = chat(tokens=NO_USAGE, parent=outer), chat(parent=outer, start=2, end=3)
    totals = priced().send(outer, by_sdk(*inner)).totals
    assert (totals.cost, totals.model_calls, totals.unpriced_calls) == (ONE, 2, 1)


def test_an_agents_lifetime_total_is_not_billed_in_a_turn_with_no_call(priced):
    turn = agent({"gen_ai.agent.name": "helper", "gen_ai.request.model": "m"}, tokens=(6100, 310))
    totals = priced().send(request(turn, scope="strands.telemetry.tracer")).totals
    assert (totals.cost, totals.input_tokens) == (0, 0)
    both = request(turn, chat(tokens=NO_USAGE, parent=turn), scope="strands.telemetry.tracer")
    assert priced().send(both).totals.unpriced_calls == 1


def test_a_second_instance_bills_no_reading_of_another_runs_response():
    same, root = with_id("chatcmpl-0123456789abcdef"), span(end=30)
    readings = [chat(same, parent=root, start=at, end=at + 1) for at in (5, 10)]
    first = Processed([request(chat(same)), request(root, *readings)])
    later = [each for each in spans_in(*first.sent_on) if each.trace_id == root.trace_id]
    assert Processed([request(*later)]).metric("collector_cost_usd_total") == 0


def test_an_id_in_an_answer_joins_no_calls_that_lack_usage(priced):
    root, body = span(end=30), {"output.value": '{"id": "order-0123456789abcdef"}'}
    calls = [chat(body, tokens=NO_USAGE, parent=root, start=at, end=at + 1) for at in (0, 5)]
    assert priced().send(root, *calls).totals.unpriced_calls == 2


def test_the_polls_of_a_response_are_one_call(priced):
    root, body = span(end=30), {"output.value": '{"id": "resp_0123456789abcdef", "status": "queued"}'}
    polls = [chat(body, tokens=NO_USAGE, parent=root, start=at, end=at + 1) for at in (0, 5)]
    totals = priced().send(root, *polls, chat(body, parent=root, start=9, end=10)).totals
    assert (totals.cost, totals.model_calls, totals.unpriced_calls) == (ONE, 1, 0)


def test_an_answer_that_a_framework_rejected_is_the_call_that_the_sdk_saw(priced):
    root = span(end=30)
    rejected = chat(parent=root, end=10, error="1 validation error for Person")
    totals = priced().send(root, rejected, by_sdk(chat(tokens=NO_USAGE, parent=root, start=1, end=9))).totals
    assert (totals.cost, totals.model_calls, totals.unpriced_calls) == (ONE, 1, 0)


def test_a_late_span_prices_a_call_that_had_no_price(priced):
    for outer in (chat(tokens=NO_USAGE), agent(tokens=(1000, 100))):
        trace = priced().send(outer)
        assert trace.totals.unpriced_calls == 1
        totals = trace.send(by_sdk(chat(parent=outer))).totals
        assert (totals.cost, totals.unpriced_calls, totals.input_tokens, totals.model_calls) == (
            ONE,
            0,
            1000,
            1,
        )


def test_a_late_total_over_forgotten_calls_is_not_billed(priced):
    root = agent({"model": "m"}, tokens=(1000, 100))
    trace = priced(remembered=1).send(chat(parent=root), span(parent=root, start=2, end=3))
    assert trace.send(root).totals.cost == ONE


def random_run(rng):
    """The requests of a run, a span each, and the number of real calls and their input tokens."""
    root = span(end=1000)
    requests, inputs, clock = [request(root)], [], itertools.count(1, 5)
    for _ in range(rng.randint(1, 3)):
        starts = [next(clock) for _ in range(rng.randint(1, 4))]
        counts = [rng.choice([(1000, 100), (rng.randint(1, 5000), rng.randint(5, 500))]) for _ in starts]
        total = rng.choice([None, tuple(map(sum, zip(*counts, strict=True)))])
        owner = agent({"model": "m"}, total, parent=root, start=starts[0], end=starts[-1] + 4)
        requests.append(request(owner))
        for start, tokens in zip(starts, counts, strict=True):
            parent = rng.choice([owner, span(parent=owner, start=start, end=start + 4)])
            ids = rng.choice([{}, with_id(f"r{start}")])
            call = chat(ids, tokens=tokens, parent=parent, start=start, end=start + 3)
            twin = chat(
                rng.choice([{}, ids]),
                tokens=tokens,
                parent=rng.choice([call, parent]),
                start=start + 1,
                end=start + 2,
            )
            requests += [request(parent), request(call), *rng.choice([[], [by_sdk(twin)]])]
            inputs.append(tokens[0])
    return requests, len(inputs), sum(inputs)


def test_totals_do_not_depend_on_order_or_resends(priced):
    rng, trace = random.Random(4), priced()
    for _ in range(100):
        requests, calls, tokens = random_run(rng)
        first = trace.restart().send(*requests).totals
        shuffled = rng.sample(requests, len(requests)) + rng.choices(requests, k=3)
        assert trace.restart().send(*shuffled).totals == first
        assert (first.model_calls, first.input_tokens) == (calls, tokens)


def test_a_late_span_never_counts_a_call_twice(priced):
    rng, trace = random.Random(5), priced()
    for _ in range(300):
        requests, calls, tokens = random_run(rng)
        whole = trace.restart().send(*requests).totals.cost
        rng.shuffle(requests)
        trace.restart()
        while requests:
            size = rng.randint(1, 5)
            trace.send(*requests[:size])
            del requests[:size]
        assert trace.count("collector_cost_usd_total") == pytest.approx(whole) == trace.totals.cost
        assert sum(trace.samples("gen_ai_client_token_usage", gen_ai_token_type="input")) == tokens
        assert len(trace.samples("gen_ai_client_operation_duration_seconds")) == calls


@pytest.mark.parametrize("inner_cache", [{}, {"gen_ai.usage.cache_read.input_tokens": 500}])
def test_the_outer_record_shows_that_the_inner_one_left_out_the_cache(priced, inner_cache):
    outer = chat({"gen_ai.usage.cache_read.input_tokens": 500}, tokens=(1500, 100), end=2)
    assert priced().send(outer, by_sdk(chat(inner_cache, parent=outer))).totals.cost == 0.00465


def test_the_whole_pipeline_has_the_same_totals_under_any_batching_and_sampling_rate():
    rng = random.Random(6)
    runs = [random_run(rng) for _ in range(20)]
    requests = [each for run in runs for each in run[0]]
    spend = set()
    for probability in (1, 0.3, 0):
        sent = rng.sample(requests, len(requests)) + rng.choices(requests, k=30)
        batches = []
        while sent:
            size = rng.randint(1, 40)
            batches.append(type(sent[0])(resource_spans=[each.resource_spans[0] for each in sent[:size]]))
            del sent[:size]
        sampling = {"probability": probability, "first_per_deployment": 0}
        result = Processed(batches, {"processors": {"sampling": sampling}})
        assert bool(result.spans) == bool(probability)
        assert result.metric("collector_tokens_total", token_type="input") == sum(run[2] for run in runs)
        spend.add(round(result.metric("collector_cost_usd_total"), 9))
    assert len(spend) == 1


def test_a_model_span_that_adds_up_the_calls_of_the_agents_beneath_it(priced):
    outer = chat(tokens=(2000, 200), end=9)
    worker = agent(parent=outer, end=8)
    calls = [chat(parent=worker, start=at, end=at + 1) for at in (1, 3)]
    assert priced().send(outer, worker, *calls).totals.cost == pytest.approx(2 * ONE)


def test_a_call_with_no_model_takes_that_of_its_agent(priced):
    root = agent({"model": "m"})
    assert (
        priced().send(root, span({"input_tokens": 1000, "output_tokens": 100}, parent=root)).totals.cost
        == ONE
    )


def test_a_small_call_to_another_model_does_not_erase_its_agents_total():
    root = agent({"model": "gpt-4.1"}, tokens=(900, 40))
    step = tool("classify", parent=root)
    result = Processed([request(root, step, chat(tokens=(300, 20), parent=step))])
    assert (result.of(root)["gen_ai.usage.cost"], result.of(root)["collector.cost.estimated"]) == (
        0.00212,
        "inferred",
    )


def test_more_parallel_calls_than_can_be_compared_are_right_or_marked(priced):
    root = span(end=30)
    outer, inner = ([chat(parent=root, start=start, end=10 - start) for _ in range(100)] for start in (0, 1))
    totals = priced().send(root, *outer, by_sdk(*inner)).totals
    assert totals.priced_calls - totals.estimated_calls <= 100 <= totals.priced_calls
