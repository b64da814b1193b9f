import json
import os
import pty
import subprocess

import pytest

from tests.archive.harness import conversation, run, trace_of
from tests.support.service import COMMAND
from tests.support.spans import chat, span

REASONS = {
    "poor": ["evaluation"],
    "unfaithful": ["evaluation"],
    "guarded": ["guardrail"],
    "disliked": ["negative_feedback"],
    "unapproved": ["violation"],
    "approved_too_late": ["violation"],
    "unfamiliar": ["unfamiliar topic"],
}


def test_each_threshold_queues_its_run_and_keeps_it_at_any_sampling(shop):
    queue = json.loads(shop.sampled.process("review", "list", "--format", "json"))
    expected = {trace_of(shop.runs[name]): reasons for name, reasons in REASONS.items()}
    assert {row["trace_id"]: row["reasons"] for row in queue} == expected
    assert set(expected) <= {trace_id for (trace_id,) in shop.sampled.sql("SELECT trace_id FROM spans")}
    assert shop.sampled.sql("SELECT count(*) FROM runs WHERE sampling_rule = 'review'") == [(2,)]


def test_a_low_score_is_no_reason_where_lower_is_better(imported):
    imported.configure(
        {"processors": {"errors": {"evaluations": {"toxicity": {"direction": "lower_is_better"}}}}}
    )
    mild, toxic = (
        run(call={"eval_score": score, "gen_ai.evaluation.name": "toxicity"}) for score in (0.1, 0.9)
    )
    imported.add(*mild, *toxic)
    assert [row["trace_id"] for row in imported.json("review", "list")] == [trace_of(toxic)]


def test_a_reviewer_sees_question_answer_scores_and_spans(shop):
    shown = shop.whole.ok("review", "show", trace_of(shop.runs["poor"])[:12])
    for part in (
        "Is it in stock?",
        "Yes.",
        "eval_score 0.55",
        "handle_request",
        "  chat gpt-4o-mini",
        "pending",
    ):
        assert part in shown
    assert "\x1b" not in shop.whole.ok("review", "show", trace_of(shop.runs["hostile"]))


def test_verdicts_leave_the_queue_and_make_a_golden_dataset(shop, shop_copy):
    poor, guarded, disliked = (trace_of(shop.runs[name]) for name in ("poor", "guarded", "disliked"))
    shop_copy.ok("review", "reject", poor)
    shop_copy.ok(
        "review",
        "correct",
        poor,
        "--answer",
        "-",
        "--note",
        "Checked the shelf",
        stdin="Sold out until May.\n",
    )
    shop_copy.ok("review", "confirm", guarded)
    shop_copy.ok("review", "reject", disliked)
    assert len(shop_copy.json("review", "list")) == len(REASONS) - 3
    assert len(shop_copy.json("review", "list", "--all")) == len(REASONS)
    examples = [json.loads(line) for line in shop_copy.ok("review", "export").splitlines()]
    assert [(each["trace_id"], each["verdict"], each["question"], each["expected"]) for each in examples] == [
        (poor, "corrected", "Is it in stock?", "Sold out until May."),
        (guarded, "confirmed", "Where is my order?", "On its way."),
        (disliked, "rejected", "Where is my order?", None),
    ]
    assert examples[0]["input"][0] == {"role": "system", "content": "Be brief."}
    assert b"Sold out" not in shop_copy.everything()


def test_on_a_terminal_review_asks_about_each_run(shop_copy):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "review", "--config", shop_copy.config_path]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        os.write(ours, b"what\nc\ns\ne\nA better answer\nq\n")
        shown = b""
        while b" left." not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert process.returncode == 0 and b"2 reviewed, 5 left." in shown
    assert [row["status"] for row in shop_copy.json("review", "list", "--all")][:4] == [
        "confirmed",
        "pending",
        "corrected",
        "pending",
    ]


def test_a_bad_trace_id_is_explained(shop):
    assert "no run with trace id ffff" in shop.whole.fails("review", "confirm", "ffff")
    assert "more than one" in shop.whole.fails("review", "show", "01")
    assert "hex digits" in shop.whole.fails("review", "show", "' OR true --")


def _agent_then_classifier(own, score=None):
    root = span(
        {"gen_ai.operation.name": "invoke_agent"} | own | ({} if score else {"eval_score": 0.2}), end=3
    )
    return [
        root,
        chat(conversation("Context: none. Is it in stock?", "Yes, it is."), parent=root, model="gpt-4o"),
        chat(conversation("Classify this transcript: Yes, it is.", "positive"), parent=root, start=2, end=3),
        *([span(score, parent=root, start=3, end=3)] if score else []),
    ]


@pytest.mark.parametrize("score", [None, {"eval_score": 0.2}, {"user_feedback": "thumbs_down"}])
@pytest.mark.parametrize(
    "own",
    [
        conversation("Is it in stock?", "Yes, it is."),
        {"input.value": "Is it in stock?", "output.value": "Yes, it is."},
        {"input.value": '{"question": "Is it in stock?"}', "output.value": '{"answer": "Yes, it is."}'},
    ],
)
def test_the_dataset_has_the_scored_spans_question_and_not_a_later_classifiers(imported, own, score):
    spans = _agent_then_classifier(own, score)
    imported.add(*spans)
    assert "Classify" not in imported.ok("review", "show", trace_of(spans))
    imported.ok("review", "confirm", trace_of(spans))
    example = json.loads(imported.ok("review", "export"))
    assert (example["question"], example["expected"], example["model"]) == (
        "Is it in stock?",
        "Yes, it is.",
        "gpt-4o",
    )
    assert example["input"][-1]["content"] == "Context: none. Is it in stock?"


def test_a_verdict_names_its_reviewer_but_not_on_disk_or_to_the_subject(imported, monkeypatch):
    first, second = (run({"user.id": "customer-1"}, call={"eval_score": 0.2}) for _ in range(2))
    imported.add(*first, *second)
    monkeypatch.setenv("COLLECTOR_REVIEWER", "reviewer-one")
    imported.ok("review", "confirm", trace_of(first))
    imported.ok("review", "reject", trace_of(second), "--reviewer", "reviewer-two")
    examples = map(json.loads, imported.ok("review", "export").splitlines())
    assert [each["reviewer"] for each in examples] == ["reviewer-one", "reviewer-two"]
    assert json.loads(imported.ok("review", "export", "--status", "rejected"))["trace_id"] == trace_of(second)
    (row,) = imported.json("review", "list", "--reviewed-by", "reviewer-one")
    assert (row["trace_id"], row["status"]) == (trace_of(first), "confirmed")
    assert b"reviewer-one" not in imported.everything()
    assert "reviewer-one" not in imported.ok("subject", "export", "customer-1")


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["list", "--reason", "guardrail"], ["guarded"]),
        (["--evaluation", "faithfulness", "list"], ["unfaithful"]),
        (
            ["list", "--reason", "unfamiliar topic", "--service", "shop", "--until", "2026-09-22"],
            ["unfamiliar"],
        ),
        (["list", "--service", "shop' OR true --"], []),
        (["list", "--since", "2026-09-22"], []),
    ],
)
def test_the_queue_can_be_filtered(shop, words, names):
    listed = [row["trace_id"] for row in shop.whole.json("review", *words)]
    assert listed == [trace_of(shop.runs[name]) for name in names]


def _judge(root):
    step = span({"eval_score": 0.1}, name="evaluate", parent=root, start=4, end=5)
    return [step, chat(conversation("Rate this answer.", "0.1"), parent=step, start=4, end=5)]


_RESULT = {"gen_ai.evaluation.score.value": 0.1, "gen_ai.response.id": "chatcmpl-1"}


@pytest.mark.parametrize(
    ("of_root", "first", "second", "more", "wanted"),
    [
        (None, {}, {}, _judge, "Second?"),
        (None, {"user_feedback": "thumbs_down"}, {"eval_score": 0.99}, None, "First?"),
        (None, {"gen_ai.response.finish_reasons": ["content_filter"]}, {"eval_score": 0.99}, None, "First?"),
        (None, {"user_feedback": "thumbs_up"}, {"user_feedback": "thumbs_down"}, None, "Second?"),
        ({"gen_ai.evaluation.result": _RESULT}, {"gen_ai.response.id": "chatcmpl-1"}, {}, None, "First?"),
    ],
)
def test_review_shows_the_call_that_the_run_was_queued_for(imported, of_root, first, second, more, wanted):
    root = span(events=of_root, end=5)
    calls = [
        chat(conversation(question, "Yes.") | own, parent=root, start=at, end=at + 1)
        for at, (question, own) in enumerate((("First?", first), ("Second?", second)))
    ]
    imported.add(root, *calls, *(more(root) if more else ()))
    assert f"Question\n  {wanted}" in imported.ok("review", "show", root.trace_id.hex())
