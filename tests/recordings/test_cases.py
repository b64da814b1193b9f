import pytest

from tests.support.cases import cases, records_of
from tests.support.spans import attributes


def values(records, key):
    return [each[key] for each in records if key in each]


@pytest.mark.parametrize("case", cases("cost"), ids=lambda case: case["name"])
def test_a_call_has_its_true_cost_or_a_mark(case):
    (records, result), expect = records_of(case), case["expect"]
    unpriced, estimated = (values(records, f"collector.cost.{mark}") for mark in ("unpriced", "estimated"))
    cost = sum(values(records, "gen_ai.usage.cost"))
    assert cost == pytest.approx(expect.get("cost", cost), abs=1e-9)
    assert cost == pytest.approx(expect.get("cost_or_marked", cost), abs=1e-9) or unpriced or estimated
    assert len(unpriced) == expect.get("unpriced", len(unpriced) if "cost_or_marked" in expect else 0)
    assert all(text.encode() in result.bytes for text in expect.get("present", ()))


@pytest.mark.parametrize("case", cases("errors"), ids=lambda case: case["name"])
def test_an_error_has_its_category_and_counts_once(case):
    records, _ = records_of(case)
    found = {
        "category": next(iter(values(records, "collector.run.error_category")), None),
        "reason": next(iter(values(records, "collector.error.reason")), None),
        "unpriced": len(values(records, "collector.cost.unpriced")),
        "errors": len(values(records, "collector.error.category")),
    }
    assert case["expect"].items() <= found.items()


@pytest.mark.parametrize("case", cases("signals"), ids=lambda case: case["name"])
def test_logs_are_readable_without_prompts_and_an_error_keeps_its_run(case):
    (_, result), expect = records_of(case), case["expect"]
    found = {"spans": len(result.spans), "logs": len(result.logs)}
    found["present"] = [text for text in expect.get("present", ()) if text.encode() in result.bytes]
    found["absent"] = [text for text in expect.get("absent", ()) if text.encode() not in result.bytes]
    assert {key: found[key] for key in expect} == expect


@pytest.mark.parametrize("case", cases("privacy"), ids=lambda case: case["name"])
def test_what_is_personal_goes_and_what_is_harmless_stays(case):
    (records, result), expect = records_of(case), case["expect"]
    resources = [attributes(each.resource) for request in result.requests for each in request.resource_spans]
    text = result.bytes.decode(errors="ignore") + str(records + resources)
    assert [each for each in expect.get("absent", ()) if each.lower() in text.lower()] == []
    assert [each for each in expect.get("present", ()) if each not in text] == []
