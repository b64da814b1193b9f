import pytest
from pydantic import ValidationError

from collector_svc.processors.errors.processor import Errors
from tests.support.spans import chat, log, request, span
from tests.support.trace import Trace, agent, tool

ERRORS = "collector_errors_total"
FINISH = "gen_ai.response.finish_reasons"


def raised(kind, message="", **fields):
    return chat(
        events={"exception": {"exception.type": kind, "exception.message": message}}, error=message, **fields
    )


def evaluation(name, score):
    return {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": score}


def verdict(trace, built):
    added = trace.added(built)
    return added.get("collector.error.category"), added.get("collector.error.reason")


@pytest.mark.parametrize(
    ("built", "category", "reason"),
    [
        (raised("openai.RateLimitError"), "provider", "rate_limit"),
        (
            raised("ThrottlingException", "Too many tokens, please wait before trying again."),
            "provider",
            "rate_limit",
        ),
        (
            raised("ClientError", "429 RESOURCE_EXHAUSTED. Resource has been exhausted (e.g. check quota)."),
            "provider",
            "rate_limit",
        ),
        (chat({"error.type": "APITimeoutError"}), "provider", "timeout"),
        (chat({"http.response.status_code": 529}, error=""), "provider", "server"),
        (raised("AccessDeniedException"), "provider", "auth"),
        (chat(error="Connection error."), "provider", "connection"),
        (tool("t", attributes={"error.type": "tool_error"}), "provider", "tool"),
        (tool("t", attributes={"gen_ai.tool.status": "error"}), "provider", "tool"),
        (raised("ValidationException", "order 429 is malformed"), "provider", "other"),
        (chat({"schema_valid": False}), "format", "schema"),
        (raised("langchain_core.exceptions.OutputParserException"), "format", "parse"),
        (raised("pydantic_core.ValidationError"), "format", "schema"),
        (chat({FINISH: ["MALFORMED_FUNCTION_CALL"]}), "format", "tool_arguments"),
        (raised("ValidationException", "Input is too long for requested model."), "cost", "context_overflow"),
        (
            raised("Error", "prompt is too long. It starts: 'invalid JSON, content filter'"),
            "cost",
            "context_overflow",
        ),
        (chat({"error.type": "400", "error.code": "context_length_exceeded"}), "cost", "context_overflow"),
        (raised("RateLimitError", "429 - {'code': 'insufficient_quota'}"), "cost", "quota"),
        (raised("RateLimitError", "Budget has been exceeded! Current cost: 5"), "cost", "budget"),
        (chat({FINISH: ["max_tokens"]}), "cost", "truncated"),
        (chat(events={"gen_ai.choice": {"finish_reason": "max_tokens"}}), "cost", "truncated"),
        (chat({"output.value": '{"choices": [{"finish_reason": "length"}]}'}), "cost", "truncated"),
        (chat({"token_budget": 1099}), "cost", "token_budget"),
        (chat({"cost_budget": 0.0001}), "cost", "cost_budget"),
        (span({"guardrail_triggered": True}), "safety", "guardrail"),
        (span({"injection_detected": "true"}), "safety", "injection"),
        (chat({FINISH: ["SAFETY"]}), "safety", "content_filter"),
        (chat({FINISH: ["guardrail_intervened"]}), "safety", "guardrail"),
        (
            raised("BadRequestError", "filtered due to the content management policy"),
            "safety",
            "content_filter",
        ),
        (raised("agents.InputGuardrailTripwireTriggered"), "safety", "guardrail"),
        (span({"eval_score": 0.49}), "content", "evaluation"),
        (span(events={"gen_ai.evaluation.result": evaluation("relevance", 0.1)}), "content", "evaluation"),
        (span({"gen_ai.evaluation.score.label": "Fail"}), "content", "evaluation"),
        # The first row that matches wins.
        (chat({"schema_valid": False, "eval_score": 0}, error="boom"), "provider", "other"),
        (chat({"schema_valid": False, FINISH: ["length"]}), "format", "schema"),
        (chat({"guardrail_triggered": True, FINISH: ["length"]}), "cost", "truncated"),
        (chat({"guardrail_triggered": True, "eval_score": 0}), "safety", "guardrail"),
    ],
)
def test_signals_that_are_errors(built, category, reason):
    trace = Trace().send(built)
    assert verdict(trace, built) == (f"{category}_error", reason)
    assert trace.added(built)["collector.run.error_category"] == f"{category}_error"
    assert trace.count(ERRORS) == trace.count(ERRORS, reason=reason) == 1


@pytest.mark.parametrize(
    "built",
    [
        chat({"error.type": "", "http.response.status_code": 200}),
        chat({"schema_valid": True}),
        chat({FINISH: ["tool_calls"], "token_budget": 1100, "cost_budget": 1}),
        chat(
            {"output.value": '{"choices": [{"message": {"content": "\\"finish_reason\\": \\"length\\""}}]}'}
        ),
        span({"guardrail_triggered": False}),
        span({"eval_score": 0.5}),
        raised("langgraph.errors.GraphInterrupt", "(Interrupt(value='Approve the refund? rate limit'),)"),
        span(error="GraphInterrupt((Interrupt(value='ok?'),))"),
    ],
)
def test_signals_that_are_not_errors(built):
    trace = Trace().send(built)
    assert (verdict(trace, built), trace.totals.error_category, trace.count(ERRORS)) == (
        (None, None),
        None,
        0,
    )
    assert not trace.spans[built.span_id].facts.failure


def test_a_refusal_is_counted_once_and_is_an_error_only_if_an_evaluation_says_so():
    outer = chat({FINISH: ["content_filter"]})
    inner = chat({"anthropic.message.stop_reason": "refusal"}, parent=outer)
    trace = Trace().send(outer, request(inner, scope="sdk"))
    assert (trace.totals.error_category, trace.count("collector_model_refusals_total")) == (None, 1)
    assert (
        trace.send(log(attributes=evaluation("helpful", 0), of=outer)).totals.error_category
        == "content_error"
    )


@pytest.mark.parametrize("order", ["together", "child first", "parent first"])
def test_a_parent_that_passes_on_a_failure_is_not_a_second_error(order):
    root = agent(error="step failed")
    step = span(parent=root, end=2)
    call = raised("RateLimitError", parent=step)
    trace = Trace()
    for batch in {
        "together": [[root, step, call]],
        "child first": [[call], [step, root]],
        "parent first": [[root, step], [call]],
    }[order]:
        trace.send(*batch)
    assert (trace.count(ERRORS), trace.totals.error_reason) == (1, "rate_limit")
    assert verdict(trace, call) == ("provider_error", "rate_limit")
    assert order == "parent first" or verdict(trace, root) == (None, None)


def test_a_parent_s_own_failure_is_a_second_error():
    root = agent({"error.type": "JSONDecodeError"})
    trace = Trace().send(root, tool("t", parent=root, error="no such order"))
    assert (trace.count(ERRORS, origin="tool"), trace.count(ERRORS, category="format_error")) == (1, 1)


def test_a_call_s_records_and_requests_are_one_error_with_the_best_reason():
    outer = raised("BadRequestError", "prompt is too long", end=3)
    inner = chat({"error.type": "invalid_request_error"}, parent=outer, error="", end=2)
    post = span({"http.status_code": 400}, parent=inner, error="")
    trace = Trace().send(outer, request(inner, post, scope="sdk"))
    assert trace.count(ERRORS) == trace.count(ERRORS, reason="context_overflow", origin="model") == 1
    assert len(trace.samples("gen_ai_client_operation_duration_seconds", error_type="context_overflow")) == 1


def test_a_404_is_not_a_model_s_failure():
    trace = Trace().send(span({"http.response.status_code": 404}, error=""))
    assert trace.count(ERRORS) == trace.count(ERRORS, origin="other") == 1


def test_the_run_is_named_after_its_earliest_failure_that_no_retry_recovered():
    root = agent()
    limited = raised("RateLimitError", parent=root)
    retry = chat(parent=root, start=2, end=3)
    blocked = span({"guardrail_triggered": True}, parent=root, start=4, end=5)
    assert Trace().send(root, limited, blocked).totals.error_category == "provider_error"
    assert Trace().send(root, limited, retry).totals.error_category == "provider_error"
    trace = Trace().send(root, limited, retry, blocked)
    assert (trace.totals.error_category, trace.totals.guardrail_triggered) == ("safety_error", True)
    assert trace.count(ERRORS, recovered="true") == trace.count(ERRORS, recovered="false") == 1


def test_another_tool_s_success_is_not_a_retry():
    root = agent()
    trace = Trace().send(root, tool("a", parent=root, error="boom"), tool("b", parent=root, start=2, end=3))
    assert trace.count(ERRORS, recovered="false") == 1


def test_each_evaluation_has_its_threshold_and_direction():
    settings = {
        "eval_threshold": "70%",
        "evaluations": {"Toxicity": {"threshold": 0.2, "direction": "lower_is_better"}},
    }
    for name, score, result in (
        ("toxicity", 0.1, "pass"),
        ("toxicity", 0.9, "fail"),
        ("x", 0.6, "fail"),
        ("x", 0.7, "pass"),
    ):
        call = chat()
        trace = Trace(errors=settings).send(call).send(log(attributes=evaluation(name, score), of=call))
        assert trace.totals.error_category == ("content_error" if result == "fail" else None)
        assert (trace.totals.evaluations, trace.count("collector_evaluations_total", result=result)) == (
            {name: score},
            1,
        )


@pytest.mark.parametrize(
    ("on_root", "settings"),
    [({"token_budget": 2000}, None), ({}, {"token_budget": 2000}), ({}, {"cost_budget": 0.0003})],
)
def test_a_budget_is_broken_once_by_the_late_call_that_crosses_it(on_root, settings):
    root = agent(on_root)
    trace = Trace(errors=settings).send(root, chat(parent=root))
    assert trace.totals.error_category is None
    trace.send(chat(parent=root)).send(chat(parent=root))
    assert (trace.totals.error_category, trace.count(ERRORS)) == ("cost_error", 1)


def test_users_add_signatures():
    signatures = [
        {"category": "safety_error", "reason": "pii", "messages": "leak of \\w+"},
        {"category": "none", "types": "Pause*"},
    ]
    leak, pause = raised("Error", "Leak of emails"), raised("app.PauseRun")
    trace = Trace(errors={"signatures": signatures}).send(leak, pause)
    assert (verdict(trace, leak), verdict(trace, pause)) == (("safety_error", "pii"), (None, None))
    with pytest.raises(ValidationError, match="not a valid RE2 pattern"):
        Errors.Settings(signatures=[{"category": "none", "messages": "("}])


def test_an_earlier_instance_s_verdict_stands_only_where_it_redacted_the_evidence():
    earlier = {"collector.error.category": "cost_error", "collector.error.reason": "quota"}
    redacted, healthy = (
        chat(earlier, error="<REDACTED>"),
        chat(earlier | {"collector.run.error_category": "cost_error"}),
    )
    assert verdict(Trace().send(redacted), redacted) == ("cost_error", "quota")
    added = Trace().send(healthy).added(healthy)
    assert [added[key] for key in (*earlier, "collector.run.error_category")] == [None] * 3


@pytest.mark.parametrize(
    ("feedback", "negative"),
    [("thumbs_down", True), (-1, True), (False, True), ("positive", False), (5, False)],
)
def test_user_feedback(feedback, negative):
    assert Trace().send(span({"user_feedback": feedback})).totals.negative_feedback is negative
    assert Trace().send(log(attributes={"user_feedback": feedback})).totals.negative_feedback is negative


@pytest.mark.parametrize(
    ("exception", "kind", "reason"),
    [
        ("KeyError", 2, "application"),
        ("openai.InternalServerError", 2, "server"),
        ("Oops", 3, "server"),
        ("Oops", 2, "application"),
        ("sqlalchemy.exc.TimeoutError", 2, "application"),
    ],
)
def test_a_bug_in_a_handler_is_not_blamed_on_a_provider(exception, kind, reason):
    raised = {
        "exception": {
            "exception.type": exception,
            "exception.message": "'content_filter'" if exception == "KeyError" else "no",
        }
    }
    handler = span({"http.response.status_code": 500}, events=raised, error="", kind=kind)
    assert verdict(Trace().send(handler), handler) == ("provider_error", reason)


def test_a_threshold_of_its_own_wins_over_an_evaluations_label():
    scored = chat(evaluation("toxicity", 0.4) | {"gen_ai.evaluation.score.label": "pass"})
    own = {"evaluations": {"toxicity": {"threshold": 0.2, "direction": "lower_is_better"}}}
    assert Trace().send(scored).totals.error_category is None
    assert Trace(errors=own).send(scored).totals.error_category == "content_error"
