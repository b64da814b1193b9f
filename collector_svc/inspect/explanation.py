"""Works out, for a person, what the pipeline does with each run in some files."""

import functools
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Span

from collector_svc.config.loading import Config
from collector_svc.dialects.reader import Reader
from collector_svc.genai.run import Run, Verdict
from collector_svc.genai.tags import Tag
from collector_svc.inspect.call_explanation import explain_calls
from collector_svc.inspect.run_view import FieldFate, RunView, SpanLine, conclusions_of
from collector_svc.otlp.fragments import Fragment, Received
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import Value, decode_value, from_message
from collector_svc.pii import KnownValues
from collector_svc.pipeline.choice import Choice
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import decode_decision
from collector_svc.pipeline.passes import RunPass
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.routing import JobOutput
from collector_svc.pipeline.work import Task
from collector_svc.redaction.edits import Editor
from collector_svc.redaction.policy import Context
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.wording.words import PLACEHOLDER

_REPLACEMENT = re.compile(PLACEHOLDER)


def collect(
    config: Config, requests: Iterable[Received], trace_prefix: str, limit: int
) -> tuple[list[list[bytes]], bool]:
    """The fragments of the first `limit` runs that match, and whether there are more."""
    reader = Reader(config.pipeline_config().dialect)
    runs: dict[bytes, list[bytes]] = {}
    more = False
    for received in requests:
        for fragment in _of_runs(received.fragments, reader):
            if fragment.trace_id.hex().startswith(trace_prefix):
                if fragment.trace_id in runs or len(runs) < limit:
                    runs.setdefault(fragment.trace_id, []).append(msgspec.msgpack.encode(fragment))
                else:
                    more = True
    return list(runs.values()), more


def _of_runs(fragments: list[Fragment], reader: Reader) -> Iterator[Fragment]:
    """Outside a trace, only a logged model call is a run."""
    for fragment in fragments:
        if fragment.trace_id:
            yield fragment
        elif fragment.signal is Signal.LOGS:
            parts = RunPass(Task([msgspec.msgpack.encode(fragment)]), reader, time.time()).parts
            yield from (msgspec.msgpack.decode(part.task.fragments[0], type=Fragment) for part in parts)


def explain_runs(config: Config, exporter: str, runs: list[list[bytes]]) -> Iterator[RunView]:
    policy = config.exporters[exporter].redaction
    pipeline = Pipeline(
        replace(config.pipeline_config(), routes=[Route(exporter, policy, frozenset(Signal))])
    )
    redactor = pipeline.router.redactors[policy]
    choice = Choice(config.pipeline_config().routes)
    for fragments in runs:
        done, output = RunPass(Task(fragments), pipeline.reader, time.time()), JobOutput()
        pipeline.stages.apply([done])
        run = done.run
        chosen = [route.exporter for route in choice.routes_for(done, run, output.choices)]
        view = RunView(run.trace_id.hex(), conclusions_of(decode_decision(done.outcome({}).decision)))
        if exporter not in chosen:
            view.remarks = [
                ("routing", f"not sent to this exporter; it goes to {', '.join(chosen) or 'no exporter'}")
            ]
        run.verdict = Verdict(True, "")  # so that a dropped run shows what would leave of it
        editor = redactor.editor(Context(KnownValues(pipeline.router.route(done, run, output)[policy])))
        span_groups, log_groups = output.groups[policy, Signal.TRACES], output.groups[policy, Signal.LOGS]
        spans = [Span.FromString(item) for group in span_groups for item in group.items]
        logs = [LogRecord.FromString(item) for group in log_groups for item in group.items]
        resources = [
            ResourceSpans.FromString(group.resource).resource for group in (*span_groups, *log_groups)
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
        view.fields = [
            _fate(redactor, editor, key, values, left)
            for key, values in sorted(_received_values(run).items())
        ]
        show = functools.partial(redactor.label, editor=editor)
        view.calls = explain_calls(run, show, functools.partial(redactor.shown_key, editor=editor))
        yield view


def _line_of(span: Span) -> SpanLine:
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    attributes = {pair.key: from_message(pair.value) for pair in span.attributes}
    times = datetime.fromtimestamp(start / 1e9, UTC), max(end - start, 0) / 1e6
    return SpanLine(span.span_id.hex(), span.parent_span_id.hex(), span.name, *times, attributes)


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
    why = (
        "no tag"
        if tagged.rule is None
        else f"your rule {tagged.rule.pattern}"
        if tagged.rule.by_user
        else tagged.tag.value
    )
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
    verb = {Tag.HASH: "hashed", Tag.REDACT: "redacted", Tag.DROP: "redacted", Tag.OUTLINE: "outlined"}.get(
        outcome, "masked"
    )
    return FieldFate(shown_key, verb, why, changed[0])
