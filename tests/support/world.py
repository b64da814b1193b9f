"""The real store, dispatcher and pipeline on a fake clock, with no sockets and no processes."""

from collections import defaultdict

from collector_svc.inspect.offline import InProcess
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import SHUTDOWN
from collector_svc.record.batches import RUNS
from collector_svc.record.summary import decode_lines
from tests.support.metric_names import reader_of
from tests.support.points import points_in
from tests.support.service import signal_of
from tests.support.spans import logs_in, request, spans_in


class World:
    def __init__(self, directory, config):
        self.directory, self.config = directory, config
        self.now = 1_790_000_000.0
        self.spans, self.logs, self.points = [], [], []
        self.by_exporter = defaultdict(list)  # spans, log records and summaries
        self.batches = defaultdict(list)  # by exporter
        self.registry = Registry()  # kept over restarts, as Prometheus would keep it
        self.metric = reader_of(self.registry)
        self.largest_job = 0
        self.during_a_job = lambda: None
        self._open()

    def _open(self):
        config = self.config
        self.core = InProcess(
            config,
            config.destinations(),
            self.directory,
            config.service.keys,
            self.registry,
            lambda: self.now,
        )
        self.database, self.store, self.pipeline = self.core.database, self.core.store, self.core.pipeline
        process = self.pipeline.process

        def watched(job):
            self.largest_job = max(
                self.largest_job, sum(len(each) for t in job.tasks for each in t.fragments)
            )
            self.during_a_job()
            return process(job)

        self.pipeline.process = watched

    def restart(self):
        """As after SIGKILL: only what was committed is left."""
        self.database.close()
        self._open()

    def stop(self):
        """What SIGTERM does before the process ends."""
        self.store.assembler.decide_early(0, 0, SHUTDOWN)
        self.wait(0)

    def send(self, *items, **origin):
        """False if it was refused."""
        if self.store.room.refusal():
            return False
        self.accept(request(*items, **origin))
        return True

    def accept(self, message):
        self.core.accept(split_request(signal_of(message), message.SerializeToString()), "test")

    def decide(self, seconds):
        """Lets time pass and does one job. What it gives stays in the outbox."""
        self.now += seconds
        self.store.advance(self.now)
        return self.core.decide_due()

    def wait(self, seconds):
        self.decide(seconds)
        self.core.clean_up()
        self._export()
        while self.core.decide_due():
            self._export()

    def _export(self):
        for exporter in self.store.outboxes:
            for batch in self.core.take_output(exporter):
                self.batches[exporter].append(batch)
                if batch.payload == RUNS:
                    self.by_exporter[exporter] += decode_lines(batch.data)
                    continue
                message = Signal(batch.payload).request.FromString(batch.data)
                spans = spans_in(message) if batch.payload == Signal.TRACES else []
                logs = logs_in(message) if batch.payload == Signal.LOGS else []
                points = points_in(message) if batch.payload == Signal.METRICS else []
                self.points += points
                self.spans += spans
                self.logs += logs
                self.by_exporter[exporter] += spans + logs + points

    def of(self, member):
        """What has left of this span's run."""
        return [span for span in self.spans if span.trace_id == member.trace_id]
