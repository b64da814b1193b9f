"""Sums up one pass over a run, without content and under one redaction policy."""

from collections import defaultdict
from functools import partial
from itertools import chain

from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.standard_keys import COST_SOURCE, PRICE_VERSION
from collector_svc.genai.facts import MAX_NAMES, TOOL, Facts, Usage
from collector_svc.genai.fields import COUNT_FIELDS
from collector_svc.genai.index import Tree
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.records import Origin
from collector_svc.otlp.signals import Signal
from collector_svc.pii.findings import IDENTITY
from collector_svc.pipeline.summaries.fields import SummaryFields
from collector_svc.pipeline.summaries.items import ItemRecorder
from collector_svc.pipeline.summaries.labels import Labels, labelled
from collector_svc.record.items import ItemRecord, with_record
from collector_svc.record.pseudonyms import canonical
from collector_svc.record.summary import CallSummary, EvaluationSummary, Summary
from collector_svc.redaction.policy import Personal
from collector_svc.redaction.redactor import Redactor

_MAX_TOKENS = 2**53


class _Context:
    """What each new span takes from its ancestors, and whom the pass names."""

    def __init__(self, run: Run, fields: SummaryFields) -> None:
        spans = {span.facts.span_id: span for span in run.records}
        self.attributes: dict[bytes, dict[str, str]] = {}
        self.actors: dict[bytes, tuple[str, str] | None] = {}
        self.sessions: dict[bytes, tuple[str, str] | None] = {}
        self.identities: dict[tuple[str, str], None] = {}
        for facts, parent in run.index.tree.links:
            span, above = spans.get(facts.span_id), parent.span_id if parent else b""
            own = fields.carried(span.attributes) if span else facts.groups
            inherited = self.attributes.get(above, {})
            self.attributes[facts.span_id] = inherited | own if own else inherited
            actor = fields.actor(span) if span else None
            self.actors[facts.span_id] = actor or self.actors.get(above)
            session = fields.session(span) if span else None
            self.sessions[facts.span_id] = session or self.sessions.get(above)
            self.identities.update(dict.fromkeys(filter(None, (actor, session))))
        origins = dict.fromkeys([*(span.origin for span in run.spans), *(log.origin for log in run.logs)])
        self.resources = {origin: fields.carried(origin.resource) for origin in origins}
        of_resources = (fields.session_of(origin.resource) for origin in origins)
        self.session = next(filter(None, chain(self.sessions.values(), of_resources)), None)
        self.calls = [span for span in run.index.model_spans if _counts(span.facts)]
        self.crossings = (
            Crossings(run.index.tree, {span.span_id for span in self.calls}) if self.calls else None
        )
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
        self._items = ItemRecorder(redactor.schema, self._fields)

    def summarise(self, run: Run, items: int, personal: Personal) -> tuple[Summary, Personal]:
        """`personal` is what redacting the run found. It is returned with the run's identities added."""
        context = _Context(run, self._fields)
        label = Labels(self._redactor)
        identities = [
            (canonical(value), IDENTITY) for key, value in context.identities if label(key, value) != value
        ]
        personal = list(dict.fromkeys([*personal, *identities]))
        return labelled(self._redactor, run, personal, partial(self._build, run, items, context)), personal

    def with_records(
        self, run: Run, groups: dict[Signal, list[Group]], personal: Personal
    ) -> dict[Signal, list[Group]]:
        """`groups` are what redaction made of the run: its items by origin, and otherwise in their order."""
        records = labelled(self._redactor, run, personal, partial(self._items.records, run))
        recorded = {}
        origins = {
            Signal.TRACES: [each.origin for each in run.spans],
            Signal.LOGS: [each.origin for each in run.logs],
        }
        for signal, own_records in records.items():
            by_origin = defaultdict[Origin, list[ItemRecord]](list)
            for origin, record in zip(origins[signal], own_records, strict=True):
                by_origin[origin].append(record)
            recorded[signal] = [
                Group(group.resource, group.scope, list(map(partial(with_record, group), group.items, own)))
                for group, own in zip(groups.get(signal, ()), by_origin.values(), strict=True)
            ]
        return recorded

    def _build(self, run: Run, items: int, context: _Context, label: Labels) -> Summary:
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
            calls=[self._call(span, context, label, now) for span in context.calls],
            priced_later=[facts.span_id.hex() for facts in index.priced_later] or None,
            session=label(*context.session) if context.session else None,
            has_root=bool(totals.root_id and not totals.remote_root) or None,
            group_by=self._fields.impersonal_groups if context.calls else None,
        )

    def _call(self, span: Span, context: _Context, label: Labels, now: int) -> CallSummary:
        facts, key_of = span.facts, self._fields.key_of
        usage = None if facts.repeat else facts.usage
        tokens = usage.billed() if usage else None
        actor, session = context.actors[facts.span_id], context.sessions[facts.span_id]
        assert context.crossings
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
            units=_other_counts(usage) if usage else None,
            service_tier=label(key_of["service_tier"], facts.service_tier),
            response_id=_unless_hidden(label(key_of["response_id"], self._fields.response_id(span))),
            session=label(*session) if session else None,
            cost_source=_added(span, COST_SOURCE),
            price_version=_added(span, PRICE_VERSION),
            entered_from=context.crossings.entered_from.get(facts.span_id, b"").hex() or None,
            spans_below=context.crossings.spans_below(facts.span_id) or None,
        )


def _other_counts(usage: Usage) -> dict[str, float]:
    return {COUNT_FIELDS[name]: n for name, n in usage.counts().items() if name not in ("input", "output")}


def _added(span: Span, key: str) -> str | None:
    """These come from the config and the code, and never from a span."""
    value = span.added.get(key)
    return value if isinstance(value, str) else None


def _unless_hidden(id_: str | None) -> str | None:
    """Two placeholders must not be taken for one id."""
    return None if id_ is None or "<" in id_ else id_


def _counts(facts: Facts) -> bool:
    return facts.is_call or not facts.repeat or facts.cost is not None


MAX_SPANS_BELOW = 1024


class Crossings:
    """Where a run's calls meet its parts in other processes, whose spans another instance may have."""

    def __init__(self, tree: Tree, billed: set[bytes]) -> None:
        self.entered_from: dict[bytes, bytes] = {}  # for each span, the absent parent of its topmost ancestor
        self._below: defaultdict[bytes, list[bytes]] = defaultdict(list)
        owners: dict[bytes, bytes] = {}
        for facts, parent in tree.links:
            id_ = facts.span_id
            if id_ in billed:
                owners[id_] = id_
            elif facts.kind == TOOL:
                continue  # what a tool calls is in no count above it
            elif parent and (owner := owners.get(parent.span_id)):
                owners[id_] = owner
                self._below[owner].append(id_)
            if above := self.entered_from.get(parent.span_id) if parent else facts.parent_id:
                self.entered_from[id_] = above

    def spans_below(self, span_id: bytes) -> list[str]:
        return [each.hex() for each in self._below.get(span_id, ())[:MAX_SPANS_BELOW]]
