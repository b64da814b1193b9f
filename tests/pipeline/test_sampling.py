import pytest

from tests.support.offline import config_from
from tests.support.spans import attributes, chat, log, span, trace_id
from tests.support.world import World

LUCKY, UNLUCKY = 0.99, 0.01


@pytest.fixture
def new_world(tmp_path):
    def make(service=None, **sampling):
        settings = {"probability": 0.25, "first_per_deployment": 0} | sampling
        return World(tmp_path, config_from({"processors": {"sampling": settings}, "service": service or {}}))

    return make


@pytest.fixture
def world(new_world):
    return new_world()


def root(luck=UNLUCKY, attributes=None, **fields):
    return span(attributes, trace=trace_id(luck), **fields)


def rule_of(world, top):
    return next(
        (
            attributes(each).get("collector.sampling.rule")
            for each in world.of(top)
            if each.span_id == top.span_id
        ),
        None,
    )


def test_a_run_is_decided_only_after_its_roots_grace(world):
    top = root(LUCKY)
    world.send(top)
    world.wait(5)
    world.send(span(parent=top))
    assert not world.spans
    world.wait(1)
    assert [each.trace_state for each in world.spans] == ["ot=th:c"] * 2
    assert world.metric("collector_decisions_total") == 1


@pytest.mark.parametrize(
    ("rule", "child"),
    [
        ("errors", lambda top: chat(parent=top, error="rate limit")),
        ("denied", lambda top: span({"kind": "policy.check", "policy_decision": "deny"}, parent=top)),
        ("expensive", lambda top: chat(parent=top, tokens=(100_000, 2_000_000))),
        ("negative_feedback", lambda top: span({"user_feedback": "negative"}, parent=top)),
        (None, lambda top: chat({"user_feedback": "positive"}, parent=top)),
    ],
)
def test_built_in_rules_keep_a_run_whatever_its_luck(world, rule, child):
    top = root()
    world.send(top, child(top))
    world.wait(6)
    assert rule_of(world, top) == rule
    assert [each.trace_state for each in world.spans] == (["ot=th:0"] * 2 if rule else [])


def test_a_violation_keeps_a_run(world):
    top = root()
    world.send(top, *(span({"kind": "tool.call", "tool": f"t{n}"}, parent=top) for n in range(60)))
    world.wait(6)
    assert rule_of(world, top) == "violations"


def test_users_rules_add_replace_thin_out_and_drop(new_world):
    world = new_world(
        keep=[
            {"name": "expensive", "when": "run.cost > 5"},
            {"name": "checkout", "when": "run.name == 'checkout'", "probability": "50%"},
        ],
        drop=[{"name": "health", "when": "run.name.startsWith('GET /health')"}],
    )
    tops = [
        root(),
        root(0.6, name="checkout"),
        root(0.4, name="checkout"),
        root(LUCKY, name="GET /health"),
        root(name="GET /health", error="down"),
    ]
    world.send(*tops, chat(parent=tops[0], tokens=(100_000, 2_000_000)))
    world.wait(6)
    assert [rule_of(world, top) for top in tops] == [None, "checkout", None, None, "errors"]
    assert world.of(tops[1])[0].trace_state == "ot=th:8"
    assert world.metric("collector_runs_total", decision="drop", rule="health") == 1


def test_upstream_sampling_state_is_respected(world):
    explicit = root(trace_state="ot=rv:ffffffffffffff,vendor=a:1")
    stricter, failed = root(LUCKY, trace_state="ot=th:f"), root(0.6, trace_state="ot=th:8", error="x")
    world.send(explicit, stricter, failed)
    world.wait(6)
    states = [world.of(each)[0].trace_state for each in (explicit, stricter, failed)]
    assert states == ["ot=th:c;rv:ffffffffffffff,vendor=a:1", "ot=th:f", "ot=th:8"]


def test_the_first_runs_of_each_deployment_are_kept_and_remembered_over_a_restart(new_world):
    world = new_world(first_per_deployment=3)

    def kept(count, version="1", prompt="a"):
        tops = [root(attributes={"prompt.version": prompt}) for _ in range(count)]
        world.send(*tops, resource={"service.version": version})
        world.wait(6)
        return sum(rule_of(world, top) == "first_per_deployment" for top in tops)

    assert kept(2) == 2
    world.restart()
    assert [kept(5), kept(5), kept(5, version="2"), kept(5, prompt="b")] == [1, 0, 3, 3]


def test_two_workers_cannot_both_take_a_deployments_last_place(new_world):
    world = new_world(first_per_deployment=1)
    world.send(root(), root())
    world.store.advance(world.now + 6)
    jobs = [world.store.dispatch([run], world.now) for run in world.store.assembler.take(0, 2**20, 2)]
    one, other = ((each, world.pipeline.process(each.job)) for each in jobs)
    assert world.store.claim(*one) and not world.store.claim(*other)


@pytest.mark.parametrize("restart", [False, True])
def test_a_late_child_follows_its_run_and_its_cost_counts_once(world, restart):
    kept, dropped = root(LUCKY), root()
    world.send(kept, dropped)
    world.wait(6)
    late = [chat(parent=top, tokens=(10**6, 0)) for top in (kept, dropped)]
    for _ in range(2):
        if restart:
            world.restart()
        world.send(*late)
        world.wait(6)
    assert [each.trace_state for each in world.of(kept)] == ["ot=th:c"] * 2 and not world.of(dropped)
    assert world.metric("collector_cost_usd_total") == pytest.approx(0.3)
    assert (
        world.metric("collector_runs_total")
        == world.metric("collector_spans_dropped_total", reason="duplicate")
        == 2
    )


def test_a_slow_healthy_run_that_ends_in_an_error_is_kept_whole(world):
    top = root()
    for _ in range(15):
        world.send(chat(parent=top))
        world.wait(20)
    world.send(chat(parent=top, error="timeout"))
    world.wait(20)
    world.send(top)
    world.wait(6)
    assert len(world.of(top)) == 17 and world.metric("collector_decisions_total") == 1


def test_a_remote_parent_that_never_comes_is_not_waited_out(world):
    never, comes = root(LUCKY), root(LUCKY)
    world.send(*(span(parent=top, flags=0x300) for top in (never, comes)))
    world.wait(20)
    assert not world.spans
    world.send(comes)
    world.wait(10)
    assert (len(world.of(never)), len(world.of(comes))) == (1, 2)
    assert world.metric("collector_decisions_total", cause="remote_root") == 1


def test_a_rootless_run_is_decided_when_idle_and_its_earliest_span_speaks_for_it(world):
    top = root(LUCKY)
    first = span(parent=top, start=0)
    world.send(chat(parent=top, start=1, end=2), first)
    world.wait(299)
    assert not world.spans
    world.wait(1)
    assert rule_of(world, first) == "probability"


@pytest.mark.parametrize("news", ["span", "evaluation"])
def test_late_bad_news_brings_back_the_whole_run_with_nothing_counted_twice(world, news):
    top = root()
    call = chat(parent=top, tokens=(10**6, 0))
    world.send(top, call)
    world.send(log("a prompt", of=call))
    world.wait(6)
    world.send(span(parent=top))
    world.wait(500)
    assert not world.spans and not world.logs
    world.restart()
    evaluation = {"gen_ai.evaluation.name": "faithfulness", "gen_ai.evaluation.score.value": 0.1}
    world.send(
        span(parent=top, error="x")
        if news == "span"
        else log(None, evaluation, of=call, event_name="gen_ai.evaluation.result")
    )
    world.wait(6)
    assert (len(world.spans), len(world.logs)) == ((4, 1) if news == "span" else (3, 2))
    assert {each.trace_state for each in world.spans} == {"ot=th:0"} and rule_of(world, top) == "errors"
    assert sum(attributes(each).get("gen_ai.usage.cost", 0) for each in world.spans) == pytest.approx(0.15)
    assert world.metric("collector_cost_usd_total") == pytest.approx(0.15)
    assert (world.metric("collector_errors_total"), world.metric("collector_spans_revived_total")) == (1, 3)
    assert world.database.one("SELECT count(*) FROM intake") == 0


def test_after_the_second_chance_the_run_stays_dropped_and_the_miss_is_counted(world):
    top = root()
    world.send(top)
    world.wait(6)
    world.wait(601)
    assert world.database.one("SELECT count(*) FROM intake") == 0
    for _ in range(2):
        world.send(span(parent=top, error="x"))
        world.wait(6)
    assert not world.spans
    assert (world.metric("collector_second_chance_missed_total"), world.metric("collector_errors_total")) == (
        1,
        2,
    )


def test_dry_run_labels_and_drops_nothing(new_world):
    world = new_world(dry_run=True)
    tops = [root(), root(LUCKY)]
    world.send(*tops)
    world.wait(6)
    assert [attributes(world.of(top)[0])["collector.sampling.decision"] for top in tops] == ["drop", "keep"]
    assert {each.trace_state for each in world.spans} == {"ot=th:0"}


def test_ten_times_more_error_runs_than_the_store_holds_are_all_accounted_for(new_world):
    world = new_world({"limits": {"disk": "1MiB"}})
    acknowledged = refused = 0
    for batch in range(100):
        accepted = world.send(
            *(chat({"gen_ai.prompt": "x" * 4000}, parent=root(), error="x") for _ in range(10))
        )
        acknowledged, refused = acknowledged + 10 * accepted, refused + (not accepted)
        if batch % 20 == 0:
            world.wait(0.1)
    assert refused and world.metric("collector_decisions_total", cause="pressure")
    world.wait(300)
    assert len(world.spans) == acknowledged


def test_an_endless_run_and_a_huge_one_go_in_parts_while_short_ones_arrive(new_world):
    world = new_world({"runs": {"max_age": "1m"}})
    endless, huge, short = root(LUCKY), root(LUCKY), []
    for second in range(200):
        short.append(root(LUCKY))
        world.send(span(parent=endless), short[-1], span({"gen_ai.prompt": "x" * 10**6}, parent=huge))
        if second % 50 == 0:
            world.wait(50)
    assert world.of(endless) and world.of(short[100])
    world.wait(60)
    assert len(world.spans) == 600
    assert world.largest_job < 20 * 2**20


def test_heavy_churn_never_flips_a_kept_run_to_dropped(new_world):
    world = new_world({"limits": {"disk": "2MiB"}})
    top = root()
    world.send(top, span(parent=top, error="x"))
    for _ in range(15):
        world.wait(6)
        world.send(*(chat() for _ in range(300)), span(parent=top))
    world.wait(6)
    assert world.database.one("SELECT count(*) FROM decisions") < 1000  # most were forgotten
    assert len(world.of(top)) == 17
