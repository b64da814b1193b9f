"""In whatever order and however late spans come, every view of a run tells the same."""

import random
from collections import Counter

import pytest

from collector_svc.cli.views.terminal import dollars
from collector_svc.inspect.live.contents import shown_decision, trace_of_fragment
from tests.recordings.test_costs import recorded_runs
from tests.support.corpus import CORPUS
from tests.support.spans import spans_in
from tests.support.world import World

TOTALS = "spans", "model_calls", "input_tokens", "output_tokens", "cost", "unpriced_calls", "estimated_calls"


def delivered(imported, directory, requests, rng):
    """Returns the world, and the last that `tail` says of each run."""
    world, tailed = World(directory, imported.archive.config), {}
    process = world.pipeline.process

    def followed(job):
        result = process(job)
        for task, outcome in zip(job.tasks, result.outcomes, strict=True):
            tailed[trace_of_fragment(task.fragments[0]).hex()] = shown_decision(outcome.decision)
        return result

    world.pipeline.process = followed
    pauses = set(rng.sample(range(len(requests)), 4)) | {len(requests) - 1}
    for number, request in enumerate(requests):
        world.accept(request)
        if number in pauses:
            world.stop()
    imported.write(world.batches["archive"])
    return world, tailed


@pytest.mark.parametrize("seed", range(4))
def test_the_archive_tail_explain_and_the_metrics_agree_about_every_run(imported, tmp_path, seed):
    rng = random.Random(seed)
    imported.configure({"processors": {"cost": {"prices": str(CORPUS / "prices.yaml")}}})
    requests = [each for _, _, spans in rng.sample(recorded_runs(), 40) for each in spans]
    requests += rng.sample(requests, 10)
    rng.shuffle(requests)
    world, tailed = delivered(imported, tmp_path / "state", requests, rng)
    sent = Counter(trace.hex() for trace, _ in {(s.trace_id, s.span_id) for s in spans_in(*requests)})

    def by_run(query):
        return {trace: tuple(value or 0 for value in row) for trace, *row in imported.sql(query)}

    runs = by_run(f"SELECT trace_id, {', '.join(TOTALS)}, tool_calls FROM runs")
    calls = by_run("SELECT trace_id, count(*) FILTER (is_call), sum(cost) FROM calls GROUP BY 1")
    spans = by_run(
        "SELECT trace_id, count(*), count(*) FILTER (is_call AND kind <> 'tool'), sum(cost),"
        " count(*) FILTER (is_call AND kind = 'tool') FROM spans GROUP BY 1"
    )
    explained = {part.split()[0]: part for part in ("\n" + imported.ok("explain")).split("\nrun ")[1:]}
    assert runs.keys() == tailed.keys() == sent.keys() == explained.keys()
    for trace, (*totals, tool_calls) in runs.items():
        shown = tailed[trace]
        assert totals == pytest.approx([getattr(shown, name) or 0 for name in TOTALS]), trace
        assert calls.get(trace, (0, 0)) == pytest.approx((shown.model_calls, shown.cost)), trace
        assert spans[trace] == pytest.approx((sent[trace], shown.model_calls, shown.cost, tool_calls)), trace
        assert not shown.cost or f"cost       {dollars(shown.cost)}" in explained[trace]
    cost, tokens = (
        sum(getattr(each, name) for each in tailed.values()) for name in ("cost", "output_tokens")
    )
    assert cost > 0 and world.metric("collector_cost_usd_total") == pytest.approx(cost)
    assert world.metric("collector_tokens_total", token_type="output") == tokens
