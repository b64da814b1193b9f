"""Writes a run's answer for a judge, and its scores for a backend. Both are read from what redaction gave."""

import hashlib
from collections.abc import Iterable

import msgspec

from collector_svc.answers.evidence import evidence_of
from collector_svc.answers.exchanges import is_readable
from collector_svc.answers.judged import judged_exchange
from collector_svc.calls.scores import UNNAMED, does_genai_work, is_negative, score_in, scores_in
from collector_svc.dialects.reader import Reader
from collector_svc.genai.coerce import as_name, as_text
from collector_svc.genai.facts import AGENT, MODEL
from collector_svc.genai.run import Run, Score, Span
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.records import read_origin
from collector_svc.otlp.scores import BY_JUDGE, EXPLANATION, FEEDBACK
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tracestate import threshold_for
from collector_svc.otlp.values import decode_value
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.sampling import chance_of
from collector_svc.record.quality import Answer, ShownScore
from collector_svc.record.stored_run import Row, StoredRun

# In characters. Together they fit a context of 16,000 tokens.
MAX_QUESTION, MAX_ANSWER, MAX_CONVERSATION, MAX_EVIDENCE = 8000, 12_000, 8000, 24_000
MAX_EXPLANATION = 4000
_CUT = " [cut]"


def is_in_share(run: Run, share: float) -> bool:
    """By chance alone, so that the share is unbiased."""
    return bool(run.trace_id) and chance_of(run) >= threshold_for(share)


def may_have_an_answer(done: RunPass) -> bool:
    """Only the first such pass of a run is judged."""
    run = done.run
    if not (run.records and run.totals.genai and done.is_for_stages):
        return False
    return not (
        done.was_genai and (run.forgotten or any(each.kind in (MODEL, AGENT) for each in run.earlier))
    )


class QualityLines:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def answer(self, run: Run, groups: dict[Signal, list[Group]], identities: list[str]) -> list[bytes]:
        """None if the run has no answer in words."""
        shown, known = self._read(groups), run.index.tree.by_id
        spans = [_row(span, run) for span in shown.spans if not known[span.span_id].evaluates]
        logs = [
            {
                "span_id": log.span_id.hex(),
                "name": log.event_name or as_name(log.attributes.get("event.name")),
                "attributes": log.attributes.to_dict(),
                "body": decode_value(log.body),
            }
            for log in shown.logs
        ]
        stored = StoredRun(run.trace_id.hex(), {}, sorted(spans, key=lambda row: row["start_time"]), logs)
        found = judged_exchange(stored, self._reader.dialect)
        if not (found and found.question and found.answer and found.is_in_words):
            return []
        earlier = [
            f"{each['role']}: {each['content']}"
            for each in found.messages
            if each["role"] != "tool" and is_readable(each["content"]) and each["content"] != found.question
        ]
        line = Answer(
            stored.trace_id,
            found.span["span_id"],
            _within(MAX_QUESTION, [found.question])[0],
            _within(MAX_ANSWER, [found.answer])[0],
            _within(MAX_CONVERSATION, earlier[::-1])[::-1],
            _within(MAX_EVIDENCE, evidence_of(stored, found, self._reader.dialect)),
            run.tenant,
            identities,
            run.totals.start // 1000,
        )
        return [msgspec.json.encode(line)]

    def scores(self, run: Run, groups: dict[Signal, list[Group]]) -> list[bytes]:
        lines = [line for score in scores_in(self._read(groups)) for line in _shown(score, run)]
        return list({line.id: msgspec.json.encode(line) for line in lines}.values())

    def _read(self, groups: dict[Signal, list[Group]]) -> Run:
        run = Run.empty()
        for signal, own in groups.items():
            for group in own:
                origin = read_origin(group.resource, group.scope)
                if signal is Signal.TRACES:
                    run.spans += [self._reader.span(item, origin) for item in group.items]
                else:
                    run.logs += [self._reader.log(item, origin, b"") for item in group.items]
        return run


def _row(span: Span, run: Run) -> Row:
    """The columns by which the answer is found. None of them is passed on."""
    facts = run.index.tree.by_id[span.span_id]
    return {
        "span_id": span.span_id.hex(),
        "parent_span_id": span.parent_id.hex(),
        "start_time": span.start,
        "name": span.name,
        "kind": facts.kind,
        "scope": span.origin.scope_name,
        "error_category": None,
        "model": None,
        "request_model": None,
        "attributes": span.attributes.to_dict(),
        "events": [{"name": each.name, "attributes": each.attributes.to_dict()} for each in span.events],
    }


def _within(limit: int, texts: Iterable[str]) -> list[str]:
    kept = []
    for text in texts:
        if limit > 0:
            kept.append(text if len(text) <= limit else text[:limit] + _CUT)
            limit -= len(text)
    return kept


def _shown(score: Score, run: Run) -> list[ShownScore]:
    fields, span_id = score.fields, score.holder.span_id
    results: list[tuple[str, float | None, str]] = []
    number, label = score_in(fields), as_name(fields.read("eval_label"))
    if number is not None or is_readable(label):
        results.append(
            (as_name(fields.read("eval_name")) or UNNAMED, number, label if is_readable(label) else "")
        )
    if is_readable(feedback := fields.read("user_feedback")):
        results.append((FEEDBACK, 0.0, "negative") if is_negative(feedback) else (FEEDBACK, 1.0, "positive"))
    # A score on a small span of its own is about the run.
    about = run.index.tree.by_id.get(span_id)
    target = b"" if about and (about.evaluates or not does_genai_work(about)) else span_id
    explanation = as_text(score.attributes.get(EXPLANATION))[:MAX_EXPLANATION]
    shown, by_judge = explanation if is_readable(explanation) else None, BY_JUDGE in score.attributes
    trace_id, root_id, lines = run.trace_id.hex(), run.totals.root_id.hex(), []
    for name, number, label in results:
        whole = f"{run.trace_id!r}{span_id!r}{score.time}{(name, number, label)}"
        id_ = hashlib.blake2b(whole.encode(), digest_size=16).hexdigest()
        lines.append(
            ShownScore(trace_id, id_, name, target.hex(), root_id, number, label or None, shown, by_judge)
        )
    return lines
