"""The scores and feedback in a run, and the spans that are there only to give them."""

import re

import msgspec

from collector_svc.dialects.vocabulary import VERDICTS
from collector_svc.genai.coerce import as_flag, as_name, as_number, as_word
from collector_svc.genai.facts import AGENT, LOGGED, MODEL_KINDS, RETRIEVAL, TOOL, Facts
from collector_svc.genai.fields import Fields
from collector_svc.genai.run import Evaluation, Run, Score, Span, Tree
from collector_svc.otlp.scores import BY_JUDGE, FORWARDED
from collector_svc.otlp.values import Value

_names_an_evaluator = re.compile(r"evaluat|\beval|judg|grad(?:e|ing)|scor(?:e|ing)", re.IGNORECASE).search
_names_only_an_evaluator = re.compile(
    r"(?:llm|run|as|a|[\W_]){0,16}(?:evaluat(?:e|ion|or)s?|evals?|judge)[\W_]?(?:answer|response)?",
    re.IGNORECASE,
).fullmatch
_STEPS = frozenset({TOOL, AGENT, RETRIEVAL})
_WORK = _STEPS | MODEL_KINDS

DEFAULT_THRESHOLD = 0.5
MAX_SCORE = 1e9  # beyond it, one score would swamp a histogram's sum
UNNAMED = "eval_score"
# In one run, since each is redacted as a label. Results under further names count as unnamed.
MAX_EVALUATION_NAMES = 500


def is_an_evaluator(*words: str) -> bool:
    return any(_names_an_evaluator(word) for word in words)


def does_genai_work(facts: Facts) -> bool:
    """`facts.genai` would not do, since a score's own keys make a span a GenAI one."""
    return facts.kind in _WORK


def _declared_kinds(span: Span) -> list[str]:
    return [str(span.attributes.get(key)) for key in span.fields.keys("kind")]


def evaluates(span: Span) -> bool:
    """By its name, or by the kind that its library gave it."""
    return is_an_evaluator(span.name, *_declared_kinds(span))


def scores_in(run: Run) -> list[Score]:
    found = []
    for span in run.spans:
        if (span.fields.layout.has_score or span.events) and FORWARDED not in span.attributes:
            if span.fields.layout.has_score:
                found.append(Score("span", span, span.fields, span.attributes, span.end))
            for event, fields in zip(span.events, span.event_fields, strict=True):
                if fields.layout.has_score:
                    found.append(Score("event", span, fields, event.attributes, event.time or span.end))
    for log in run.logs:
        if log.fields.layout.has_score:
            found.append(Score("log", log, log.fields, log.attributes, log.time))
    return found


def _is_surely_an_evaluator(span: Span) -> bool:
    """Without a score to show it, a name such as `evaluate_loan` is not enough."""
    return is_an_evaluator(*_declared_kinds(span)) or bool(_names_only_an_evaluator(span.name))


def mark_evaluating_spans(run: Run, tree: Tree) -> None:
    """Work that scores an answer is no part of the time or cost of its run, if it is apart from the application's.

    It is apart if it starts after the root has ended, or if its score is about another run. If nothing tells when the
    run ended, a branch must also look like an evaluator's, or do no GenAI work.
    """
    totals = run.totals
    root = tree.by_id.get(totals.root_id) if totals.root_id else run.root.facts if run.root else None
    ended = root.end if root else totals.end
    if not (run.scores or 0 < ended <= run.spans[-1].start):
        return
    spans = {span.span_id: span for span in run.spans}
    is_alone = not totals.end and (root is None or bool(root.parent_id))
    forwarders = {each.holder.span_id for each in run.scores if each.is_forwarded}

    def is_late(facts: Facts) -> bool:
        return bool(facts.parent_id) and 0 < ended <= facts.start

    def is_apart(span: Span) -> bool:
        only_scores = span.span_id in forwarders and span.facts.genai and not does_genai_work(span.facts)
        return is_late(span.facts) or only_scores or (bool(forwarders) and evaluates(span))

    tops: dict[bytes, bytes] = {}
    branches: dict[bytes, list[Span]] = {}
    for facts, parent in tree.links:
        if (span := spans.get(facts.span_id)) and facts.evidence != LOGGED:
            top = tops.get(parent.span_id) if parent and is_late(parent) == is_late(facts) else None
            if parent and parent.evaluates:  # it came in an earlier pass
                facts.evaluates = True
            elif top or is_apart(span) or (is_alone and not parent):
                tops[facts.span_id] = top = top or facts.span_id
                branches.setdefault(top, []).append(span)
    # An event on a model's span is about that call, which is then the application's.
    givers = {
        each.holder.span_id
        for each in run.scores
        if (span := spans.get(each.holder.span_id))
        and (each.place == "span" or not does_genai_work(span.facts))
    }
    for branch in branches.values():
        first, kinds = branch[0], {span.facts.kind for span in branch}
        if givers.isdisjoint([span.span_id for span in branch]):
            is_evaluation = is_late(first.facts) and _is_surely_an_evaluator(first)
        else:
            is_evaluation = evaluates(first) or kinds.isdisjoint(_STEPS if is_apart(first) else _WORK)
        for span in branch if is_evaluation else []:
            span.facts.evaluates = True
    if run.root and run.root.facts.evaluates and run.root.parent_id:
        run.root = None


def read_evaluations(run: Run) -> None:
    places, names = dict[object, str](), set[str]()
    for score in run.scores:
        if not score.is_forwarded:
            if is_negative(score.fields.read("user_feedback")):
                run.totals.negative_feedback = True
            result = _evaluation(score.holder.span_id, score.fields)
            # Some libraries send one result both as an event and as a log record.
            if result and places.setdefault(msgspec.structs.astuple(result), score.place) == score.place:
                result.by_judge = BY_JUDGE in score.attributes
                if len(names) < MAX_EVALUATION_NAMES:
                    names.add(result.name)
                elif result.name not in names:
                    result.name = UNNAMED
                run.index.evaluations.append(result)


def _evaluation(span_id: bytes, fields: Fields) -> Evaluation | None:
    score, label = score_in(fields), as_word(fields.read("eval_label"))
    name = as_name(fields.read("eval_name")) or UNNAMED
    score = score if score is not None and abs(score) <= MAX_SCORE else None
    if VERDICTS.get(label) in ("pass", "fail"):
        return Evaluation(span_id, name, score, VERDICTS[label] == "pass", has_label=True)
    return None if score is None else Evaluation(span_id, name, score, score >= DEFAULT_THRESHOLD)


def score_in(fields: Fields) -> float | None:
    value = fields.read("eval_score")
    return float(value) if isinstance(value, bool) else as_number(value)


def is_negative(feedback: Value) -> bool:
    if feedback is None:
        return False
    number = as_number(feedback)
    if number is not None:
        return number <= 0
    return as_flag(feedback) is False or VERDICTS.get(as_word(feedback)) == "negative_feedback"
