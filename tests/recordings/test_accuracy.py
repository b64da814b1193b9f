"""Costs and categories of whole recordings, against the ledger of the mock provider that served them."""

import copy
import functools
import json
import lzma
from collections import defaultdict

import pytest

from tests.support.corpus import CORPUS, FULL_CORPUS, SAMPLE, parse_line
from tests.support.offline import Processed
from tests.support.spans import attributes

WIDE = FULL_CORPUS.with_name("corpus-wide")
WIDER = FULL_CORPUS.with_name("corpus-more")
MORE = SAMPLE.with_name("more")
PRICES = {"cost": {"prices": str(SAMPLE / "prices.yaml")}}
needs_wide = pytest.mark.skipif(not WIDE.is_dir(), reason="the wider corpus is not beside the checkout")
FOLDERS = [
    pytest.param(CORPUS, id="corpus"),
    pytest.param(WIDE, id="corpus-wide", marks=needs_wide),
    pytest.param(WIDER, id="corpus-more", marks=needs_wide),
    pytest.param(MORE, id="more"),
]


def read(path):
    packed = path.with_name(f"{path.name}.xz")
    return lzma.decompress(packed.read_bytes()) if packed.exists() else path.read_bytes()


@functools.cache
def _parsed(path):
    return [parse_line(line) for line in read(path).splitlines()]


def requests_in(folder, *names):
    """Copies, which the caller may change."""
    return [copy.deepcopy(each) for name in names for each in _parsed(folder / name)]


@functools.cache
def expected_of(folder):
    return json.loads(read(folder / "expected.json"))


def config_for(errors):
    return {"processors": PRICES | {"redaction": {"errors": errors}}}


@functools.cache
def _processed(folder, errors):
    names = sorted(path.name.removesuffix(".xz") for path in folder.glob("*.jsonl*"))
    return Processed(
        requests_in(folder, *(name for name in names if ".metrics." not in name)), config_for(errors)
    )


def processed(folder, errors="outline"):
    return _processed(folder, errors)


def by_run(result):
    runs = defaultdict(list)
    for record in (*result.spans, *result.logs):
        runs[record.trace_id.hex()].append(attributes(record))
    return runs


def cost_of(records):
    return sum(each.get("gen_ai.usage.cost", 0) for each in records)


def is_marked(records):
    return any(
        key in each for each in records for key in ("collector.cost.unpriced", "collector.cost.estimated")
    )


@functools.cache
def runs_of(folder):
    """Each with the records of any other trace that has the same calls."""
    runs = by_run(processed(folder))
    listed = [
        (name, *each) for name, file in expected_of(folder).items() for each in file.get("traces", {}).items()
    ]
    for _, trace_id, expected in listed:
        runs[expected.get("same_calls_as")] += runs[trace_id]
    return [
        (f"{name} {expected['scenario']}", expected, runs[trace_id])
        for name, trace_id, expected in listed
        if "same_calls_as" not in expected
    ]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_run_whose_usage_was_recorded_has_its_exact_cost_and_seldom_a_mark(folder):
    runs = [run for run in runs_of(folder) if run[1]["usage_in_spans"]]
    wrong = [
        (name, records) for name, true, records in runs if abs(cost_of(records) - true["cost_usd"]) > 1e-9
    ]
    # Of a call in two traces, the first record is billed, though the second may be fuller.
    assert [name for name, records in wrong if "counts_differ" not in str(records)] == []
    assert sum(is_marked(records) for _, _, records in runs) < 0.02 * len(runs)


@pytest.mark.parametrize("folder", FOLDERS)
def test_any_other_run_is_marked_unless_its_calls_left_no_span(folder):
    for name, true, records in runs_of(folder):
        has_calls = any(
            key in each for each in records for key in ("gen_ai.request.model", "gen_ai.usage.cost")
        )
        assert abs(cost_of(records) - true["cost_usd"]) < 1e-9 or is_marked(records) or not has_calls, name


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_run_has_the_category_of_its_scenario(folder):
    for name, true, records in runs_of(folder):
        found = next((each[key] for each in records if (key := "collector.run.error_category") in each), None)
        assert found == true.get("category", found), name


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("errors", ["outline", "redact"])
def test_a_second_instance_finds_the_costs_and_errors_that_the_first_did(folder, errors):
    first = processed(folder, errors)
    second = Processed(first.sent_on, config_for(errors))
    for name in ("errors", "unpriced_calls", "estimated_calls", "cost_usd"):
        assert second.metric(f"collector_{name}_total") == pytest.approx(
            first.metric(f"collector_{name}_total")
        ), name


@needs_wide
@pytest.mark.parametrize(
    "names",
    [
        ["claude-code.logs.jsonl"],
        ["claude-code-traces.logs.jsonl"],
        ["claude-code-traces.traces.jsonl"],
        ["claude-code-traces.traces.jsonl", "claude-code-traces.logs.jsonl"],
        ["claude-code.logs.jsonl", "claude-code.logs.jsonl"],
        ["codex.logs.jsonl"],
    ],
    ids=" and ".join,
)
def test_a_coding_agents_files_give_its_total_alone_and_together(names):
    file = expected_of(WIDE)[names[0]]
    # Codex wrote no record at all of one run.
    unlogged = sum(run["cost_usd"] for run in file.get("runs_without_traces", ()) if not run["usage_in_logs"])
    result = Processed(requests_in(WIDE, *names), {"processors": PRICES})
    records = [each for run in by_run(result).values() for each in run]
    assert cost_of(records) == pytest.approx(file["total_cost_usd"] - unlogged, abs=1e-9)
    assert result.metric("collector_cost_usd_total") == pytest.approx(cost_of(records))
    assert not is_marked(records)
