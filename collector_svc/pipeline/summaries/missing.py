"""Gives records to spans that have none: those that an earlier release stored, and another exporter's dead letters."""

from collections import defaultdict
from functools import partial

from collector_svc.calls.index import index_run
from collector_svc.dialects.reader import Reader
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.standard_keys import COST
from collector_svc.genai.coerce import as_number
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.envelope import Group, read_groups, write_groups
from collector_svc.otlp.records import read_origin
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.summaries.fields import SummaryFields
from collector_svc.pipeline.summaries.items import ItemRecorder
from collector_svc.pipeline.summaries.labels import labelled
from collector_svc.record.batches import Redacted
from collector_svc.record.items import record_in, with_record
from collector_svc.redaction.redactor import Redactor
from collector_svc.redaction.settings import RedactionSettings
from collector_svc.settings.keys import Key


class MissingRecords:
    def __init__(self, policy: RedactionSettings, dialect: DialectSettings, key: Key) -> None:
        self._reader = Reader(dialect)
        self._redactor = redactor = Redactor(policy, key, lambda _: {})
        self._items = ItemRecorder(redactor.schema, SummaryFields(redactor.schema, self._reader.dialect, ()))

    def add(self, batch: Redacted) -> Redacted:
        signal, groups = Signal(batch.payload), list(read_groups(batch.data))
        runs = defaultdict[bytes, Run](lambda: Run(b"", [], [], Meter(), 0.0))
        places = defaultdict[bytes, list[tuple[Group, int]]](list)
        for group in groups:
            origin = read_origin(group.resource, group.scope)
            for position, item in enumerate(group.items):
                if record_in(item):
                    continue
                if signal is Signal.TRACES:
                    span = self._reader.span(item, origin)
                    span.facts.cost = as_number(span.attributes.get(COST))
                    runs[trace_id := span.trace_id].spans.append(span)
                else:
                    runs[trace_id := b""].logs.append(self._reader.log(item, origin, b""))
                places[trace_id].append((group, position))
        for trace_id, run in runs.items():
            if run.spans:
                index_run(run)
            records = labelled(self._redactor, run, [], partial(self._items.records, run))[signal]
            for (group, position), record in zip(places[trace_id], records, strict=True):
                group.items[position] = with_record(group, group.items[position], record)
        return Redacted(signal, batch.count, write_groups(groups))
