"""Reports on quality, and the gate for a rollout."""

import pytest

from tests.archive.harness import DAY, run, trace_of
from tests.support.spans import Span, attributes, chat, log, span


def scored(spans, score, by_judge=True, name="correctness"):
    given = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": score}
    return log(None, given | ({"collector.score.by_judge": True} if by_judge else {}), of=spans[1])


def add(archive, version, count=100, failing=0, disliked=0, **call):
    """Each run is judged. The application scores only those that it suspects, and fails them all."""
    runs = [
        run({"prompt.version": version} | ({"user_feedback": "negative"} if n < disliked else {}), call=call)
        for n in range(count)
    ]
    archive.add(*(each for spans in runs for each in spans))
    judged = [scored(spans, 0.1 if n < failing else 0.9) for n, spans in enumerate(runs)]
    archive.add(*judged, *(scored(spans, 0, by_judge=False) for spans in runs[-20:]))
    return runs


def test_correctness_is_estimated_from_the_judges_share_alone(imported):
    add(imported, "v1", failing=10, disliked=5)
    rows = {row["measure"]: row for row in imported.json("report", "quality")}
    failed, disliked = rows["failed correctness"], rows["negative feedback"]
    assert (failed["source"], failed["runs"], failed["rate"], disliked["rate"]) == (
        "the judge",
        100,
        0.1,
        0.05,
    )
    assert (failed["low"], failed["high"]) == pytest.approx((0.0552, 0.1744), abs=1e-4)  # Wilson's
    (objective,) = [row for row in imported.json("report", "slo") if row["slo"] == "correctness"]
    assert (objective["events"], objective["actual"]) == (100, 0.1)
    assert "5.5% to 17.4%" in imported.ok("report", "slo")
    assert imported.json("report", "quality", "--by", "prompt_version")[0]["prompt_version"] == "v1"


@pytest.mark.parametrize(
    ("change", "worse_in"),
    [
        ({"failing": 5}, None),
        ({"failing": 0}, None),
        ({"failing": 40}, "score: correctness, failed: correctness"),
        ({"failing": 5, "disliked": 30}, "negative feedback"),
        ({"failing": 5, "error": "Error code: 500"}, "error rate"),
        ({"failing": 5, "tokens": (1050, 100)}, None),
        ({"failing": 5, "tokens": (2000, 100)}, "cost per run"),
    ],
)
def test_the_gate_fails_only_what_is_clearly_worse(imported, change, worse_in):
    add(imported, "v1", failing=5)
    add(imported, "v2", **change)
    result = imported.call(["report", "compare", "v1", "v2", "--fail-if-worse"])
    assert (result.code or None) == (worse_in and f"v2 is worse than v1 in {worse_in}")


def test_the_gate_does_not_pass_for_lack_of_data(imported):
    add(imported, "v1")
    assert "cannot tell" in imported.fails("report", "compare", "v1", "v2-mistyped", "--fail-if-worse")


def test_the_judge_is_set_beside_reviewers(imported):
    runs = add(imported, "v1", count=30, failing=6)
    verdicts = ["reject"] * 4 + ["confirm"] * 2 + ["confirm"] * 3 + ["reject"]
    for spans, verdict in zip(runs, verdicts, strict=False):
        imported.ok("review", verdict, trace_of(spans))
    (row,) = imported.json("report", "judge")
    counts = {
        "reviewed": 10,
        "both_wrong": 4,
        "false_alarms": 2,
        "both_right": 3,
        "missed": 1,
        "agreement": 0.7,
    }
    assert counts.items() <= row.items()


def test_an_imported_score_finds_an_archived_call_by_its_response_id(imported):
    response = {"gen_ai.response.id": "chatcmpl-9f3KxQ2mVb7LrT1w"}
    imported.add(*(spans := run(call=response | {"error": "Error code: 500"})))
    imported.add(
        log(None, response | {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.2})
    )
    assert imported.sql("SELECT trace_id, error_category, scores FROM runs") == [
        (trace_of(spans), "provider_error", {"tone": 0.2})
    ]


@pytest.mark.parametrize("by", ["link", "response id"])
def test_erasure_takes_the_request_that_brought_a_persons_comment(imported, by):
    feedback = []
    for person in ("customer-1", "customer-2"):
        named = {"gen_ai.response.id": f"chatcmpl-9f3KxQ2mVb7L{person}"}
        imported.add(*(spans := run({"user.id": person}, call=named)))
        said = {"user_feedback": "negative", "gen_ai.evaluation.explanation": f"Wrong, says {person[-1]}"}
        link = {"trace_id": spans[0].trace_id, "span_id": spans[0].span_id}
        feedback.append(span(said, links=[link]) if by == "link" else span(said | named))
    imported.add(*feedback)
    imported.ok("subject", "erase", "customer-1")
    left = imported.ok("query", "FROM content", "--format", "json")
    assert "Wrong, says 2" in left and "Wrong, says 1" not in left


def judge_calls(count, **when):
    usage = attributes(chat(tokens=(5000, 50))) | {"gen_ai.evaluation.name": "correctness"}
    return [log(None, usage | {"gen_ai.usage.input_tokens": 5000 + n}, **when) for n in range(count)]


def test_neither_a_judge_nor_health_checks_water_a_regression_down(imported):
    for version, model, failing in (("1", "gpt-4o", 0), ("2", "gpt-4o-mini", 12)):
        runs = [
            run(call={"model": model} | ({"error": "Error code: 500"} if n < failing else {}))
            for n in range(40)
        ]
        imported.add(
            *(each for spans in runs for each in spans),
            *(span() for _ in range(400)),
            resource={"service.version": version},
        )
    imported.add(*judge_calls(160))
    for sides in (("gpt-4o", "gpt-4o-mini"), ("1", "2", "--by", "service.version")):
        rows = imported.json("report", "compare", *sides)
        assert [(row["runs"], row["value"]) for row in rows[:2]] == [(40, 0), (40, 0.3)]


def test_a_judge_is_not_taken_for_a_change_in_the_application(imported):
    imported.add(*run(start=-DAY), *run())
    imported.add(*judge_calls(3))
    rows = imported.json("report", "changes", "--since", "2026-09-21", "--until", "2026-09-22")
    changed = {row["cause"]: row["mostly"] for row in rows if row["change"]}
    assert "gpt-4o-mini (evaluation)" in str(changed) and not any("length" in cause for cause in changed)
    assert "of it went on evaluation" in imported.ok("report", "spend", "--by", "day")


@pytest.mark.parametrize("days_later", [None, 3], ids=["in its own trace", "in the run's"])
def test_an_evaluators_spend_counts_once_in_its_own_period_and_tenant(imported, days_later):
    spans, at = run(end=0.5), (days_later or 0) * DAY + 1
    links = [] if days_later else [Span.Link(trace_id=spans[0].trace_id, span_id=spans[1].span_id)]
    score = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 1.0}
    top = span(
        score, name="evaluate", parent=spans[0] if days_later else None, links=links, start=at, end=at + 1
    )
    call = chat(parent=top, model="gpt-4o", start=at, end=at + 1)
    for _ in range(2):
        imported.add(*spans, top, call, resource={"collector.tenant": "acme"})
    period = ("--since", f"2026-09-{21 + (days_later or 0)}", "--until", "2026-09-30")
    for by, name in (("actor", "(evaluation)"), ("collector.tenant", "acme (evaluation)")):
        rows = imported.json("report", "spend", "--by", by, *period)
        assert {row[by]: row["cost"] for row in rows}[name] == 0.0035


def test_a_run_of_log_records_alone_has_their_attributes(imported):
    imported.add(log(None, attributes(chat())), resource={"service.version": "7"})
    (row,) = imported.json("report", "quality", "--by", "day,service.version", "--period", "day")
    assert (row["service.version"], row["measure"]) == ("7", "negative feedback")
