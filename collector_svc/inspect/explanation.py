"""Works out, for a person, what the pipeline does with each run in some files."""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from collector_svc.config.model import Config
from collector_svc.dialects.discovery import declared_call, find_calls
from collector_svc.dialects.reader import searchable_body
from collector_svc.dialects.vocabulary import is_token
from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import LOGGED, Facts, Verdict
from collector_svc.genai.run import Run, Span
from collector_svc.genai.tags import Tag
from collector_svc.inspect.run_view import CallExplanation, FieldFate, RunView, SpanLine, conclusions_of
from collector_svc.otlp.fragments import Fragment, Received
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import run_id
from collector_svc.otlp.values import Value, attributes_of, decode_value, from_message
from collector_svc.pii.known_values import KnownValues
from collector_svc.pipeline.choice import Choice
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import decode_decision
from collector_svc.pipeline.passes import EditingReader, RunPass
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.routing import JobOutput
from collector_svc.pipeline.work import Task
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.wording.words import PLACEHOLDER

_REPLACEMENT = re.compile(PLACEHOLDER)
MAX_SUGGESTED_KEYS = 12
_GUESSES = {
    "cache_unclear": "nothing says whether the input includes the cache; say so under usage in a dialect file",
    "reasoning_unclear": "nothing says how much was reasoning, or whether the output includes it; a dialect file may",
    "cache_missing": "cached tokens are not recorded, so all input is priced as fresh",
    "cached_media": "nothing says how much of the audio or imagery came from the cache",
    "counted_by_library": "the stream gave no usage, so the library counted the tokens itself",
    "count_missing": "a side of the call, its audio or images, or an earlier round has no count, and is taken for none",
    "counts_differ": "a response on the record has larger counts than the record's own",
    "cumulative": "the counts may include those of earlier rounds",
    "inferred": "the usage was found on a record that may be repeating another call's",
    "provider_unknown": "nothing says who served this open model, so it has its maker's price",
    "other_model": "another model answered, and the price file has only the one that was asked for",
    "tier_unpriced": "there is no price for its service tier, so it has the standard one",
    "fee_unpriced": "there is no price for its searches or another of its units; add one to your price file",
    "unread_count": "its usage has a count or a charge of an unknown kind; map it in a dialect file if it has a field",
    "rate_assumed": "the list has no rate for some of its tokens, so they have the usual one; give it in a price file",
    "region_unpriced": "its region is not known or has no listed price; add a multiplier or a price to your price file",
}
_ELSEWHERE = "worked out, or from another record of the call"

_VERBS = {Tag.HASH: "hashed", Tag.REDACT: "redacted", Tag.DROP: "redacted", Tag.OUTLINE: "outlined"}
Show = Callable[[str, str], str]  # a value as it may be shown, given its key


def collect(
    config: Config, requests: Iterable[Received], trace_prefix: str, limit: int
) -> tuple[list[list[bytes]], bool]:
    """The fragments of the first `limit` runs that match, and whether there are more."""
    reader = EditingReader(config.pipeline_config())
    runs: dict[str, list[bytes]] = {}
    more = False
    for received in requests:
        for fragment in _of_runs(received.fragments, reader):
            if (id_ := run_id(fragment.trace_id.hex(), fragment.tenant)).startswith(trace_prefix):
                if id_ in runs or len(runs) < limit:
                    runs.setdefault(id_, []).append(msgspec.msgpack.encode(fragment))
                else:
                    more = True
    return list(runs.values()), more


def _of_runs(fragments: list[Fragment], reader: EditingReader) -> Iterator[Fragment]:
    """Outside a trace, only a logged model call is a run."""
    for fragment in fragments:
        if fragment.trace_id:
            yield fragment
        elif fragment.signal is Signal.LOGS:
            parts = RunPass(Task([msgspec.msgpack.encode(fragment)]), reader, time.time()).parts
            yield from (msgspec.msgpack.decode(part.task.fragments[0], type=Fragment) for part in parts)


def explain_runs(config: Config, exporter: str, runs: list[list[bytes]]) -> Iterator[RunView]:
    policy = config.exporters[exporter].redaction
    whole = config.pipeline_config()
    pipeline = Pipeline(replace(whole, routes=[Route(exporter, policy, frozenset(Signal))]))
    redactor = pipeline.router.redactors[policy]
    choice = Choice(whole.routes)
    for fragments in runs:
        done, output = RunPass(Task(fragments), pipeline.reader, time.time()), JobOutput()
        pipeline.stages.apply([done])
        run = done.run
        chosen = [route.exporter for route in choice.routes_for(done, run, output.choices)]
        decision = decode_decision(done.outcome({}).decision)
        view = RunView(run_id(run.trace_id.hex(), run.tenant), conclusions_of(decision))
        if exporter not in chosen:
            others = ", ".join(chosen) or "no exporter"
            view.remarks = [("routing", f"not sent to this exporter; it goes to {others}")]
        run.verdict = Verdict(True, "")  # so that a dropped run shows what would leave of it
        editor = redactor.editor(Context(KnownValues(pipeline.router.route(done, run, output)[policy])))
        span_groups = output.groups[policy, Signal.TRACES, run.tenant]
        log_groups = output.groups[policy, Signal.LOGS, run.tenant]
        spans = [trace_pb2.Span.FromString(item) for group in span_groups for item in group.items]
        logs = [LogRecord.FromString(item) for group in log_groups for item in group.items]
        resources = [
            trace_pb2.ResourceSpans.FromString(g.resource).resource for g in span_groups + log_groups
        ]
        left: dict[str, list[Value]] = {}
        holders: list[Any] = [*resources, *spans, *(event for span in spans for event in span.events), *logs]
        for holder in holders:
            for pair in holder.attributes:
                left.setdefault(pair.key, []).append(from_message(pair.value))
        left["span:name"] = [span.name for span in spans]
        left["span:status_message"] = [span.status.message for span in spans if span.status.message]
        left["log:body"] = [from_message(log.body) for log in logs if log.HasField("body")]
        view.spans = list(map(_line_of, spans))
        came = sorted(_received_values(run).items())
        view.fields = [_fate(redactor, editor, key, values, left) for key, values in came]
        show = functools.partial(redactor.label, editor=editor)
        view.calls = _explain_calls(run, show, functools.partial(redactor.shown_key, editor=editor))
        yield view


def _line_of(span: trace_pb2.Span) -> SpanLine:
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    times = datetime.fromtimestamp(start / 1e9, UTC), max(end - start, 0) / 1e6
    return SpanLine(span.span_id.hex(), span.parent_span_id.hex(), span.name, *times, attributes_of(span))


def _received_values(run: Run) -> dict[str, list[Value]]:
    came: dict[str, list[Value]] = {}
    items: list[Any] = [*run.spans, *run.logs]
    for attributes in (
        *(item.origin.resource for item in items),
        *(item.attributes for item in items),
        *(event.attributes for span in run.spans for event in span.events),
    ):
        for key, value in attributes.to_dict().items():
            came.setdefault(key, []).append(value)
    came["span:name"] = [span.name for span in run.spans]
    came["span:status_message"] = [span.status_message for span in run.spans if span.status_message]
    came["log:body"] = [decode_value(log.body) for log in run.logs if log.body]
    return {key: values for key, values in came.items() if values}


def _fate(
    redactor: Redactor, editor: Editor, key: str, came: list[Value], left: dict[str, list[Value]]
) -> FieldFate:
    tagged = redactor.schema.tag_of(key)
    why = "no tag"
    if tagged.rule:
        why = f"your rule {tagged.rule.pattern}" if tagged.rule.by_user else tagged.tag.value
    shown_key = key if key in left else redactor.shown_key(key, editor)
    if not left.get(shown_key):
        return FieldFate(shown_key, "dropped", why, None)
    originals = set(map(repr, came))
    if originals == set(map(repr, left[shown_key])) and _REPLACEMENT.search(repr(came)):
        return FieldFate(shown_key, "came already redacted", why, left[shown_key][0])
    changed = [value for value in left[shown_key] if repr(value) not in originals]
    outcome = redactor.schema.outcome(tagged.tag)
    if not changed or (outcome is Tag.RETAIN and not originals - set(map(repr, left[shown_key]))):
        return FieldFate(shown_key, "retained", why, left[shown_key][0])
    return FieldFate(shown_key, _VERBS.get(outcome, "masked"), why, changed[0])


def _explain_calls(run: Run, show: Show, show_key: Callable[[str], str]) -> list[CallExplanation]:
    bodies = {log.call.span_id: searchable_body(log) for log in run.logs if log.call}
    explained = []
    for span in run.index.model_spans:
        facts = span.facts
        if facts.cost is None and not facts.unpriced:
            continue
        found = _sources(span, bodies.get(span.span_id))
        sources = {name: "#".join(map(show_key, at.split("#"))) for name, at in found.items()}
        usage = facts.usage.counts() if facts.usage else {}
        counts = [(name, count, sources.get(name, _ELSEWHERE)) for name, count in usage.items()]
        name, model = show("span:name", span.name), show("gen_ai.request.model", facts.model)
        note = _note(span, facts, show_key)
        explained.append(CallExplanation(name, facts.evidence == LOGGED, model, facts.cost, counts, note))
    return explained


def _sources(span: Span, body: Value) -> dict[str, str]:
    calls = [declared_call(span.fields, span.facts.model), *find_calls(span, span.facts.model, None, body)]
    return {
        name: at
        for each in reversed(calls)
        if each
        for name, at in each.sources.items()
        if name in each.usage.counts()
    }


def _note(span: Span, facts: Facts, show_key: Callable[[str], str]) -> str:
    if facts.estimated:
        return f"Estimated: {_GUESSES[facts.estimated]}."
    if facts.unpriced == "counts_differ":
        return "Unpriced: another run was billed for this call, but for less of its input."
    if facts.unpriced == "unknown_model":
        return "Unpriced: no price is known for this model from this provider. Add it to your price file."
    if not facts.unpriced:
        is_reported = span.added["collector.cost.source"] == "reported"
        return "The cost is the one that the record reports." if is_reported else ""
    read = {each.key for places in span.fields.layout.locations.values() for each in places}
    unread = {key: value for key, value in span.attributes.to_dict().items() if key not in read}
    if facts.unpriced == "no_model":
        missing, fields = "model", "request_model"
        keys = [key for key, value in unread.items() if isinstance(value, str) and is_token(value)]
    else:
        missing, fields = "usage", "input_tokens and output_tokens, or as usage"
        keys = [key for key, value in unread.items() if as_number(value) is not None or str(value)[:1] == "{"]
    if not keys:
        return f"Unpriced: no {missing} was found, and no other attribute could hold it."
    shown = ", ".join(map(show_key, keys[:MAX_SUGGESTED_KEYS]))
    return (
        f"Unpriced: no {missing} was found. If it is among {shown}, map that under dialect.keys as {fields}."
    )
