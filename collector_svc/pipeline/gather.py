"""Turns a run's stored fragments into its spans and log records, each once."""

from dataclasses import dataclass, field

import msgspec

from collector_svc.genai.reader import Reader
from collector_svc.genai.run import Run
from collector_svc.genai.span import Log, Span
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.envelope import Signal
from collector_svc.otlp.fragments import Fragment
from collector_svc.otlp.records import read_origin
from collector_svc.pipeline.memory import log_ids

_decode_fragment = msgspec.msgpack.Decoder(Fragment).decode


@dataclass(slots=True)
class Gathered:
    trace_id: bytes = b""
    spans: list[Span] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    log_ids: list[bytes] = field(default_factory=list)
    duplicate_spans: int = 0
    duplicate_logs: int = 0


def gather(fragments: list[bytes], reader: Reader, seen: set[bytes]) -> Gathered:
    """`seen` holds the ids of what came before, and is added to."""
    gathered = Gathered()
    read_span, spans = reader.span, gathered.spans
    for fragment in map(_decode_fragment, fragments):
        gathered.trace_id = fragment.trace_id
        if fragment.signal is Signal.LOGS:
            _gather_logs(fragment, reader, seen, gathered)
            continue
        for group in fragment.groups:
            origin = read_origin(group.resource, group.scope)
            for encoded in group.items:
                span = read_span(encoded, origin)
                if span.facts.span_id in seen:
                    gathered.duplicate_spans += 1
                else:
                    seen.add(span.facts.span_id)
                    spans.append(span)
    # The id settles ties, so that no result depends on the order of arrival.
    spans.sort(key=lambda span: (span.facts.start, span.facts.span_id))
    return gathered


def _gather_logs(fragment: Fragment, reader: Reader, seen: set[bytes], gathered: Gathered) -> None:
    records = [(group, encoded) for group in fragment.groups for encoded in group.items]
    for (group, encoded), log_id in zip(records, log_ids(encoded for _, encoded in records), strict=True):
        if log_id in seen:
            gathered.duplicate_logs += 1
        else:
            seen.add(log_id)
            gathered.log_ids.append(log_id)
            gathered.logs.append(reader.log(encoded, read_origin(group.resource, group.scope)))


def new_run(gathered: Gathered, known_ids: set[bytes], meter: Meter, now: float) -> Run:
    return Run(gathered.trace_id, gathered.spans, gathered.logs, meter, now, _root(gathered.spans, known_ids))


def _root(spans: list[Span], known_ids: set[bytes]) -> Span | None:
    for span in spans:
        if not span.facts.parent_id:
            return span
    return next(
        (span for span in spans if span.remote_parent and span.facts.parent_id not in known_ids), None
    )
