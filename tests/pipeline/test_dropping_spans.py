import random

import pytest

from collector_svc.settings.errors import UserError
from tests.support.offline import config_from
from tests.support.spans import chat, span
from tests.support.world import World

RULE = 'span.name.endsWith("http send")'


@pytest.fixture
def world(tmp_path):
    exporters = {"file/some": {"drop_spans": RULE, "path": "some"}, "file/all": {"path": "all"}}
    return World(tmp_path, config_from({"exporters": exporters}))


def parents(spans):
    return {each.span_id: each.parent_span_id for each in spans}


def test_children_move_up_and_dropped_spans_still_count(world):
    root = span()
    noise = chat(name="GET http send", parent=root, error="timeout")
    child = span(parent=noise)
    world.send(root, noise, child)
    world.wait(7)
    assert parents(world.by_exporter["file/some"]) == {root.span_id: b"", child.span_id: root.span_id}
    assert len(world.by_exporter["file/all"]) == 3
    assert world.metric("collector_spans_dropped_total", exporter="file/some", reason="not_routed") == 1
    assert world.metric("collector_cost_usd_total") > 0 and world.metric("collector_errors_total") == 1


def test_a_root_that_matches_goes_only_with_its_whole_run(world):
    alone, needed = span(name="http send"), span(name="http send")
    world.send(alone, needed, child := span(parent=needed))
    world.wait(7)
    assert set(parents(world.by_exporter["file/some"])) == {needed.span_id, child.span_id}


def test_no_span_is_orphaned_in_whatever_order_and_passes_it_comes(world):
    chance, wanted = random.Random(1), set()
    for _ in range(60):
        spans = []
        for _ in range(7):
            parent = chance.choice(spans) if spans else None
            spans.append(span(name=chance.choice(["step", "http send"]), parent=parent))
        wanted |= {each.span_id for each in spans if each.name == "step"}
        chance.shuffle(spans)
        while spans:
            count = chance.randint(1, 4)
            world.send(*spans[:count])
            spans = spans[count:]
            world.wait(301)
            world.wait(301)
    sent = parents(world.by_exporter["file/some"])
    assert wanted <= sent.keys() and len(sent) < 0.85 * len(world.by_exporter["file/all"])
    assert set(sent.values()) <= {b"", *sent}


@pytest.mark.parametrize(
    ("rule", "said"),
    [("span.nmae == 'a'", "did you mean name"), ("name == 'a'", "span.name"), ("span.name", "true or false")],
)
def test_a_bad_rule_is_named(rule, said):
    with pytest.raises(UserError, match=said):
        config_from({"exporters": {"file": {"drop_spans": rule}}})
