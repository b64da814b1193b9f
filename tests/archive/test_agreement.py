"""In whatever order and however late spans come, every view of a run tells the same."""

import random
from collections import Counter

import pytest

from collector_svc.cli.views.output import dollars
from collector_svc.inspect.run_view import conclusions_of
from collector_svc.pipeline.history import decode_decision
from collector_svc.pipeline.work import run_of_fragment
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
            tailed[run_of_fragment(task.fragments[0])] = conclusions_of(decode_decision(outcome.decision))
        return result

    world.pipeline.process = followed
    pauses = set(rng.sample(range(len(requests)), 4)) | {len(requests) - 1}
    for number, request in enumerate(requests):
        world.accept(request)
        if number in pauses:
            world.stop()
    imported.write(world.batches["archive"])
    return world, tailed


def some_runs(rng, most):
    """The sample that stands in for the full corpus has fewer."""
    runs = recorded_runs()
    return rng.sample(runs, min(most, len(runs)))


def explanations(imported, *files):
    """For each run, the lines at its head, by their labels."""
    heads = (
        part.partition("\n\n")[0].splitlines()
        for part in f"\n{imported.ok('explain', *files)}".split("\nrun ")[1:]
    )
    return {title.split()[0]: dict(line.strip().split(None, 1) for line in lines) for title, *lines in heads}


def test_a_file_is_explained_as_it_is_archived(imported, tmp_path):
    sent = tmp_path / "sent.pb"
    chosen = some_runs(random.Random(9), 60)
    requests = (each for _, _, spans in chosen for each in spans)
    sent.write_bytes(b"".join(each.SerializeToString() for each in requests))
    imported.ok("process", "--archive", sent)
    archived, from_file = explanations(imported), explanations(imported, sent)
    assert len(archived) == len(from_file) == len(chosen)
    for trace, lines in from_file.items():
        # The archive adds the error's reason.
        assert archived[trace]["error"].startswith(lines.pop("error").partition(",")[0]), trace
        assert lines.items() <= archived[trace].items(), trace


@pytest.mark.parametrize("seed", range(4))
def test_the_archive_tail_explain_and_the_metrics_agree_about_every_run(imported, tmp_path, seed):
    rng = random.Random(seed)
    imported.configure({"processors": {"cost": {"prices": str(CORPUS / "prices.yaml")}}})
    requests = [each for _, _, spans in some_runs(rng, 40) for each in spans]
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
    verdicts = by_run("SELECT trace_id, error_category, violations FROM runs")
    explained = explanations(imported)
    assert runs.keys() == tailed.keys() == sent.keys() == explained.keys()
    for trace, (*totals, tool_calls) in runs.items():
        shown = tailed[trace]
        assert totals == pytest.approx([getattr(shown, name) or 0 for name in TOTALS]), trace
        assert calls.get(trace, (0, 0)) == pytest.approx((shown.model_calls, shown.cost or 0)), trace
        assert spans[trace] == pytest.approx((sent[trace], shown.model_calls, shown.cost or 0, tool_calls)), (
            trace
        )
        assert verdicts[trace] == (shown.error_category or 0, shown.violations or 0), trace
        said = explained[trace]
        assert said["totals"].startswith(f"{shown.spans} span"), trace
        assert said["cost"].startswith(dollars(shown.cost)) and said["error"].startswith(
            shown.error_category or "none"
        )
    cost, tokens = (
        sum(getattr(each, name) or 0 for each in tailed.values()) for name in ("cost", "output_tokens")
    )
    assert cost > 0 and world.metric("collector_cost_usd_total") == pytest.approx(cost)
    assert world.metric("collector_tokens_total", token_type="output") == tokens
