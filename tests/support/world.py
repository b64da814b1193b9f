"""The real store, assembler and pipeline on a fake clock, with no sockets and no processes."""

from collector_svc.metrics.registry import Registry
from collector_svc.otlp.envelope import Signal
from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.messages import REQUEST
from collector_svc.pipeline.assembly import Assembler
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.store.database import Database
from collector_svc.store.store import JOB_BYTES, JOB_RUNS, Store
from tests.support.service import signal_of
from tests.support.spans import logs_in, request, spans_in


class World:
    def __init__(self, directory, config):
        self.directory, self.config = directory, config
        self.now = 1_790_000_000.0
        self.spans, self.logs = [], []
        self.registry = Registry()  # kept over restarts, as Prometheus would keep it
        self.metric = self.registry.total
        self.largest_job = 0
        self._open()

    def _open(self):
        service = self.config.service
        self.database = Database(self.directory, service.keys, durable=False)
        self.store = Store(
            self.database, Assembler(service.runs), service.limits, self.config.destinations(), self.registry
        )
        self.pipeline = Pipeline(self.config.blueprint())
        self.store.recover(self.now)

    def restart(self):
        """As after SIGKILL: only what was committed is left."""
        self.database.close()
        self._open()

    def send(self, *items, **origin):
        """False if it was refused."""
        if self.store.refusal():
            return False
        message = request(*items, **origin)
        with self.database.transaction():
            self.store.accept(
                split_request(signal_of(message), message.SerializeToString()), "test", self.now
            )
        return True

    def wait(self, seconds):
        self.now += seconds
        self.store.advance(self.now)
        while runs := self.take():
            self.decide(runs)
        with self.database.transaction():
            self.store.tidy(self.now)
        self._export()

    def take(self):
        return self.store.assembler.take(0, JOB_BYTES, JOB_RUNS)

    def decide(self, runs):
        while runs:
            dispatched, result = self.work(runs)
            assert self.store.claim(dispatched, result)
            with self.database.transaction():
                self.store.record(dispatched, result, self.now)
            runs = dispatched.to_repeat(result)

    def work(self, runs):
        dispatched = self.store.dispatch(runs, self.now)
        dispatched.job.deployments = dispatched.deployments
        self.largest_job = max(self.largest_job, sum(run.size for run in runs))
        return dispatched, self.pipeline.process(dispatched.job)

    def _export(self):
        (outbox,) = self.store.outboxes.values()
        while lease := outbox.lease(2**22):
            signal = Signal(lease.batch.payload)
            message = REQUEST[signal].FromString(lease.batch.data)
            self.spans += spans_in(message) if signal is Signal.TRACES else []
            self.logs += logs_in(message) if signal is Signal.LOGS else []
            with self.database.transaction():
                outbox.remove(lease.ids)

    def of(self, member):
        """What has left of this span's run."""
        return [span for span in self.spans if span.trace_id == member.trace_id]
