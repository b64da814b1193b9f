"""A score finds its run, and changes neither its time nor its cost."""

import pytest

from tests.support.offline import config_from, processed
from tests.support.spans import Span, attributes, chat, log, span
from tests.support.world import World

RESPONSE = "chatcmpl-9f3KxQ2mVb7LrT1w"
NONE_KEPT = {"sampling": {"probability": 0, "first_per_deployment": 0}}
EXPORTERS = {"file": {"signals": ["traces", "logs", "runs"]}}
FAILED = {"gen_ai.evaluation.name": "correctness", "gen_ai.evaluation.score.value": 0.1}


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, config_from({"processors": NONE_KEPT, "exporters": EXPORTERS}))
    yield made
    settle(made, 400)
    for items in ("spans", "log_records"):
        came = sum(made.metric(f"collector_{items}_{name}_total") for name in ("received", "revived"))
        went = sum(made.metric(f"collector_{items}_{name}_total") for name in ("sampled_out", "dropped"))
        assert came == went + len(made.spans if items == "spans" else made.logs)


def settle(world, seconds=6):
    for _ in range(4):
        world.wait(seconds)


def answered(response=RESPONSE):
    root = span({"gen_ai.operation.name": "invoke_agent", "user.id": "u-1"}, end=0.5)
    return [root, chat({"gen_ai.response.id": response}, parent=root, end=0.4)]


def link_to(target):
    return [Span.Link(trace_id=target.trace_id, span_id=target.span_id)]


def summaries(world, member):
    return [
        each for each in world.by_exporter["file"] if getattr(each, "trace_id", "") == member.trace_id.hex()
    ]


@pytest.mark.parametrize("wait", [0, 6])
@pytest.mark.parametrize("place", ["span", "event", "child", "log"])
def test_a_thumbs_down_from_another_request_queues_the_run_that_it_links_to(world, place, wait):
    run, given = answered(), {"user_feedback": "thumbs_down"}
    world.send(*run)
    world.wait(wait)
    events = {"feedback": given} if place == "event" else None
    rating = span(given if place == "span" else None, kind=2, events=events, links=link_to(run[0]))
    world.send(rating, *[span(given, parent=rating)] * (place == "child"))
    if place == "log":
        world.send(log(None, given, of=rating))
    settle(world)
    assert len(world.of(run[0])) == 2 and not world.of(rating)
    assert summaries(world, run[0])[-1].review_reasons == ["negative_feedback"]
    assert [each.review_reasons for each in summaries(world, rating)] == [None]
    assert [each.trace_id for each in world.logs] == [run[0].trace_id]


def test_a_consumers_own_score_does_not_follow_its_link_to_the_producer(world):
    producer = span(kind=4)
    consumer = span(FAILED, kind=5, links=link_to(producer))
    world.send(producer, consumer, chat(parent=consumer))
    settle(world)
    assert summaries(world, consumer)[-1].error_category == "content_error"
    assert summaries(world, producer)[-1].error_category is None
    assert attributes(world.of(producer)[0])["collector.sampling.rule"] == "linked"


@pytest.mark.parametrize("order", ["score last", "score first", "restart between", "stop between"])
@pytest.mark.parametrize("place", ["untraced log", "event in another trace"])
def test_a_score_with_only_a_response_id_joins_the_run_of_that_call(world, order, place):
    run, given = answered(), FAILED | {"gen_ai.response.id": RESPONSE}
    score = log(None, given) if place == "untraced log" else span(events={"gen_ai.evaluation.result": given})
    first, second = (run, [score]) if order in ("score last", "restart between") else ([score], run)
    world.send(*first)
    settle(world)
    if order == "stop between":
        world.stop()
    if "between" in order:
        world.restart()
    world.send(*second)
    settle(world)
    (record,) = world.logs
    assert (record.trace_id, record.span_id) == (run[0].trace_id, run[1].span_id)
    assert summaries(world, run[0])[-1].scores == {"correctness": 0.1} and len(world.of(run[0])) == 2
    assert world.metric("collector_evaluations_total") == world.metric("collector_errors_total") == 1


def test_each_of_an_evaluators_scores_goes_to_its_own_run(world):
    runs = [answered(f"{RESPONSE}{number}") for number in range(3)]
    events = {f"result {n}": FAILED | {"gen_ai.response.id": f"{RESPONSE}{n}"} for n in range(2)}
    evaluator = span(name="evaluate", events=events)
    world.send(*(each for run in runs for each in run))
    world.send(evaluator, chat({"gen_ai.response.id": "chatcmpl-OfTheEvaluator77"}, parent=evaluator))
    settle(world)
    assert [summaries(world, run[0])[-1].error_category for run in runs] == ["content_error"] * 2 + [None]
    assert summaries(world, evaluator)[-1].error_category is None


def test_a_score_whose_run_never_comes_is_delivered_and_counted(world):
    world.send(log(None, FAILED | {"gen_ai.response.id": RESPONSE}))
    settle(world)
    assert not world.logs
    settle(world, 301)
    assert [each.trace_id for each in world.logs] == [b""]
    assert (
        world.metric("collector_scores_without_run_total") == world.metric("collector_evaluations_total") == 1
    )


def test_an_id_that_many_responses_share_joins_none_of_them(world):
    run = answered("chatcmpl-417")
    world.send(*run)
    world.send(log(None, FAILED | {"gen_ai.response.id": "chatcmpl-417"}))
    settle(world)
    assert [each.trace_id for each in world.logs] == [b""] and not world.of(run[0])


def test_a_second_instance_counts_a_forwarded_score_once(tmp_path):
    first, second = (World(tmp_path / name, config_from({})) for name in "ab")
    run = answered()
    first.send(*run, span(FAILED, links=link_to(run[1])))
    settle(first)
    second.send(*first.spans)
    second.send(*first.logs)
    settle(second)
    assert first.metric("collector_evaluations_total") == second.metric("collector_evaluations_total") == 1
    assert len(second.logs) == 1


LATE = {"start": 240, "end": 254}
AFTERWARDS = {
    "feedback": lambda root: [span({"user_feedback": "negative"}, parent=root, **LATE)],
    "a remote feedback request": lambda root: [
        span({"user_feedback": "negative"}, parent=root, flags=0x300, **LATE)
    ],
    "a judge's call": lambda root: [chat(FAILED, parent=root, **LATE)],
    "an evaluator above a call": lambda root: [
        top := span(FAILED, name="evaluate", parent=root, **LATE),
        chat(parent=top, **LATE),
    ],
}


@pytest.mark.parametrize("wait", [0, 6, 4000])
@pytest.mark.parametrize("name", AFTERWARDS)
def test_a_late_score_changes_neither_the_duration_nor_the_cost(world, name, wait):
    run = answered()
    world.send(*run)
    world.wait(wait)
    world.wait(wait)
    world.send(*AFTERWARDS[name](run[0]))
    settle(world)
    last, one_call = summaries(world, run[0])[-1], processed(*answered()).metric("collector_cost_usd_total")
    assert last.end_time - last.start_time == 500_000 and last.review_reasons
    assert world.metric("collector_cost_usd_total") == one_call
    assert world.metric("collector_evaluation_cost_usd_total") == one_call * ("call" in name)
    assert world.metric("collector_run_duration_seconds_sum") == 0.5
    evaluating = [call for call in last.calls if call.operation == "evaluate"]
    assert [call.actor for call in evaluating] == [None] * ("call" in name)


@pytest.mark.parametrize("kind", ["tool", "scored call"])
def test_late_work_of_the_application_still_counts_though_it_is_scored(world, kind):
    run = answered()
    if kind == "tool":
        late = [top := span(FAILED | {"gen_ai.operation.name": "execute_tool"}, parent=run[0], **LATE)]
        late.append(chat(parent=top, **LATE))
    else:
        late = [chat(parent=run[0], events={"gen_ai.evaluation.result": FAILED}, **LATE)]
    world.send(*run, *late)
    settle(world)
    last = summaries(world, run[0])[-1]
    assert last.end_time - last.start_time == 254_000_000
    assert world.metric("collector_evaluation_cost_usd_total") == 0


@pytest.mark.parametrize(
    ("name", "is_evaluation"), [("evaluate", True), ("LLM judge", True), ("evaluate_loan", False)]
)
@pytest.mark.parametrize("wait", [0, 6])
def test_a_late_evaluator_is_known_by_its_name_before_its_score_has_come(world, name, is_evaluation, wait):
    run = answered()
    world.send(*run)
    settle(world)
    world.send(top := span(name=name, parent=run[0], **LATE))
    world.wait(wait)
    world.send(chat(parent=top, **LATE))
    settle(world)
    assert world.metric("collector_evaluation_cost_usd_total") == pytest.approx(0.00021 * is_evaluation)
    last = summaries(world, run[0])[-1]
    assert last.end_time - last.start_time == (500_000 if is_evaluation else 254_000_000)


@pytest.mark.parametrize("calls", [0, 1])
def test_a_trace_that_only_scores_another_is_no_run_of_the_application(world, calls):
    run = answered()
    top = span(FAILED, name="check", links=link_to(run[1]), **LATE)
    world.send(*run, top, *(chat(parent=top, **LATE) for _ in range(calls)))
    settle(world)
    assert world.metric("collector_run_duration_seconds_count") == 1
    assert world.metric("collector_cost_usd_total") == pytest.approx(0.00021)
    assert world.metric("collector_evaluation_cost_usd_total") == pytest.approx(0.00021 * calls)
    assert not any(each.genai for each in summaries(world, top))


@pytest.mark.parametrize("wait", [0, 6])
@pytest.mark.parametrize("failure", ["in the application", "that was retried"])
def test_a_failing_score_does_not_change_whether_its_run_failed(world, failure, wait):
    root = span(end=3, error="KeyError" if failure == "in the application" else None)
    tried = [chat(parent=root, end=0.5, error="Error code: 429")] if failure == "that was retried" else []
    world.send(root, *tried, call := chat(parent=root, start=1, end=2))
    world.wait(wait)
    world.send(log(None, FAILED, of=call))
    settle(world)
    assert summaries(world, root)[-1].error_reason == ("evaluation" if tried else "application")
    assert world.metric("collector_errors_total") == 2


def evaluation_of(graded, score=FAILED, **call):
    top = span(score, name="evaluate", parent=graded, start=1, end=2)
    return [top, chat(parent=top, start=1.1, end=1.9, **call)]


@pytest.mark.parametrize("wait", [0, 6])
@pytest.mark.parametrize("model", ["gpt-4o-mini", "gpt-4o"])
@pytest.mark.parametrize("holder", ["call", "agent"])
def test_an_evaluator_under_the_span_that_it_grades_is_billed_beside_it(world, holder, model, wait):
    root = span(end=0.5)
    graded = chat(
        {"gen_ai.operation.name": "invoke_agent"} if holder == "agent" else {}, parent=root, end=0.4
    )
    world.send(root, graded)
    world.wait(wait)
    world.send(*evaluation_of(graded, model=model, tokens=(2000, 100)))
    settle(world)
    assert world.metric("collector_cost_usd_total") == pytest.approx(0.00021)
    assert world.metric("collector_evaluation_cost_usd_total") == pytest.approx(
        {"gpt-4o-mini": 0.00036, "gpt-4o": 0.006}[model]
    )


@pytest.mark.parametrize("wait", [0, 6])
@pytest.mark.parametrize("fails", ["application", "evaluator"])
def test_an_evaluators_call_neither_fails_a_run_nor_recovers_it(world, fails, wait):
    own, theirs = (
        {"error": "Error code: 500"} if fails == each else {} for each in ("application", "evaluator")
    )
    root = span(end=0.5, **own)
    world.send(root, chat(parent=root, end=0.4, **own))
    world.wait(wait)
    world.send(*evaluation_of(root, None, **theirs))
    settle(world)
    last = summaries(world, root)[-1]
    assert (last.error_category, last.error_recovered) == (("provider_error", False) if own else (None, None))
