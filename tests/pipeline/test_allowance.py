import pytest

from collector_svc.pipeline import allowance
from tests.support.offline import processed
from tests.support.spans import chat, span

LARGE = {"gen_ai.prompt": "x" * allowance.SMALL_RUN_BYTES}


def test_a_run_with_too_many_events_keeps_its_spans_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(allowance, "MAX_EVENTS", 30)
    events = {f"step{number}": {} for number in range(20)}
    root = span(LARGE, events=events)
    done = processed(root, span(parent=root, events=events))
    assert sorted((len(each.events), each.dropped_events_count) for each in done.spans) == [(8, 12), (20, 0)]
    assert done.metric("collector_oversized_total") == 12


def test_a_run_with_too_many_keys_is_still_priced(monkeypatch):
    monkeypatch.setattr(allowance, "MAX_KEYS", 10)
    root = span(LARGE | {f"first{number}": 1 for number in range(10)})
    call = chat({f"later{number}": 1 for number in range(5)}, parent=root, tokens=(10**6, 0))
    done = processed(root, call)
    assert done.span(call).dropped_attributes_count == done.metric("collector_oversized_total") == 5
    assert done.of(root)["collector.run.cost"] == pytest.approx(0.15)
