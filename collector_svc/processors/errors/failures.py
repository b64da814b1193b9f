"""Gathers a run's failures, and finds where each began and whether a retry recovered from it."""

from bisect import bisect_left
from dataclasses import dataclass

from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import CONTENT_ERROR, LOGGED, MODEL_KINDS, OTHER, RETRIEVAL, TOOL, Facts
from collector_svc.genai.run import Log, Run, RunIndex, Span
from collector_svc.otlp.records import STATUS_OK
from collector_svc.processors.errors.signatures import (
    APPLICATION,
    CATEGORIES,
    CATEGORY_KEY,
    NO_ERROR,
    PROVIDER_ERROR,
    UNEXPLAINED,
    VAGUE,
    Diagnosis,
    Signatures,
    diagnose_failure,
    flagged,
    is_routine,
)

_GUARDED = ("guardrail", "injection")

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

    def was_retried_inside(self, outer: "Failure") -> bool:
        return self.retried_at is not None and self.retried_at < outer.facts.end


class Findings:
    """The signs of errors in one pass over a run."""

    def __init__(self) -> None:
        self.failures: dict[bytes, Failure] = {}  # by span id
        self.interrupted: set[bytes] = set()  # by a cancellation or a pause
        self.refused: set[bytes] = set()
        self.guarded: dict[bytes, str] = {}  # the reason, by span id

    def add(self, facts: Facts, diagnosis: Diagnosis) -> None:
        """A bad result. On one span, a failure of the operation comes first, and then the earlier category."""
        if diagnosis.reason in _GUARDED:
            self.guarded[facts.span_id] = diagnosis.reason
        known = self.failures.get(facts.span_id)
        rank = CATEGORIES.index
        if known is None or (not known.raised and rank(diagnosis.category) < rank(known.diagnosis.category)):
            self.failures[facts.span_id] = Failure(facts, diagnosis, raised=False)

    def examine(self, run: Run, signatures: Signatures) -> None:
        spans = run.index.with_error_signs
        exception_logs: dict[bytes, list[Log]] = {}
        for log in run.logs:
            if "exception.message" in log.attributes:
                exception_logs.setdefault(log.span_id, []).append(log)
        for span in spans:
            facts = span.facts
            if failure := diagnose_failure(span, exception_logs.get(facts.span_id, ()), signatures):
                self._add_raised(span, *failure)
            for diagnosis in flagged(span):
                self.add(facts, diagnosis)
            refusal = span.fields.read("refusal")
            if facts.finish_reason == "refusal" or as_name(refusal) or refusal is True:
                self.refused.add(facts.span_id)
        # An earlier instance marked each span where an error began, and has hidden the words that showed it.
        if any(CATEGORY_KEY in span.attributes for span in run.index.processed_upstream):
            for span in spans:
                known = self.failures.get(span.span_id)
                is_judged = "collector.schema.version" in span.origin.resource
                if known and known.raised and is_judged and CATEGORY_KEY not in span.attributes:
                    known.passed_on = True

    def excuse_refusals(self, index: RunIndex) -> None:
        """Some libraries call a refusal a content filter; a related span that knows better wins."""
        calls = {index.call_id(index.tree.by_id[span_id]) for span_id in self.refused}
        relatives = self.refused | index.tree.ancestors(self.refused) | index.tree.descendants(self.refused)
        for span_id, failure in list(self.failures.items()):
            related = span_id in relatives or index.call_id(failure.facts) in calls
            if related and not failure.raised and failure.diagnosis.reason == "content_filter":
                del self.failures[span_id]
                self.refused.add(span_id)

    def excuse_interruptions(self, index: RunIndex) -> None:
        """A span that fails without a word, around one that was cancelled, was cancelled with it."""
        for facts, parent in reversed(index.tree.links):
            outer = parent and facts.span_id in self.interrupted and self.failures.get(parent.span_id)
            if outer and outer.raised and not outer.explained and outer.diagnosis in VAGUE:
                del self.failures[outer.facts.span_id]
                outer.facts.failure = ""
                self.interrupted.add(outer.facts.span_id)

    def _add_raised(self, span: Span, diagnosis: Diagnosis, explained: bool) -> None:
        facts = span.facts
        if diagnosis.category == NO_ERROR:
            facts.failure = ""
            if diagnosis.reason != "repeat":
                (self.refused if diagnosis.reason == "refusal" else self.interrupted).add(facts.span_id)
            return
        if diagnosis.reason in _GUARDED:
            self.guarded[facts.span_id] = diagnosis.reason
        if facts.failure:
            facts.failure = diagnosis.reason
        # A span that ends as OK after an exception has dealt with it.
        recovered = span.status_code == STATUS_OK and not facts.failure
        routine = is_routine(span, diagnosis)
        self.failures[facts.span_id] = Failure(
            facts, diagnosis, True, explained, recovered=recovered, is_routine=routine
        )


def innermost(span_ids: set[bytes], index: RunIndex) -> list[Facts]:
    """Of spans that show one thing, those where it began: one for each call, and none of their ancestors."""
    origins = span_ids - index.tree.ancestors(span_ids)
    calls: dict[bytes, Facts] = {}
    for facts, _ in reversed(index.tree.links):
        if facts.span_id in origins:
            calls.setdefault(index.call_id(facts), facts)
    return [facts for call, facts in calls.items() if call not in index.earlier or call == facts.span_id]


def trace_origins(run: Run, failures: dict[bytes, Failure]) -> list[Failure]:
    """Of the failures by span id, those that began where they are."""
    _find_retries(run, failures)
    if _ended_well(run, failures):
        failures = {span_id: each for span_id, each in failures.items() if not _is_excused(each)}
    origin_of = _merge_records_of_one_call(run.index, failures)
    beneath: dict[bytes, dict[Diagnosis, Failure]] = {}  # the last failure of each sort under a span
    transport: dict[bytes, list[Failure]] = {}  # the failed plain spans under it, such as HTTP requests
    for facts, parent in reversed(run.index.tree.links):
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


def _find_retries(run: Run, failures: dict[bytes, Failure]) -> None:
    names = {span.facts.span_id: span.name for span in run.spans}

    def attempt(facts: Facts) -> object:
        # Any later model call counts, since falling back on another model is a retry too.
        if facts.kind in MODEL_KINDS or facts.kind in (TOOL, RETRIEVAL):
            return facts.kind, facts.tool
        return facts.parent_id, names.get(facts.span_id) or facts.span_id

    successes: dict[object, list[int]] = {}
    for facts in run.index.tree.by_id.values():
        if facts.span_id not in failures and not (facts.failure or facts.evaluates):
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
    """Whether `outer` only repeats a failure beneath it. If so, the two become one error."""
    if outer.diagnosis.category == CONTENT_ERROR:
        return False  # each evaluation judges its own span
    likeliest_first = sorted(causes.values(), key=_order, reverse=True)
    for cause in likeliest_first:
        retried_inside = cause.was_retried_inside(outer)
        if cause.diagnosis == outer.diagnosis and not (retried_inside and outer.diagnosis in VAGUE):
            if retried_inside and outer.raised and not outer.recovered:
                cause.recovered = False  # whatever succeeded later, it was not a retry
            _attribute_to(outer, cause, adopt=False)
            return True
    # A gateway answers 502 whatever went wrong behind it.
    is_gateway = outer.diagnosis == _SERVER_FAULT and not outer.explained and outer.facts.kind == OTHER
    for cause in likeliest_first:
        if not outer.raised or cause.was_retried_inside(outer):
            continue
        # The inner span may have had only a status code, where the outer one has the message.
        knows_more = (
            cause.diagnosis in (UNEXPLAINED, APPLICATION)
            and cause.raised
            and (not cause.explained or outer.diagnosis.category == PROVIDER_ERROR)
        )
        same_category = cause.diagnosis.category == outer.diagnosis.category
        vague = is_gateway or (outer.diagnosis in VAGUE and (cause.raised or not outer.explained))
        if vague or knows_more or (same_category and (cause.diagnosis in VAGUE or not cause.raised)):
            _attribute_to(outer, cause, adopt=knows_more)
            return True
    return False


def _attribute_to(outer: Failure, origin: Failure, adopt: bool) -> None:
    outer.passed_on = True
    origin.counted = origin.counted or outer.counted
    origin.recovered = origin.recovered or (outer.recovered and outer.raised)
    if adopt and outer.diagnosis not in VAGUE:
        origin.diagnosis, origin.explained = outer.diagnosis, outer.explained
