"""Writes down what was concluded about one pass over a run, under one redaction policy."""

from collections import defaultdict
from typing import NamedTuple

from collector_svc.calls.index import index_run
from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.reader import Reader
from collector_svc.dialects.standard_keys import COST, COST_SOURCE, PRICE_VERSION
from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import MAX_NAMES, Usage
from collector_svc.genai.fields import COUNT_FIELDS
from collector_svc.genai.run import Run, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.envelope import Group, read_groups
from collector_svc.otlp.records import Origin, read_origin
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import TENANT
from collector_svc.pii.findings import IDENTITY, Personal
from collector_svc.pii.known_values import KnownValues
from collector_svc.pipeline.recording.context import Crossings, RunContext
from collector_svc.pipeline.recording.fields import Labels, SummaryFields
from collector_svc.pipeline.recording.items import ItemRecorder
from collector_svc.record.batches import Redacted
from collector_svc.record.items import ItemRecord, SpanFacts, record_in, with_record
from collector_svc.record.pseudonyms import canonical
from collector_svc.record.summary import EVALUATE, CallSummary, EvaluationSummary, Summary
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor

_MAX_TOKENS = 2**53


class PassRecord(NamedTuple):
    summary: Summary | None
    items: dict[Signal, list[ItemRecord]]  # in the order of the run's own lists
    personal: Personal  # what was given, and the run's identities


class Recorder:
    def __init__(self, redactor: Redactor, dialect: Dialect, group_by: tuple[str, ...]) -> None:
        self._redactor = redactor
        self._fields = SummaryFields(redactor.schema, dialect, group_by)
        self._items = ItemRecorder(redactor)

    def record(self, run: Run, personal: Personal, with_summary: bool, with_items: bool) -> PassRecord:
        """`personal` is what redacting the run found. No string may repeat what the policy hides elsewhere in it."""
        context, label = RunContext(run, self._fields), Labels(self._redactor, self._fields.named)
        hidden = [
            (canonical(value), IDENTITY) for key, value in context.identities if label[key, value] != value
        ]
        personal = list(dict.fromkeys([*personal, *hidden]))

        def build(label: Labels) -> PassRecord:
            spans = [*(run.spans if with_items else ()), *context.calls.values()]
            by_id = {span.span_id: span for span in spans}
            names = {id_: self._names(span, context, label) for id_, span in by_id.items()}
            summary = self._summary(run, context, names, label) if with_summary else None
            items = {}
            if with_items:
                items[Signal.TRACES] = [
                    self._items.of_span(span, names[span.span_id], label) for span in run.spans
                ]
                items[Signal.LOGS] = [self._items.of_log(log, label) for log in run.logs]
            return PassRecord(summary, items, personal)

        record, shown = build(label), label.shown()
        known, echoes = KnownValues(personal), self._redactor.echoes_in_labels(run, shown)
        if echoes or (known and known.occur_in(shown)):
            editor = self._redactor.editor(Context(known, echoes, is_label=True))
            return build(Labels(self._redactor, self._fields.named, editor))
        return record

    def identities(self, run: Run) -> list[str]:
        """As they came."""
        return [value for _, value in RunContext(run, self._fields).identities]

    def add_missing_records(self, reader: Reader, batch: Redacted) -> Redacted:
        """For spans that an earlier release stored, and for another exporter's dead letters."""
        signal, groups = Signal(batch.payload), list(read_groups(batch.data))
        runs = defaultdict[bytes, Run](Run.empty)
        places = defaultdict[bytes, list[tuple[Group, int]]](list)
        for group in groups:
            origin = read_origin(group.resource, group.scope)
            for position, item in enumerate(group.items):
                if record_in(item):
                    continue
                if signal is Signal.TRACES:
                    span = reader.span(item, origin)
                    span.facts.cost = as_number(span.attributes.get(COST))
                    runs[trace_id := span.trace_id].spans.append(span)
                else:
                    runs[trace_id := b""].logs.append(reader.log(item, origin, b""))
                places[trace_id].append((group, position))
        for trace_id, run in runs.items():
            if run.spans:
                index_run(run)
            records = self.record(run, [], with_summary=False, with_items=True).items[signal]
            for (group, position), record in zip(places[trace_id], records, strict=True):
                group.items[position] = with_record(group.items[position], record)
        return batch.regrouped(groups)

    def _names(self, span: Span, context: RunContext, label: Labels) -> SpanFacts:
        facts, key_of, actor = span.facts, self._fields.key_of, context.of(span).actor
        service = label["service.name", span.source.service]
        version = label[key_of["prompt_version"], facts.prompt_version]
        shown = SpanFacts(facts.kind, facts.is_call, service, label[actor] if actor else None, version)
        if facts.genai or facts.operation or span.span_id in context.calls:
            shown.operation = label[key_of["kind"], facts.operation]
            shown.agent = label[key_of["agent"], facts.agent]
            shown.provider = label[key_of["provider"], facts.provider]
            shown.request_model = label[key_of["request_model"], facts.request_model]
            shown.model = label[key_of["response_model"], facts.response_model] or shown.request_model
            shown.tool_name = label[key_of["tool"], facts.tool]
            shown.policy_decision = label["policy_decision", facts.policy_decision]
            shown.policy_rule = label["policy_rule", facts.policy_rule]
        return shown

    def _summary(
        self, run: Run, context: RunContext, names: dict[bytes, SpanFacts], label: Labels
    ) -> Summary:
        assert run.verdict
        totals, index, key_of, head = run.totals, run.index, self._fields.key_of, run.head
        now = int(run.now * 1e6)
        crossings = Crossings(index.tree, context.calls)
        identities = dict.fromkeys(label[pair] for pair in context.identities)
        tools = dict.fromkeys(label[key_of["tool"], span.facts.tool] for span in index.tools)
        named = ((each, label[key_of["eval_name"], each.name]) for each in index.evaluations)
        evaluations = [
            EvaluationSummary(each.span_id.hex(), name, each.score, each.passed, each.by_judge or None)
            for each, name in named
        ]
        scores = {label[key_of["eval_name"], name] or "": score for name, score in totals.evaluations.items()}
        # A run may be only an evaluator's work, or only log records. Its summary starts no later than its calls.
        first = min((each.facts.start for each in run.records if each.facts.start), default=0)
        start = totals.start or first or (run.logs[0].time if run.logs else 0)
        top = head or next((each for each in run.records if not (totals.spans or each.facts.evaluates)), None)
        return Summary(
            trace_id=run.trace_id.hex(),
            decided_us=now,
            items=0,
            start_time=start // 1000 or now,
            end_time=max(totals.end, totals.start) // 1000 if totals.start else None,
            name=label["span:name", head.name] if head else None,
            service=label["service.name", totals.service],
            prompt_version=label[key_of["prompt_version"], totals.prompt_version],
            actor=label[context.actor] if context.actor else None,
            identities=[canonical(each) for each in identities if each and each != REDACTED] or None,
            attributes=label.each(context.attributes_of(top)) if top else None,
            genai=totals.genai,
            kept=run.verdict.keep,
            sampling_rule=run.verdict.rule,
            spans=totals.spans,
            tool_calls=totals.tool_calls,
            tools=list(filter(None, tools))[:MAX_NAMES] or None,
            error_category=totals.error_category,
            error_reason=label["collector.error.reason", totals.error_reason],
            error_recovered=totals.error_recovered if totals.error_category else None,
            violations=list(totals.violations) or None,
            broken_at={rule: span_id.hex() for rule, span_id in run.broken_at.items()} or None,
            review_reasons=run.review_reasons or None,
            scores=scores or None,
            evaluations=evaluations or None,
            calls=[
                self._call(span, names[id_], context, crossings, label, now)
                for id_, span in context.calls.items()
            ],
            priced_later=[facts.span_id.hex() for facts in index.priced_later] or None,
            session=label[context.session] if context.session else None,
            has_root=bool(totals.root_id and not totals.remote_root) or None,
            group_by=self._fields.impersonal_groups if context.calls else None,
            negative_feedback=totals.negative_feedback or None,
            tenant=run.tenant or None,
            left_out=context.left_out or None,
        )

    def _call(
        self, span: Span, names: SpanFacts, context: RunContext, crossings: Crossings, label: Labels, now: int
    ) -> CallSummary:
        facts, key_of = span.facts, self._fields.key_of
        usage = None if facts.repeat else facts.usage
        tokens = usage.billed() if usage else None
        session = context.of(span).session
        call = CallSummary(
            span_id=facts.span_id.hex(),
            start_us=facts.start // 1000 or now,
            duration_ms=max(facts.end - facts.start, 0) / 1e6 if facts.start else 0,
            is_call=facts.is_call,
            operation=names.operation,
            provider=names.provider,
            model=names.model,
            request_model=names.request_model,
            service=names.service,
            agent=names.agent,
            prompt_version=names.prompt_version,
            actor=names.actor,
            input_tokens=min(tokens[0], _MAX_TOKENS) if tokens else None,
            output_tokens=min(tokens[1], _MAX_TOKENS) if tokens else None,
            cost=facts.cost,
            unpriced=facts.unpriced or None,
            estimated=facts.estimated or None,
            error_category=facts.error_category or None,
            attributes=label.each(context.attributes_of(span)),
            units=_other_counts(usage) if usage else None,
            service_tier=label[key_of["service_tier"], facts.service_tier],
            response_id=_unless_hidden(label[key_of["response_id"], self._fields.response_id(span)]),
            session=label[session] if session else None,
            cost_source=_added(span, COST_SOURCE),
            price_version=_added(span, PRICE_VERSION),
            entered_from=crossings.entered_from.get(facts.span_id, b"").hex() or None,
            spans_below=crossings.spans_below(facts.span_id) or None,
        )
        if facts.evaluates:
            tenant = (call.attributes or {}).get(TENANT)
            call.attributes = {TENANT: tenant} if tenant else None
            call.operation, call.actor, call.session = EVALUATE, None, None
            call.prompt_version = call.agent = None
        return call


def _other_counts(usage: Usage) -> dict[str, int | float]:
    return {COUNT_FIELDS[name]: n for name, n in usage.counts().items() if name not in ("input", "output")}


def _added(span: Span, key: str) -> str | None:
    """These come from the config and the code, and never from a span."""
    value = span.added.get(key)
    return value if isinstance(value, str) else None


def _unless_hidden(id_: str | None) -> str | None:
    """Two placeholders must not be taken for one id."""
    return None if id_ is None or "<" in id_ else id_


def with_records(
    run: Run, groups: dict[Signal, list[Group]], record: PassRecord
) -> dict[Signal, list[Group]]:
    """`groups` are what redaction made of the run: its items by origin, and otherwise in their order."""
    recorded = {}
    origins = {
        Signal.TRACES: [each.origin for each in run.spans],
        Signal.LOGS: [each.origin for each in run.logs],
    }
    for signal, records in record.items.items():
        by_origin = defaultdict[Origin, list[ItemRecord]](list)
        for origin, each in zip(origins[signal], records, strict=True):
            by_origin[origin].append(each)
        recorded[signal] = [
            Group(group.resource, group.scope, list(map(with_record, group.items, own)))
            for group, own in zip(groups.get(signal, ()), by_origin.values(), strict=True)
        ]
    return recorded
