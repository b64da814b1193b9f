"""Takes spans through the reader and the processors, pass by pass, as the pipeline does."""

import json

import msgspec

from collector_svc.genai.facts import Facts, Totals
from collector_svc.genai.reader import DialectSettings, Reader
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import Meter
from collector_svc.otlp.envelope import read_groups
from collector_svc.otlp.records import read_origin
from collector_svc.processors.cost import Cost
from collector_svc.processors.errors import Errors
from collector_svc.processors.invariants import Invariants
from collector_svc.processors.run_metrics import RunMetrics
from tests.support.spans import request, span

NOW = 1_790_000_100.0


def read(item, scope="tests", resource=None, **dialect):
    """One span or log record, as the reader leaves it."""
    return _read_all(Reader(DialectSettings(**dialect)), [request(item, scope=scope, resource=resource)])[0]


def _read_all(reader, requests):
    items = []
    for each in requests:
        read_one = reader.log if hasattr(each, "resource_logs") else reader.span
        for group in read_groups(each.SerializeToString()):
            items += [read_one(item, read_origin(group.resource, group.scope)) for item in group.items]
    return items


def tool(name, arguments=None, attributes=None, **fields):
    standard = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    if arguments is not None:
        standard["gen_ai.tool.call.arguments"] = (
            arguments if isinstance(arguments, str) else json.dumps(arguments)
        )
    return span(standard | (attributes or {}), **({"name": f"execute_tool {name}"} | fields))


def agent(attributes=None, tokens=None, **fields):
    standard = {"gen_ai.operation.name": "invoke_agent"}
    if tokens:
        standard |= {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]}
    return span(standard | (attributes or {}), **({"name": "invoke_agent", "end": 100} | fields))


class Trace:
    """One run. Each `send` is a pass; a processor whose settings are False is left out."""

    def __init__(self, cost=None, errors=None, invariants=None, dialect=None, remembered=2000):
        self._reader = Reader(DialectSettings.model_validate(dialect))
        sections = ((Cost, cost), (Errors, errors), (Invariants, invariants))
        self.processors = [
            kind(kind.Settings.model_validate(given)) for kind, given in sections if given is not False
        ]
        self.processors.append(RunMetrics())
        self._remembered = remembered
        self.restart()

    def restart(self, keep_metrics=False):
        self.meter = self.meter if keep_metrics else Meter()
        self.totals, self.spans, self._earlier, self._forgotten = Totals(), {}, [], 0
        return self

    def send(self, *items):
        """Takes spans, log records, and requests of either."""
        requests = [request(item) if hasattr(item, "trace_id") else item for item in items]
        return self.process(_read_all(self._reader, requests))

    def process(self, items):
        spans = [item for item in items if hasattr(item, "facts") and item.facts.span_id not in self.spans]
        spans = sorted(
            {s.facts.span_id: s for s in spans}.values(), key=lambda s: (s.facts.start, s.facts.span_id)
        )
        logs = [item for item in items if not hasattr(item, "facts")]
        self.spans |= {each.facts.span_id: each for each in spans}
        tops = [s for s in spans if s.remote_parent and s.facts.parent_id not in self.spans]
        root = next(iter([each for each in spans if not each.facts.parent_id] + tops), None)
        self.run = Run(
            bytes(16), spans, logs, self.meter, NOW, root, self._earlier, self._forgotten, self.totals
        )
        for processor in self.processors:
            processor.process(self.run)
        known = self._earlier + [each.facts for each in spans]
        self._forgotten += max(len(known) - self._remembered, 0)
        stored = msgspec.msgpack.encode((known[-self._remembered :], self.totals))
        self._earlier, self.totals = msgspec.msgpack.decode(stored, type=tuple[list[Facts], Totals])
        return self

    def added(self, built):
        return self.spans[built.span_id].added

    def count(self, name, /, **labels):
        return sum(amount for amount in _matching(self.meter.counts, name, labels))

    def samples(self, name, /, **labels):
        return [value for values in _matching(self.meter.samples, name, labels) for value in values]

    def label_values(self, name, label):
        series = [*self.meter.counts, *self.meter.samples]
        return {values[family.labels.index(label)] for family, values in series if family.name == name}


def _matching(measurements, name, labels):
    for (family, values), measured in measurements.items():
        if family.name == name and labels.items() <= dict(zip(family.labels, values, strict=True)).items():
            yield measured
