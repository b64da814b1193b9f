"""The pipeline over files: the service's own store and steps, with no listeners and no clock."""

import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import REJECTIONS, Received
from collector_svc.pipeline.assembly import Assembler
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.processors.redaction.output import Payload, Redacted
from collector_svc.service.config import Config
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Key, Keys
from collector_svc.settings.types import MIB
from collector_svc.store.database import Database
from collector_svc.store.store import JOB_BYTES, JOB_RUNS, Destination, Store

# A file says nothing of arrival times, so the grace after a root is measured in bytes read.
GRACE_BYTES = 16 * MIB


class Offline:
    def __init__(self, config: Config, exporter: str, summaries: bool = False) -> None:
        self.registry = Registry()
        self._rejected: Counter[str] = Counter()
        self._now = time.time()
        blueprint = config.blueprint()
        routes = [route for route in blueprint.routes if route.exporter == exporter]
        if not summaries:
            routes = [replace(route, payloads=route.payloads - {Payload.RUNS}) for route in routes]
        self.pipeline = Pipeline(replace(blueprint, routes=routes))
        self._directory = tempfile.TemporaryDirectory(prefix="collector-svc-")
        keys = Keys(Key("scratch", secrets.token_bytes(32)))
        self._database = Database(Path(self._directory.name), keys, durable=False)
        assembler, limits = Assembler(config.service.runs), config.service.limits
        self._store = Store(self._database, assembler, limits, [Destination(routes[0])], self.registry)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
        self._directory.cleanup()

    def process(self, requests: Iterable[Received]) -> Iterator[Redacted]:
        store, assembler = self._store, self._store.assembler
        fault = None
        try:
            for received in requests:
                self._rejected += received.rejected
                with self._database.transaction():
                    store.accept(received, "file", self._now)
                if assembler.waiting_size > GRACE_BYTES + JOB_BYTES:
                    assembler.relieve(GRACE_BYTES, assembler.waiting_memory, "root", rooted_only=True)
                store.relieve()
                yield from self._decide_due()
        except UserError as error:
            fault = error  # what came before the fault is still given out
        assembler.relieve(0, 0, "shutdown")
        yield from self._decide_due()
        if fault:
            raise fault

    def _decide_due(self) -> Iterator[Redacted]:
        store = self._store
        while runs := store.assembler.take(0, JOB_BYTES, JOB_RUNS):
            while runs:
                dispatched = store.dispatch(runs, self._now)
                dispatched.job.deployments = dispatched.deployments
                result = self.pipeline.process(dispatched.job)
                store.claim(dispatched, result)
                yield from (batch for batches in result.batches.values() for batch in batches)
                result.batches = {}
                with self._database.transaction():
                    store.record(dispatched, result, self._now)
                    store.tidy(self._now)
                runs = dispatched.to_repeat(result)

    def summary(self) -> str:
        total = self.registry.total
        spans, logs = total("collector_spans_received_total"), total("collector_log_records_received_total")
        revived = total("collector_runs_total", decision="revive")
        runs = total("collector_runs_total") - revived
        dropped = total("collector_runs_total", decision="drop") - revived
        lines = [
            f"{spans:,.0f} spans"
            + (f" and {logs:,.0f} log records" if logs else "")
            + f" in {runs:,.0f} runs: "
            f"{runs - dropped:,.0f} kept, {dropped:,.0f} sampled out",
            f"cost ${total('collector_cost_usd_total'):,.6f}, "
            f"{total('collector_unpriced_calls_total'):,.0f} calls unpriced, "
            f"{total('collector_errors_total'):,.0f} errors, {total('collector_violations_total'):,.0f} violations, "
            f"{total('collector_redactions_total'):,.0f} values hidden",
        ]
        if duplicates := total("collector_spans_dropped_total", reason="duplicate"):
            lines.append(f"{duplicates:,.0f} spans came more than once and are given once")
        lines += [f"{count:,} rejected: {REJECTIONS[reason]}" for reason, count in self._rejected.items()]
        return "\n".join(lines)
