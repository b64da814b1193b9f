"""Gathers the signs of errors in one pass over a run."""

from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import Facts
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.genai.span import Log, Span
from collector_svc.otlp.records import STATUS_OK
from collector_svc.processors.errors.failures import Failure
from collector_svc.processors.errors.signatures import CATEGORIES, NO_ERROR, Diagnosis, Signatures
from collector_svc.processors.errors.symptoms import VAGUE, diagnose_failure, flagged, is_routine

_GUARDED = ("guardrail", "injection")
_CATEGORY = "collector.error.category"


class Findings:
    __slots__ = ("failures", "guarded", "interrupted", "refused")

    def __init__(self) -> None:
        self.failures: dict[bytes, Failure] = {}  # by span id
        self.interrupted: set[bytes] = set()  # by a cancellation or a pause
        self.refused: set[bytes] = set()
        self.guarded: dict[bytes, str] = {}  # the reason, by span id

    def add(self, facts: Facts, diagnosis: Diagnosis) -> None:
        """A bad result. On one span, a failure of the operation comes first, and then the earlier row."""
        if diagnosis.reason in _GUARDED:
            self.guarded[facts.span_id] = diagnosis.reason
        known = self.failures.get(facts.span_id)
        if known is None or (not known.raised and _row(diagnosis) < _row(known.diagnosis)):
            self.failures[facts.span_id] = Failure(facts, diagnosis, raised=False)

    def examine(self, run: Run, spans: list[Span], signatures: Signatures) -> None:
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
            if (
                facts.finish_reason == "refusal"
                or as_name(refusal := span.fields.read("refusal"))
                or refusal is True
            ):
                self.refused.add(facts.span_id)
        # An earlier instance marked each span where an error began, and has hidden the words that showed it.
        if any(_CATEGORY in span.attributes for span in run.index.processed_upstream):
            for span in spans:
                is_judged = (
                    "collector.schema.version" in span.origin.resource and _CATEGORY not in span.attributes
                )
                if is_judged and (known := self.failures.get(span.span_id)) and known.raised:
                    known.passed_on = True

    def excuse_refusals(self, index: RunIndex) -> None:
        """Some libraries call a refusal a content filter; a related span that knows better wins."""
        calls = {index.call_id(index.tree.by_id[span_id]) for span_id in self.refused}
        above, below = set(self.refused), set(self.refused)
        for facts, parent in index.tree.links:
            if parent and parent.span_id in below:
                below.add(facts.span_id)
        for facts, parent in reversed(index.tree.links):
            if parent and facts.span_id in above:
                above.add(parent.span_id)
        for span_id, failure in list(self.failures.items()):
            related = span_id in above or span_id in below or index.call_id(failure.facts) in calls
            if related and not failure.raised and failure.diagnosis.reason == "content_filter":
                del self.failures[span_id]
                self.refused.add(span_id)

    def excuse_interruptions(self, index: RunIndex) -> None:
        """A span that fails without a word, around one that was cancelled, was cancelled with it."""
        for facts, parent in reversed(index.tree.links):
            outer = (
                self.failures.get(parent.span_id) if parent and facts.span_id in self.interrupted else None
            )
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


def _row(diagnosis: Diagnosis) -> int:
    return CATEGORIES.index(diagnosis.category)


def innermost(span_ids: set[bytes], index: RunIndex) -> list[Facts]:
    """Of spans that show one thing, those where it began: one for each call, and none of their ancestors."""
    echoes: set[bytes] = set()
    calls: dict[bytes, Facts] = {}
    for facts, parent in reversed(index.tree.links):
        shows = facts.span_id in span_ids
        if shows and facts.span_id not in echoes:
            calls.setdefault(index.call_id(facts), facts)
        if parent and (shows or facts.span_id in echoes):
            echoes.add(parent.span_id)
    return [facts for call, facts in calls.items() if call not in index.earlier or call == facts.span_id]
