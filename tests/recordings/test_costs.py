import functools
import json

import pytest

from tests.support.corpus import CORPUS, parse_line
from tests.support.spans import spans_in
from tests.support.trace import Trace


@functools.cache
def recorded_runs():
    """For each run: its file, what the mock provider says of it, and a request for each of its spans."""
    runs = []
    for name, file in json.loads((CORPUS / "expected.json").read_text()).items():
        requests = {}
        for message in map(parse_line, (CORPUS / name).read_bytes().splitlines()):
            for outer, inner in [(a, b) for a in message.resource_spans for b in a.scope_spans]:
                for span in inner.spans:
                    scopes = [{"scope": inner.scope, "spans": [span]}]
                    alone = type(message)(
                        resource_spans=[{"resource": outer.resource, "scope_spans": scopes}]
                    )
                    requests.setdefault(span.trace_id.hex(), []).append(alone)
        runs += [(name, expected, requests[trace_id]) for trace_id, expected in file["traces"].items()]
    return runs


def billable():
    return [run for run in recorded_runs() if run[1].get("calls") and run[1]["usage_in_spans"]]


def test_no_recorded_run_breaks_an_invariant():
    trace = Trace()
    for name, _, spans in recorded_runs():
        assert not trace.restart().send(*spans).totals.violations, name


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_pass_for_each_span_counts_the_same_calls(newest_first):
    trace = Trace(cost={"prices": CORPUS / "prices.yaml"})
    for name, expected, spans in billable():
        trace.restart()
        for span in sorted(
            spans, key=lambda each: spans_in(each)[0].end_time_unix_nano, reverse=newest_first
        ):
            trace.send(span)
        # The first record to come is billed, and two records of a call can differ by a token.
        assert trace.totals.cost == pytest.approx(expected["cost_usd"], abs=2e-5), (name, expected)
