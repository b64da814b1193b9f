"""The scores and feedback in a run, and the spans that are there only to give them."""

import re

from collector_svc.genai.facts import AGENT, LOGGED, MODEL_KINDS, RETRIEVAL, TOOL, Facts
from collector_svc.genai.run import Run, Score, Span, Tree
from collector_svc.otlp.scores import FORWARDED

_names_an_evaluator = re.compile(r"evaluat|\beval|judg|grad(?:e|ing)|scor(?:e|ing)", re.IGNORECASE).search


def is_an_evaluator(*words: str) -> bool:
    return any(_names_an_evaluator(word) for word in words)


def does_genai_work(facts: Facts) -> bool:
    """`facts.genai` would not do, since a score's own keys make a span a GenAI one."""
    return facts.kind in MODEL_KINDS or facts.kind in (TOOL, AGENT, RETRIEVAL)


def evaluates(span: Span) -> bool:
    """By its name, or by the kind that its library gave it."""
    kinds = (span.attributes.get(key) for key in span.fields.keys("kind"))
    return is_an_evaluator(span.name, *map(str, kinds))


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


def mark_evaluating_spans(run: Run, tree: Tree) -> None:
    """Work that starts after the root has ended, and yields a score, is no part of the run's time or cost.

    If nothing tells when the run ended, a branch must also look like an evaluator's, or do no GenAI work.
    """
    totals, spans = run.totals, {span.span_id: span for span in run.spans}
    root = tree.by_id.get(totals.root_id) if totals.root_id else run.root.facts if run.root else None
    ended = root.end if root else totals.end
    is_alone = not totals.end and (root is None or bool(root.parent_id))

    def is_late(facts: Facts) -> bool:
        return bool(facts.parent_id) and 0 < ended <= facts.start

    tops: dict[bytes, bytes] = {}
    branches: dict[bytes, list[Span]] = {}
    for facts, parent in tree.links:
        if facts.span_id in spans and facts.evidence != LOGGED:
            top = tops.get(parent.span_id) if parent and is_late(parent) == is_late(facts) else None
            if top or is_late(facts) or (is_alone and not parent):
                tops[facts.span_id] = top = top or facts.span_id
                branches.setdefault(top, []).append(spans[facts.span_id])
    # An event on a model's span is about that call, which is then the application's.
    givers = {
        each.holder.span_id
        for each in run.scores
        if (span := spans.get(each.holder.span_id))
        and (each.place == "span" or not does_genai_work(span.facts))
    }
    for branch in branches.values():
        if any(span.span_id in givers for span in branch):
            if is_late(branch[0].facts):
                does_work = any(span.facts.kind in (TOOL, AGENT, RETRIEVAL) for span in branch)
            else:
                does_work = any(does_genai_work(span.facts) for span in branch)
            for span in branch if not does_work or evaluates(branch[0]) else []:
                span.facts.evaluates = True
    if run.root and run.root.facts.evaluates:
        run.root = None
