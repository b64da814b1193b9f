"""Reads evaluation results and user feedback from spans, their events, and log records."""

import msgspec

from collector_svc.dialects.vocabulary import VERDICTS
from collector_svc.genai.coerce import as_flag, as_name, as_number, as_word
from collector_svc.genai.facts import LOGGED
from collector_svc.genai.fields import Fields
from collector_svc.genai.index import Evaluation
from collector_svc.genai.run import Run
from collector_svc.otlp.values import Value

DEFAULT_THRESHOLD = 0.5
MAX_SCORE = 1e9  # beyond it, one score would swamp a histogram's sum
UNNAMED = "eval_score"
# In one run, since each is redacted as a label. Results under further names count as unnamed.
MAX_EVALUATION_NAMES = 500


def read_evaluations(run: Run) -> None:
    records: list[tuple[str, bytes, Fields]] = []
    for span in run.index.with_error_signs:
        if span.facts.evidence != LOGGED:
            records.append(("span", span.span_id, span.fields))
        records += [("event", span.span_id, fields) for fields in span.event_fields]
    records += [("log", log.span_id, log.fields) for log in run.logs]
    carriers, names = dict[object, str](), set[str]()
    for carrier, span_id, fields in records:
        if fields.layout.has_error_signs:
            if is_negative(fields.read("user_feedback")):
                run.totals.negative_feedback = True
            result = _evaluation(span_id, fields)
            # Some libraries send one result both as an event and as a log record.
            if result and carriers.setdefault(msgspec.structs.astuple(result), carrier) == carrier:
                if len(names) < MAX_EVALUATION_NAMES:
                    names.add(result.name)
                elif result.name not in names:
                    result = msgspec.structs.replace(result, name=UNNAMED)
                run.index.evaluations.append(result)


def _evaluation(span_id: bytes, fields: Fields) -> Evaluation | None:
    value, label = fields.read("eval_score"), as_word(fields.read("eval_label"))
    score = float(value) if isinstance(value, bool) else as_number(value)
    name = as_name(fields.read("eval_name")) or UNNAMED
    score = score if score is not None and abs(score) <= MAX_SCORE else None
    if VERDICTS.get(label) in ("pass", "fail"):
        return Evaluation(span_id, name, score, VERDICTS[label] == "pass", has_label=True)
    return None if score is None else Evaluation(span_id, name, score, score >= DEFAULT_THRESHOLD)


def is_negative(feedback: Value) -> bool:
    if feedback is None:
        return False
    number = as_number(feedback)
    if number is not None:
        return number <= 0
    return as_flag(feedback) is False or VERDICTS.get(as_word(feedback)) == "negative_feedback"
