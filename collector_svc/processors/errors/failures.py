"""Finds where each error began, and whether a retry recovered from it."""

from bisect import bisect_left
from dataclasses import dataclass

from collector_svc.genai.facts import CONTENT_ERROR, LOGGED, MODEL_KINDS, OTHER, RETRIEVAL, TOOL, Facts
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.processors.errors.signatures import PROVIDER_ERROR, Diagnosis
from collector_svc.processors.errors.symptoms import APPLICATION, UNEXPLAINED, VAGUE

_SERVER_FAULT = Diagnosis(PROVIDER_ERROR, "server")
# Another attempt does not undo these.
_FINAL = frozenset({"guardrail", "injection", "budget", "token_budget", "cost_budget"})
_CLOCK_SLACK = 1_000_000  # nanoseconds; some SDKs' clocks tick in milliseconds


@dataclass(slots=True, eq=False)
class Failure:
    facts: Facts
    diagnosis: Diagnosis
    raised: bool  # the operation itself failed, as against giving a bad result
    explained: bool = True  # by a message
    counted: bool = False  # in an earlier pass
    recovered: bool = False
    retried_at: int | None = None
    passed_on: bool = False  # it is another span's error, seen again
    is_routine: bool = False  # applications expect it and carry on, so it is a failure only if the run fails


def trace_origins(run: Run, index: RunIndex, failures: dict[bytes, Failure]) -> list[Failure]:
    """Of the failures by span id, those that began where they are."""
    _find_retries(run, index, failures)
    if _ended_well(run, failures):
        failures = {span_id: each for span_id, each in failures.items() if not _is_excused(each)}
    origin_of = _merge_records_of_one_call(index, failures)
    beneath: dict[bytes, dict[Diagnosis, Failure]] = {}  # the last failure of each sort under a span
    transport: dict[bytes, list[Failure]] = {}
    for facts, parent in reversed(index.tree.links):
        causes = beneath.pop(facts.span_id, {})
        requests = transport.pop(facts.span_id, [])
        # A log record lies beneath its call's span, and is not for that reason the span's cause.
        if (failure := origin_of.get(facts.span_id)) and (failure.facts is facts or facts.evidence != LOGGED):
            if facts.kind in MODEL_KINDS and failure.raised:
                causes = _absorb_requests(failure, requests, causes)
            if failure.facts is not facts or not (_passes_on(failure, causes) or failure.passed_on):
                causes[failure.diagnosis] = failure
                if facts.kind == OTHER and not facts.genai:
                    requests.append(failure)
        if parent and causes:
            gathered = beneath.setdefault(parent.span_id, {})
            for diagnosis, cause in causes.items():
                if diagnosis not in gathered or _order(cause) > _order(gathered[diagnosis]):
                    gathered[diagnosis] = cause
            if requests and facts.kind == OTHER:
                transport.setdefault(parent.span_id, []).extend(requests[:64])
    return [failure for failure in failures.values() if not failure.passed_on]


def _ended_well(run: Run, failures: dict[bytes, Failure]) -> bool:
    """Until the root comes, the spans that have nothing above them stand for it."""
    tree = run.index.tree
    root = tree.by_id.get(run.totals.root_id)
    tops = [root] if root else [facts for facts, parent in tree.links if parent is None]
    return not any(
        top.failure and not (top.span_id in failures and failures[top.span_id].is_routine) for top in tops
    )


def _is_excused(failure: Failure) -> bool:
    """A tool that had to be called again did fail."""
    is_excused = failure.is_routine and not (failure.facts.kind == TOOL and failure.retried_at is not None)
    if is_excused:
        failure.facts.failure = ""
    return is_excused


def _order(failure: Failure) -> tuple[bool, int]:
    return not failure.recovered, failure.facts.end


def _find_retries(run: Run, index: RunIndex, failures: dict[bytes, Failure]) -> None:
    names = {span.facts.span_id: span.name for span in run.spans}

    def attempt(facts: Facts) -> object:
        # Any later model call counts, since falling back on another model is a retry too.
        if facts.kind in MODEL_KINDS or facts.kind in (TOOL, RETRIEVAL):
            return facts.kind, facts.tool
        return facts.parent_id, names.get(facts.span_id) or facts.span_id

    successes: dict[object, list[int]] = {}
    for facts in index.tree.by_id.values():
        if facts.span_id not in failures and not facts.failure:
            successes.setdefault(attempt(facts), []).append(facts.start)
    for starts in successes.values():
        starts.sort()
    for failure in failures.values():
        facts = failure.facts
        if failure.diagnosis.category == CONTENT_ERROR or failure.diagnosis.reason in _FINAL:
            continue
        starts = successes.get(attempt(facts), [])
        later = bisect_left(starts, max(facts.end - _CLOCK_SLACK, (facts.start + facts.end) // 2 + 1))
        if later < len(starts):
            failure.recovered, failure.retried_at = True, starts[later]


def _merge_records_of_one_call(index: RunIndex, failures: dict[bytes, Failure]) -> dict[bytes, Failure]:
    """By span id, the failure that stands for the span's own."""
    origin_of = dict(failures)
    for records in index.duplicates:
        first: dict[object, Failure] = {}
        for facts in records:
            if failure := failures.get(facts.span_id):
                origin = first.setdefault(failure.raised or failure.diagnosis.category, failure)
                if origin is not failure:
                    _attribute_to(failure, origin, adopt=not origin.explained or origin.diagnosis in VAGUE)
                    origin_of[facts.span_id] = origin
    return origin_of


def _absorb_requests(
    failure: Failure, requests: list[Failure], causes: dict[Diagnosis, Failure]
) -> dict[Diagnosis, Failure]:
    """The HTTP requests under a failed model call are that call's attempts, not errors of their own."""
    for request in requests:
        request.passed_on = True
        failure.counted = failure.counted or request.counted
        if failure.diagnosis in VAGUE and request.diagnosis != APPLICATION:
            failure.diagnosis = request.diagnosis
    return {diagnosis: cause for diagnosis, cause in causes.items() if not cause.passed_on}


def _passes_on(outer: Failure, causes: dict[Diagnosis, Failure]) -> bool:
    if outer.diagnosis.category == CONTENT_ERROR:
        return False  # each evaluation judges its own span
    for cause in sorted(causes.values(), key=_order, reverse=True):
        retried_inside = cause.retried_at is not None and cause.retried_at < outer.facts.end
        if cause.diagnosis == outer.diagnosis and not (retried_inside and outer.diagnosis in VAGUE):
            if retried_inside and outer.raised and not outer.recovered:
                cause.recovered = False  # whatever succeeded later, it was not a retry
            _attribute_to(outer, cause, adopt=False)
            return True
    for cause in sorted(causes.values(), key=_order, reverse=True):
        if not outer.raised or (cause.retried_at is not None and cause.retried_at < outer.facts.end):
            continue
        # The inner span may have had only a status code, where the outer one has the message.
        knows_more = (
            cause.diagnosis in (UNEXPLAINED, APPLICATION)
            and cause.raised
            and (not cause.explained or outer.diagnosis.category == PROVIDER_ERROR)
        )
        same_row = cause.diagnosis.category == outer.diagnosis.category
        vague = outer.diagnosis in VAGUE and (cause.raised or not outer.explained)
        # A gateway answers 502 whatever went wrong behind it.
        vague = vague or (
            outer.diagnosis == _SERVER_FAULT and not outer.explained and outer.facts.kind == OTHER
        )
        if vague or knows_more or (same_row and (cause.diagnosis in VAGUE or not cause.raised)):
            _attribute_to(outer, cause, adopt=knows_more)
            return True
    return False


def _attribute_to(outer: Failure, origin: Failure, adopt: bool) -> None:
    outer.passed_on = True
    origin.counted = origin.counted or outer.counted
    origin.recovered = origin.recovered or (outer.recovered and outer.raised)
    if adopt and outer.diagnosis not in VAGUE:
        origin.diagnosis, origin.explained = outer.diagnosis, outer.explained
