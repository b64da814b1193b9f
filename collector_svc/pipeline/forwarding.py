"""Takes out of a run the scores that are about another run, and addresses each to its own."""

from collector_svc.calls.scores import does_genai_work, evaluates
from collector_svc.dialects.calls import as_id
from collector_svc.genai.facts import MODEL_KINDS
from collector_svc.genai.run import Log, Run, Score, Span
from collector_svc.otlp import scores
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.fragments import Fragment, Root
from collector_svc.otlp.records import CONSUMER_KIND, SERVER_KIND, Link, Origin
from collector_svc.otlp.signals import Signal

_COPIED = ("eval_name", "eval_score", "eval_label", "user_feedback", "actor")


class Forwarding:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._spans = {span.span_id: span for span in run.spans}
        known = run.earlier + [span.facts for span in run.records]
        self._responses = {facts.call_id for facts in known if facts.kind in MODEL_KINDS}
        self._is_genai = run.totals.genai or any(map(does_genai_work, known))
        self._any_link = next(filter(None, map(self._link_of, run.spans)), None)

    def take(self, origins: dict[Origin, tuple[bytes, bytes]], records: dict[int, bytes]) -> list[Fragment]:
        """A log record moves. A span stays, and its scores are copied. `records` are the log records, by `id`."""
        run, forwarded = self._run, []
        leaving = {id(each.holder) for each in run.scores if self._response_of(each) or self._link_for(each)}
        for score in run.scores:
            if id(holder := score.holder) in leaving:
                score.is_forwarded = True
                if isinstance(holder, Log):
                    record = records[id(holder)]
                else:
                    record = _as_log_record(score, holder)
                    holder.added[scores.FORWARDED] = True
                resource, scope = origins[holder.origin]
                forwarded.append(self._addressed(score, record, Group(resource, scope, [])))
        run.logs = [log for log in run.logs if id(log) not in leaving]
        return forwarded

    def _addressed(self, score: Score, record: bytes, group: Group) -> Fragment:
        fragment = Fragment(Signal.LOGS, self._run.trace_id, [group], tenant=self._run.tenant)
        if link := self._link_for(score):
            fragment.trace_id = link.trace_id
            record = scores.addressed(record, link.trace_id, link.span_id, scores.LINK)
        elif response_id := self._response_of(score):
            fragment.root, fragment.response_id = Root.SOUGHT, response_id
        else:  # it only shares its span with a score that leaves
            record = scores.addressed(record, b"", b"", scores.NOTHING)
        group.items.append(record)
        return fragment

    def _response_of(self, score: Score) -> bytes:
        """The response that it names, if that cannot be one of this run's."""
        response_id = as_id(score.fields.read("response_id"))
        is_foreign = response_id not in self._responses and b"" not in self._responses
        is_new = scores.FOUND_BY not in score.attributes
        return response_id if is_foreign and is_new and not scores.is_weak(response_id) else b""

    def _link_for(self, score: Score) -> Link | None:
        """A run with an answer of its own links to others for other reasons, as a consumer does to its producer."""
        span = self._spans.get(score.holder.span_id)
        if span is None or scores.FOUND_BY in score.attributes or self._response_of(score):
            return None
        if not self._is_genai:
            return self._link_of(span) or self._any_link
        does_work = does_genai_work(span.facts) or span.kind in (SERVER_KIND, CONSUMER_KIND)
        return self._link_of(span) if not does_work or evaluates(span) else None

    def _link_of(self, span: Span) -> Link | None:
        return next((link for link in span.links if link.is_valid and link.trace_id != span.trace_id), None)


def _as_log_record(score: Score, span: Span) -> bytes:
    """Its attributes keep their keys, and so their tags."""
    is_the_call = score.place == "span" and span.facts.kind in MODEL_KINDS
    fields = _COPIED if is_the_call else (*_COPIED, "response_id")
    keys = {scores.EXPLANATION, *(key for field in fields for key in score.fields.keys(field))}
    pairs = [
        score.attributes.pairs[at] for key, at in score.attributes.shape.positions.items() if key in keys
    ]
    return scores.log_record(pairs, span.trace_id, span.span_id, score.time)
