import pytest

from tests.genai.corpus import read_spans, recorded_runs
from tests.genai.harness import Trace
from tests.support.corpus import CORPUS


def billable():
    return [run for run in recorded_runs() if run[1].get("calls") and run[1]["usage_in_spans"]]


def test_every_billable_run_costs_what_the_provider_served():
    trace = Trace(cost={"prices": CORPUS / "prices.yaml"})
    for name, expected, spans in billable():
        head = trace.restart().process(read_spans(spans)).run.head
        assert head.added["collector.run.cost"] == pytest.approx(expected["cost_usd"], abs=1e-9), (
            name,
            expected,
        )
        assert trace.totals.unpriced_calls == 0


def test_every_run_has_the_category_of_its_scenario():
    trace = Trace()
    for name, expected, spans in recorded_runs():
        head = trace.restart().process(read_spans(spans)).run.head
        assert not trace.totals.violations
        if "category" in expected:
            assert head.added.get("collector.run.error_category") == expected["category"], (name, expected)


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_pass_for_each_span_counts_the_same_calls(newest_first):
    trace = Trace(cost={"prices": CORPUS / "prices.yaml"})
    for name, expected, spans in billable():
        trace.restart()
        for span in sorted(read_spans(spans), key=lambda span: span.facts.end, reverse=newest_first):
            trace.process([span])
        # The first record to come is billed, and two records of a call can differ by a token.
        assert trace.totals.cost == pytest.approx(expected["cost_usd"], abs=2e-5), (name, expected)
