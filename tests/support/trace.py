"""One run through the real store, dispatcher and pipeline, pass by pass, with a view of what the stages did."""

import json
import tempfile
from pathlib import Path
from unittest import mock

from collector_svc.dialects.reader import Reader
from collector_svc.dialects.settings import DialectSettings
from collector_svc.metrics.meter import by_series
from collector_svc.otlp.envelope import read_groups
from collector_svc.otlp.records import read_origin
from collector_svc.pipeline import history
from collector_svc.pipeline.stages import PROCESSOR_FAILURES
from tests.support.offline import config_from
from tests.support.spans import logs_in, request, span, spans_in, trace_id
from tests.support.world import World


def read(item, scope="tests", resource=None, **dialect):
    """One span, as the reader leaves it."""
    (group,) = read_groups(request(item, scope=scope, resource=resource).SerializeToString())
    return Reader(DialectSettings(**dialect)).span(group.items[0], read_origin(group.resource, group.scope))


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
    """Each `send` is a pass. A processor whose settings are False is left out."""

    def __init__(self, cost=None, errors=None, invariants=None, dialect=None, remembered=history.MAX_FACTS):
        sections = {"cost": cost, "errors": errors, "invariants": invariants}
        processors = {name: given for name, given in sections.items() if given is not False}
        settings = {
            "processors": processors | {"redaction": {"unknown": "retain"}},
            "dialect": dialect,
            "service": {"pipeline": list(processors)},
        }
        self._directory = tempfile.TemporaryDirectory()
        self._world = World(
            Path(self._directory.name), config_from(json.loads(json.dumps(settings, default=str)))
        )
        self.stages = self._world.pipeline.stages
        self._remembered = remembered
        self.restart()

    def restart(self, keep_metrics=False):
        """What is sent from now on is another run."""
        self._meters = self._meters if keep_metrics else []
        self._trace_id, self.spans = trace_id(), {}
        return self

    def send(self, *items):
        """Takes spans, log records, and requests of either, whatever their trace ids."""
        for item in items:
            message = (
                request(item)
                if hasattr(item, "trace_id")
                else type(item).FromString(item.SerializeToString())
            )
            for each in logs_in(message) if hasattr(message, "resource_logs") else spans_in(message):
                each.trace_id = self._trace_id
            self._world.accept(message)
        self._world.store.assembler.decide_early(0, 0)
        applied = mock.Mock(wraps=self.stages.apply)
        # The methods of a compiled object cannot be replaced.
        watched = mock.Mock(
            wraps=self.stages, samplings=self.stages.samplings, responses=self.stages.responses, apply=applied
        )
        with (
            mock.patch.object(history, "MAX_FACTS", self._remembered),
            mock.patch.object(self._world.pipeline, "stages", watched),
        ):
            self._world.wait(0)
        for done in (each for call in applied.call_args_list for each in call.args[0]):
            self.run = done.run
            self._meters.append(self.run.meter)
            self.spans |= {each.span_id: each for each in self.run.spans}
            assert PROCESSOR_FAILURES not in {family for family, _, _ in self.run.meter.measurements}
        return self

    @property
    def totals(self):
        return self.run.totals

    @property
    def series(self):
        """What the stages measured, before labels are redacted."""
        return by_series(self._meters)

    def added(self, built):
        return self.spans[built.span_id].added

    def count(self, name, /, **labels):
        return sum(self.samples(name, **labels))

    def samples(self, name, /, **labels):
        return [value for values in _matching(self.series, name, labels) for value in values]

    def label_values(self, name, label):
        return {values[family.labels.index(label)] for family, values in self.series if family.name == name}


def _matching(measurements, name, labels):
    for (family, values), measured in measurements.items():
        if family.name == name and labels.items() <= dict(zip(family.labels, values, strict=True)).items():
            yield measured
