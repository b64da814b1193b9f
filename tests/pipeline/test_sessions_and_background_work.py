import math
from collections import Counter

import pytest

from collector_svc.otlp.tracestate import NEVER, randomness, threshold_for, threshold_in
from tests.support.offline import Processed, config_from, processed
from tests.support.spans import attributes, chat, log, request, span
from tests.support.world import World

BY_SESSION = {"probability": 0.25, "first_per_deployment": 0, "unit": "session"}
NONE_BY_CHANCE = {"processors": {"sampling": {"probability": 0, "first_per_deployment": 0}}}
CALL = 0.00021


def test_a_conversation_is_kept_or_dropped_whole_by_sidecars_that_share_nothing():
    keys = ["session.id", "gen_ai.conversation.id", "langfuse.session.id"]
    turns = Counter()
    for key in keys:
        sent = {(each := span({key: f"s{number}"})).span_id: (number, each) for number in range(400)}
        kept = processed(*(each for _, each in sent.values()), sampling=BY_SESSION).spans
        turns.update(sent[each.span_id][0] for each in kept)
    assert set(turns.values()) == {3} and 70 < len(turns) < 130


@pytest.mark.parametrize("upstream", [1, 0.5])
def test_weights_stay_true_before_and_after_another_sampler(upstream):
    state = f"ot=th:{threshold_for(upstream):014x}"
    sent = [span({"session.id": f"s{number}"}, trace_state=state) for number in range(3000)]
    came = [each for each in sent if randomness(each.trace_id, "") >= threshold_for(upstream)]
    first = processed(*came, sampling=BY_SESSION).spans
    second = processed(*first, sampling={"probability": 0.06, "first_per_deployment": 0}).spans
    for kept in (first, second):
        assert all(
            randomness(each.trace_id, each.trace_state) >= threshold_in(each.trace_state) for each in kept
        )
        estimate = sum(NEVER / (NEVER - threshold_in(each.trace_state)) for each in kept)
        assert abs(estimate / 3000 - 1) < 3 / math.sqrt(len(kept))


def test_rules_see_severities_given_as_numbers_or_words():
    rule = {"name": "warned", "when": "run.max_severity >= 13"}
    for fields in ({"severity_number": 13}, {"severity_text": "warning"}, {"severity_number": 9}):
        root = span()
        settings = {"sampling": {"probability": 0, "first_per_deployment": 0, "keep": [rule]}}
        result = Processed([request(root), request(log("text", of=root, **fields))], {"processors": settings})
        assert len(result.spans) == (fields != {"severity_number": 9})


def background_run():
    root = span(end=1)
    return root, span(parent=root, name="agent", end=500)


def test_a_run_whose_agent_works_on_is_decided_when_it_is_whole(tmp_path):
    world, (root, agent) = World(tmp_path, config_from({})), background_run()
    world.send(root)
    for step in range(8):
        world.send(chat(parent=agent, start=2 + step, end=3 + step))
        world.wait(60)
        if step == 3:
            world.restart()
    assert not world.spans
    world.send(agent)
    world.wait(7)
    assert len(world.spans) == 10
    assert [
        attributes(each).get("collector.run.cost") for each in world.spans if not each.parent_span_id
    ] == [pytest.approx(8 * CALL)]
    assembler = world.store.assembler
    assert (
        len(assembler),
        assembler.size,
        assembler.memory,
        assembler.waiting_size,
        assembler.waiting_memory,
    ) == (0,) * 5


def test_spans_that_come_while_an_unfinished_run_is_looked_at_join_it(tmp_path):
    world, (root, agent) = World(tmp_path, config_from({})), background_run()
    world.send(root, chat(parent=agent, end=3))
    arrivals = [agent]
    world.during_a_job = lambda: arrivals and world.send(arrivals.pop())
    world.wait(7)
    world.wait(7)
    assembler = world.store.assembler
    assert len(world.spans) == 3 and (assembler.memory, assembler.waiting_size, assembler.waiting_memory) == (
        0,
        0,
        0,
    )


@pytest.mark.parametrize(("gap", "most_steps"), [(301, 2), (100, 38)])
def test_it_waits_only_within_the_limits(tmp_path, gap, most_steps):
    world, (root, agent) = World(tmp_path, config_from({})), background_run()
    world.send(root, chat(parent=agent, end=3))
    for _ in range(most_steps):
        world.wait(gap)
        if gap < 300:
            world.send(chat(parent=agent, end=3))
    assert root.span_id in {each.span_id for each in world.spans}


def test_a_parent_that_is_merely_lost_is_not_waited_for(tmp_path):
    world, root = World(tmp_path, config_from({})), span(end=9)
    world.send(root, chat(parent=span(parent=root)))
    world.wait(7)
    assert len(world.spans) == 2


def test_late_work_carries_the_totals_and_its_failure_reaches_the_error_rate(tmp_path):
    world, (root, agent) = World(tmp_path, config_from({})), background_run()
    agent.status.code = 2
    for batch in ([root, chat(parent=root)], [chat(parent=agent, end=50)], [agent]):
        world.send(*batch)
        world.wait(7)
    assert attributes(world.spans[-1])["collector.run.cost"] == pytest.approx(2 * CALL)
    assert attributes(world.spans[-1])["collector.run.error_category"] == "provider_error"
    assert world.metric("collector_run_duration_seconds_count", error_category="provider_error") == 1


def test_a_second_chance_lasts_from_the_last_activity(tmp_path):
    world, (root, agent) = World(tmp_path, config_from(NONE_BY_CHANCE)), background_run()
    agent.status.code = 2
    for each in (root, *(chat(parent=agent, end=9) for _ in range(5)), agent):
        world.send(each)
        world.wait(7)
        world.wait(400)
    assert len(world.spans) == 7 and not world.store.intake.parked_sizes.total()


def test_a_request_that_came_with_a_trace_context_is_waited_for_too(tmp_path):
    world, root = World(tmp_path, config_from({})), span(parent_span_id=b"upstream", flags=0x301)
    agent = span(parent=root, end=500)
    world.send(root, chat(parent=agent, end=3))
    world.wait(60)
    assert not world.spans
    world.send(agent)
    world.wait(7)
    assert len(world.spans) == 3
