"""Finds the question and answer that a review is about."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from collector_svc.answers.exchanges import (
    Exchange,
    exchange_of,
    is_readable,
    stored_fields,
)
from collector_svc.calls.scores import is_an_evaluator, is_negative
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_data, as_number, as_text
from collector_svc.genai.facts import MODEL, OTHER
from collector_svc.processors.errors.signatures import SAFETY_ERROR
from collector_svc.record.stored_run import Row, StoredRun

_MOST_CALLS_SEARCHED = 50
_RESPONSE_ID = "gen_ai.response.id"


def judged_exchange(run: StoredRun, dialect: Dialect) -> Exchange | None:
    """That of the span for which the run was queued. The run's last call may only label it."""
    by_id = {span["span_id"]: span for span in run.spans}
    scored = _span_at_issue(run, by_id, dialect)
    children = defaultdict(list)
    for span in run.spans:
        children[span["parent_span_id"]].append(span)
    seen: set[str] = set()
    # A score is often on a small span of its own, beneath the work that it is about.
    while scored and scored["span_id"] not in seen:
        calls = [each for each in _beneath(scored, children, seen) if each["kind"] == MODEL]
        calls.sort(key=lambda each: each["start_time"])
        is_a_judge = scored["parent_span_id"] in by_id and _only_evaluates(scored, dialect)
        if not is_a_judge and (exchange := _of_step(run, scored, calls, dialect)):
            return exchange
        scored = by_id.get(scored["parent_span_id"])
    root = next((span for span in run.spans if span["parent_span_id"] not in by_id), None)
    own = root and root["kind"] != MODEL and _own_exchange(run, root, dialect)
    judges, seen = (span for span in run.spans if span is not root and _only_evaluates(span, dialect)), set()
    judging = {each["span_id"] for span in judges for each in _beneath(span, children, seen)}
    calls = [each for each in run.model_calls if each["span_id"] not in judging] or run.model_calls
    answering = own and _answering(own, _exchanges(run, calls, dialect))
    last_first = (exchange_of(run, each, dialect) for each in reversed(calls))
    return answering or next(filter(None, last_first), None) or own or None


def _span_at_issue(run: StoredRun, by_id: dict[str, Row], dialect: Dialect) -> Row | None:
    reasons = run.summary.get("review_reasons") or ()
    scored = next((by_id[id_] for id_ in run.scored_spans if id_ in by_id), None)
    if scored:
        scored = _call_named_by(run, scored) or scored
    if scored and "evaluation" in reasons:
        return scored
    if "negative_feedback" in reasons:
        for span in run.spans:
            for holder in (span, *run.records_of(span)):
                if is_negative(
                    stored_fields(holder["attributes"], span["scope"], dialect).read("user_feedback")
                ):
                    return span
    return next((span for span in run.spans if span["error_category"] == SAFETY_ERROR), scored)


def _call_named_by(run: StoredRun, scored: Row) -> Row | None:
    """An evaluation's event may say which response it is about."""
    results = [each["attributes"] for each in run.records_of(scored) if "evaluation" in (each["name"] or "")]
    results.sort(key=lambda each: as_number(each.get("gen_ai.evaluation.score.value")) or 0)
    named = results[0].get(_RESPONSE_ID) if results else None
    return next(
        (call for call in run.model_calls if named and call["attributes"].get(_RESPONSE_ID) == named), None
    )


def _only_evaluates(span: Row, dialect: Dialect) -> bool:
    """The calls beneath such a span are a judge's, and not the application's."""
    fields = stored_fields(span["attributes"], span["scope"], dialect)
    kinds = (span["attributes"].get(key) for key in fields.keys("kind"))
    return is_an_evaluator(*map(as_text, kinds)) or (span["kind"] == OTHER and is_an_evaluator(span["name"]))


def _beneath(top: Row, children: dict[str, list[Row]], seen: set[str]) -> Iterator[Row]:
    waiting = [top]
    while waiting:
        span = waiting.pop()
        if span["span_id"] not in seen:
            seen.add(span["span_id"])
            waiting += children.get(span["span_id"], ())
            yield span


def _of_step(run: StoredRun, step: Row, calls: list[Row], dialect: Dialect) -> Exchange | None:
    own = _own_exchange(run, step, dialect)
    if own and own.answer and step["kind"] == MODEL:
        return own
    exchanges = _exchanges(run, calls, dialect)
    if own is None or own.answer is None:
        return next(reversed(exchanges), own)
    # The call that gave the answer has what a replay needs: the system prompt, the tools and their results.
    if call := _answering(own, exchanges):
        return replace(call, question=own.question, answer=own.answer)
    first = {key: step[key] or calls[0][key] for key in ("model", "request_model")} if calls else {}
    return replace(own, span=step | first)


def _exchanges(run: StoredRun, calls: list[Row], dialect: Dialect) -> list[Exchange]:
    return [found for call in calls[-_MOST_CALLS_SEARCHED:] if (found := exchange_of(run, call, dialect))]


def _answering(step: Exchange, calls: list[Exchange]) -> Exchange | None:
    """The call whose answer makes up most of the step's."""
    answer = (step.answer or "").strip()
    fitting = (
        call
        for call in reversed(calls)
        if (part := (call.answer or "").strip()) and part in answer and 2 * len(part) > len(answer)
    )
    return next(fitting, None)


def _own_exchange(run: StoredRun, span: Row, dialect: Dialect) -> Exchange | None:
    """A step that is no model call may hold a function's argument and result in place of messages."""
    found = exchange_of(run, span, dialect)
    if span["kind"] == MODEL:
        return found
    fields = stored_fields(span["attributes"], span["scope"], dialect)
    answer = _as_words(found.answer if found and found.answer else fields.read("output"))
    if found:
        return replace(found, answer=answer, is_in_words=found.is_in_words or not found.answer)
    question = _as_words(fields.read("input"))
    return (
        Exchange(span, [{"role": "user", "content": question}], [], question, answer, 0) if question else None
    )


def _as_words(value: object) -> str | None:
    """`{"question": "Why?"}` says no more than its one text."""
    data = as_data(value)
    while isinstance(data, dict | list):
        inner = [
            each for each in (data.values() if isinstance(data, dict) else data) if each not in ([], {}, None)
        ]
        if len(inner) != 1:
            break
        data = inner[0]
    text = data if isinstance(data, str) else as_text(value)
    return text if is_readable(text) else None
