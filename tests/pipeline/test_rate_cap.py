import pytest

from collector_svc.otlp.tracestate import NEVER, threshold_in
from tests.support.offline import config_from
from tests.support.spans import span, trace_id
from tests.support.world import World


def world_with(tmp_path, **sampling):
    sampling = {"max_runs_per_second": 20, "first_per_deployment": 0} | sampling
    return World(
        tmp_path,
        config_from({"processors": {"sampling": sampling}, "service": {"runs": {"root_grace": "0"}}}),
    )


def play(world, per_second, seconds, make=span):
    before = len(world.spans)
    for _ in range(4 * seconds):
        world.send(*(make() for _ in range(per_second // 4)))
        world.wait(0.25)
    return world.spans[before:]


def weighted(spans):
    return sum(NEVER / (NEVER - threshold_in(each.trace_state)) for each in spans)


def test_the_rate_is_capped_and_weights_give_the_true_count(tmp_path):
    world = world_with(tmp_path)
    assert len(play(world, 16, 5)) == 80
    play(world, 200, 4)
    kept = play(world, 200, 20)
    assert len(kept) == pytest.approx(20 * 20, rel=0.15)
    assert weighted(kept) == pytest.approx(200 * 20, rel=0.15)
    world.wait(30)
    assert len(play(world, 16, 5)) == 80


def test_keep_rules_are_not_capped_and_use_none_of_it(tmp_path):
    world = world_with(tmp_path)
    assert len(play(world, 200, 2, lambda: span(error="x"))) == 400
    assert len(play(world, 16, 1)) == 16


def test_the_cap_holds_behind_another_sampler(tmp_path):
    world, states = world_with(tmp_path), iter(range(10**6))

    def sampled_at_a_quarter():
        return span(trace=trace_id(0.7501 + next(states) * 0.618034 % 1 * 0.2499), trace_state="ot=th:c")

    play(world, 100, 4, sampled_at_a_quarter)
    kept = play(world, 100, 10, sampled_at_a_quarter)
    assert len(kept) == pytest.approx(20 * 10, rel=0.15)
    assert weighted(kept) == pytest.approx(4 * 100 * 10, rel=0.15)
