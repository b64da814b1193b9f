"""Sums up one pass over a run, without content and under one redaction policy."""

from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.facts import MAX_NAMES, Facts
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.pii import KnownValues
from collector_svc.pii.findings import IDENTITY
from collector_svc.pipeline.summaries.fields import MAX_ATTRIBUTES, SummaryFields
from collector_svc.pipeline.summaries.record import CallSummary, EvaluationSummary, Summary
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.hashing import canonical
from collector_svc.redaction.notes import Personal
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor

_MAX_TOKENS = 2**53


class _Labels:
    """Every string from a span goes through here."""

    def __init__(self, redactor: Redactor, editor: Editor | None = None) -> None:
        self._redactor = redactor
        self._editor = editor
        self.shown: set[str] = set()

    def __call__(self, key: str, value: str) -> str | None:
        self.shown.add(text := value and self._redactor.label(key, value, self._editor))
        return text or None

    def each(self, attributes: dict[str, str]) -> dict[str, str] | None:
        pairs = [(key, self(key, value)) for key, value in list(attributes.items())[:MAX_ATTRIBUTES]]
        shown = {self._redactor.shown_key(key, self._editor): text for key, text in pairs if text}
        self.shown.update(shown)
        return shown or None


class _Context:
    """What each new span takes from its ancestors, and whom the pass names."""

    def __init__(self, run: Run, fields: SummaryFields) -> None:
        spans = {span.facts.span_id: span for span in run.records}
        self.attributes: dict[bytes, dict[str, str]] = {}
        self.actors: dict[bytes, tuple[str, str] | None] = {}
        self.identities: dict[tuple[str, str], None] = {}
        for facts, parent in run.index.tree.links:
            span, above = spans.get(facts.span_id), parent.span_id if parent else b""
            own = fields.carried(span.attributes) if span else facts.groups
            inherited = self.attributes.get(above, {})
            self.attributes[facts.span_id] = inherited | own if own else inherited
            actor = fields.actor(span) if span else None
            self.actors[facts.span_id] = actor or self.actors.get(above)
            if actor:
                self.identities[actor] = None
        origins = dict.fromkeys([*(span.origin for span in run.spans), *(log.origin for log in run.logs)])
        self.resources = {origin: fields.carried(origin.resource) for origin in origins}
        for attributes in (
            *(span.attributes for span in run.spans),
            *(event.attributes for span in run.spans for event in span.events),
            *(log.attributes for log in run.logs),
            *(origin.resource for origin in origins),
        ):
            self.identities.update(dict.fromkeys(fields.identities(attributes).items()))

    def attributes_of(self, span: Span) -> dict[str, str]:
        return self.resources[span.origin] | self.attributes.get(span.span_id, {})


class Summariser:
    def __init__(self, redactor: Redactor, dialect: Dialect, group_by: tuple[str, ...]) -> None:
        self._redactor = redactor
        self._fields = SummaryFields(redactor.schema, dialect, group_by)

    def summarise(self, run: Run, items: int, personal: Personal) -> tuple[Summary, Personal]:
        """`personal` is what redacting the run found. It is returned with the run's identities added."""
        context = _Context(run, self._fields)
        labels = _Labels(self._redactor)
        summary = self._build(run, items, context, labels)
        identities = [
            (canonical(value), IDENTITY) for key, value in context.identities if labels(key, value) != value
        ]
        personal = list(dict.fromkeys([*personal, *identities]))
        known, echoes = KnownValues(personal), self._redactor.echoes(run, labels.shown)
        if echoes or (known and known.occur_in(labels.shown)):
            labels = _Labels(self._redactor, self._redactor.editor(Context(known, echoes, is_label=True)))
            summary = self._build(run, items, context, labels)
        return summary, personal

    def _build(self, run: Run, items: int, context: _Context, label: _Labels) -> Summary:
        assert run.verdict
        totals, index, key_of, head = run.totals, run.index, self._fields.key_of, run.head
        now = int(run.now * 1e6)
        actor = next(filter(None, context.actors.values()), None)
        identities = dict.fromkeys(label(*pair) for pair in context.identities)
        tools = dict.fromkeys(label(key_of["tool"], span.facts.tool) for span in index.tools)
        evaluations = [
            EvaluationSummary(
                each.span_id.hex(), label(key_of["eval_name"], each.name), each.score, each.passed
            )
            for each in index.evaluations
        ]
        scores = {label(key_of["eval_name"], name) or "": score for name, score in totals.evaluations.items()}
        return Summary(
            trace_id=run.trace_id.hex(),
            decided_us=now,
            items=items,
            start_time=(totals.start or (run.logs[0].time if run.logs else 0)) // 1000 or now,
            end_time=max(totals.end, totals.start) // 1000 if totals.start else None,
            name=label("span:name", head.name) if head else None,
            service=label("service.name", totals.service),
            prompt_version=label(key_of["prompt_version"], totals.prompt_version),
            actor=label(*actor) if actor else None,
            identities=[canonical(each) for each in identities if each and each != REDACTED] or None,
            attributes=label.each(context.attributes_of(head)) if head else None,
            genai=totals.genai,
            kept=run.verdict.keep,
            sampling_rule=run.verdict.rule,
            spans=totals.spans,
            tool_calls=totals.tool_calls,
            tools=list(filter(None, tools))[:MAX_NAMES] or None,
            error_category=totals.error_category,
            error_reason=label("collector.error.reason", totals.error_reason),
            error_recovered=totals.error_recovered if totals.error_category else None,
            violations=list(totals.violations) or None,
            review_reasons=run.review_reasons or None,
            scores=scores or None,
            evaluations=evaluations or None,
            calls=[
                self._call(span, context, label, now) for span in index.model_spans if _counts(span.facts)
            ],
            priced_later=[facts.span_id.hex() for facts in index.priced_later] or None,
        )

    def _call(self, span: Span, context: _Context, label: _Labels, now: int) -> CallSummary:
        facts, key_of = span.facts, self._fields.key_of
        tokens = None if facts.repeat or not facts.usage else facts.usage.billed()
        actor = context.actors[facts.span_id]
        request_model = label(key_of["request_model"], facts.request_model)
        return CallSummary(
            span_id=facts.span_id.hex(),
            start_us=facts.start // 1000 or now,
            duration_ms=max(facts.end - facts.start, 0) / 1e6 if facts.start else 0,
            is_call=facts.is_call,
            operation=label(key_of["kind"], facts.operation),
            provider=label(key_of["provider"], facts.provider),
            model=label(key_of["response_model"], facts.response_model) or request_model,
            request_model=request_model,
            service=label("service.name", span.source.service),
            agent=label(key_of["agent"], facts.agent),
            prompt_version=label(key_of["prompt_version"], facts.prompt_version),
            actor=label(*actor) if actor else None,
            input_tokens=min(tokens[0], _MAX_TOKENS) if tokens else None,
            output_tokens=min(tokens[1], _MAX_TOKENS) if tokens else None,
            cost=facts.cost,
            unpriced=facts.unpriced or None,
            estimated=facts.estimated or None,
            error_category=facts.error_category or None,
            attributes=label.each(context.attributes_of(span)),
        )


def _counts(facts: Facts) -> bool:
    return facts.is_call or not facts.repeat or facts.cost is not None
