"""Each destination samples for itself, and a kept run keeps the runs that it links to."""

import random
from collections import Counter

import pytest

from collector_svc.settings.errors import UserError
from tests.support.offline import config_from
from tests.support.spans import Span, attributes, chat, span, trace_id
from tests.support.world import World

SHARES = {"sampling": 0.1, "sampling/half": 0.5, "sampling/all": 1}


def config(**processors):
    policies = {name: {"probability": share, "first_per_deployment": 0} for name, share in SHARES.items()}
    exporters = {f"file/{at}": {"path": f"{at}.jsonl", "sampling": name} for at, name in enumerate(SHARES)}
    return config_from({"processors": policies | processors, "exporters": exporters})


@pytest.fixture
def world(tmp_path):
    return World(tmp_path, config())


def received(world):
    return [world.by_exporter[f"file/{at}"] for at in range(3)]


def test_each_has_its_own_share_and_threshold_and_totals_count_once(world):
    roots = [span(trace=trace_id((number + 0.5) / 100)) for number in range(100)]
    world.send(*roots, *(chat(parent=root) for root in roots))
    world.wait(6)
    assert [len(spans) for spans in received(world)] == [20, 100, 200]
    assert [{each.trace_state for each in spans} for spans in received(world)] == [
        {"ot=th:e666"},
        {"ot=th:8"},
        {"ot=th:0"},
    ]
    assert (
        world.metric("collector_tokens_total") == 100 * 1100 and world.metric("collector_runs_total") == 100
    )
    sampled_out = [
        world.metric("collector_spans_sampled_out_total", exporter=f"file/{at}") for at in range(3)
    ]
    assert sampled_out == [180, 100, 0]


def test_each_labels_a_run_with_its_own_rule(tmp_path):
    world = World(tmp_path, config(sampling={"keep": [{"name": "mine", "when": "true"}]}))
    world.send(span(trace=trace_id(0.9)))
    world.wait(6)
    rules = [attributes(spans[0])["collector.sampling.rule"] for spans in received(world)]
    assert rules == ["mine", "probability", "probability"]


def test_every_destination_gets_a_run_whole_and_once_or_not_at_all(world):
    chance, sent, failed = random.Random(3), [], set()
    roots = [span(trace=trace_id(chance.random())) for _ in range(40)]
    world.send(*roots)
    sent += roots
    for _ in range(12):
        late = [
            span(parent=root, error="x" if chance.random() < 0.1 else None)
            for root in chance.sample(roots, 8)
        ]
        failed |= {each.trace_id for each in late if each.status.code}
        world.send(*late, *chance.sample(sent, 2))
        sent += late
        world.wait(chance.choice([1, 6]))
        if chance.random() < 0.3:
            world.restart()
    world.wait(6)
    world.wait(6)
    assert failed
    for spans, share in zip(received(world), SHARES.values(), strict=True):
        kept = failed | {
            each.trace_id for each in roots if int.from_bytes(each.trace_id[-7:]) >= (1 - share) * 2**56
        }
        assert Counter(each.span_id for each in spans) == Counter(
            s.span_id for s in sent if s.trace_id in kept
        )


@pytest.mark.parametrize("producer_is", ["open", "decided with it", "dropped", "gone", "elsewhere"])
def test_a_kept_run_keeps_those_that_it_links_to_while_they_can_be_had(world, producer_is):
    top = span(trace=trace_id(0))
    first = span(trace=trace_id(0))
    producer = span(parent=top, links=[Span.Link(trace_id=first.trace_id, span_id=first.span_id)])
    consumer = span(error="x", links=[Span.Link(trace_id=top.trace_id, span_id=producer.span_id)])
    if producer_is != "elsewhere":
        world.send(first, producer, *[top] * (producer_is != "open"))
    for _ in range(2):
        world.wait({"dropped": 6, "gone": 700}.get(producer_is, 0))
    world.send(consumer)
    world.wait(6)
    if producer_is == "open":
        world.send(top)
    for _ in range(4):
        world.wait(6)
    can_be_had = producer_is not in ("gone", "elsewhere")
    assert [len(spans) for spans in received(world)] == [1 + 3 * can_be_had] * 2 + [
        1 + 3 * (producer_is != "elsewhere")
    ]
    assert len(world.store.assembler) == 0


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"exporters": {"file": {"sampling": "sampling/al"}}, "processors": {"sampling/all": {}}},
            "sampling/all",
        ),
        ({"processors": {"sampling/few": {"probability": "1%"}}}, "no exporter uses it"),
        ({"processors": {"sampling/all": {}}, "service": {"pipeline": ["sampling/all"]}}, "sampling key"),
    ],
)
def test_a_policy_that_would_not_apply_is_an_error(sections, message):
    with pytest.raises(UserError, match=message):
        config_from(sections)
