"""Reads evaluation results and user feedback from spans, their events, and log records."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from collector_svc.genai.coerce import as_flag, as_name, as_number, as_word
from collector_svc.genai.layout import Dialect
from collector_svc.genai.run import Run
from collector_svc.genai.survey import survey
from collector_svc.genai.vocabulary import FAILING_LABELS, NEGATIVE_FEEDBACK, PASSING_LABELS
from collector_svc.otlp.values import Value

DEFAULT_THRESHOLD = 0.5
MAX_SCORE = 1e9  # beyond it, one score would swamp a histogram's sum
UNNAMED = "eval_score"

_BUILT_IN = Dialect({})


class Evaluation(msgspec.Struct, gc=False):
    span_id: bytes
    name: str
    score: float | None
    # By the default threshold, until the errors processor applies its own. None when nothing says.
    passed: bool | None


def read_evaluations(run: Run) -> list[Evaluation]:
    """The pass's new results. Sets `negative_feedback` on the way."""
    found: list[Evaluation] | None = run.derived.get(Evaluation)
    if found is None:
        found = run.derived[Evaluation] = []
        carriers: dict[object, str] = {}
        for carrier, span_id, read in _records(run):
            if _is_negative(read("user_feedback")):
                run.totals.negative_feedback = True
            result = _evaluation(span_id, read)
            # Some libraries send one result both as an event and as a log record.
            if result and carriers.setdefault(msgspec.structs.astuple(result), carrier) == carrier:
                found.append(result)
    return found


def _records(run: Run) -> Iterator[tuple[str, bytes, Callable[[str], Value]]]:
    for span in survey(run).signalled:
        if span.layout.has_signals:
            yield "span", span.facts.span_id, span.read
        for event in span.events:
            layout = _BUILT_IN.layout(event.attributes.shape)
            if layout.has_signals:
                yield "event", span.facts.span_id, partial(layout.read, event.attributes)
    for log in run.logs:
        if log.layout.has_signals:
            yield "log", log.span_id, log.read


def _evaluation(span_id: bytes, read: Callable[[str], Value]) -> Evaluation | None:
    value, label = read("eval_score"), as_word(read("eval_label"))
    score = float(value) if isinstance(value, bool) else as_number(value)
    name = as_name(read("eval_name")) or UNNAMED
    if score is not None and abs(score) <= MAX_SCORE:
        return Evaluation(span_id, name, score, score >= DEFAULT_THRESHOLD)
    if label in FAILING_LABELS or label in PASSING_LABELS:
        return Evaluation(span_id, name, None, label in PASSING_LABELS)
    return None


def _is_negative(feedback: Value) -> bool:
    if feedback is None:
        return False
    number = as_number(feedback)
    if number is not None:
        return number <= 0
    return as_flag(feedback) is False or as_word(feedback) in NEGATIVE_FEEDBACK
