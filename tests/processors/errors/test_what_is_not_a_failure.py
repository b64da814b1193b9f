import pytest

from tests.support.spans import chat, span
from tests.support.trace import Trace, tool

HANDLED = {"exception": {"exception.type": "KeyError", "exception.message": "no such key"}}
LOOKUP = {"http.request.method": "GET", "http.response.status_code": 404}


def errors_of(*spans):
    totals = Trace().send(*spans).totals
    return totals.errors, totals.error_category


@pytest.mark.parametrize(
    "make",
    [
        lambda root: span(parent=root, events=HANDLED),
        lambda root: tool("search", parent=root, events=HANDLED),
        lambda root: chat(parent=root, events=HANDLED),
        lambda root: span(LOOKUP, parent=root, error=""),
    ],
)
def test_what_the_application_dealt_with_is_a_failure_only_if_the_run_fails(make):
    good, bad = span(end=9), span(end=9, error="")
    assert errors_of(good, make(good)) == (0, None)
    assert errors_of(bad, make(bad)) == (1, "provider_error")


@pytest.mark.parametrize(
    "make",
    [
        lambda root: span(LOOKUP | {"http.request.method": "POST"}, parent=root, error=""),
        lambda root: span(LOOKUP | {"http.response.status_code": 503}, parent=root, error=""),
        lambda root: tool("fetch", attributes=LOOKUP, parent=root, error=""),
        lambda root: span({"kind": "model.invoke", "model": "gpt-4o"}, parent=root, events=HANDLED),
    ],
)
def test_other_faults_count_in_a_run_that_ends_well(make):
    root = span(end=9)
    assert errors_of(root, make(root)) == (1, "provider_error")


def test_a_tool_that_raised_and_was_called_again_keeps_its_category():
    root = span(end=9)
    first, again = tool("search", parent=root, events=HANDLED), tool("search", parent=root, start=2, end=3)
    totals = Trace().send(root, first, again).totals
    assert (totals.error_category, totals.error_recovered) == ("provider_error", True)


def test_a_cancellation_excuses_the_spans_that_failed_silently_around_it():
    root = span(end=9, error="")
    step = span(parent=root, end=8, error="")
    assert errors_of(root, step, chat({"error.type": "CancelledError"}, parent=step, error="")) == (0, None)


@pytest.mark.parametrize("cause", [None, "root", "call"])
def test_a_request_that_answers_500_is_one_error(cause):
    status = {"http.status_code": 500}
    root = span(status, end=9, error="", events=HANDLED if cause == "root" else None)
    spans = [
        root,
        span(status | {"asgi.event.type": "http.response.start"}, parent=root, start=8, end=9, error=""),
    ]
    spans += [chat(parent=root, error="prompt is too long")] * (cause == "call")
    assert errors_of(*spans) == (1, "cost_error" if cause == "call" else "provider_error")
