"""The service's own store, dispatcher and pipeline in one process, with no listeners: for files and for tests."""

import asyncio
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from collector_svc.config.model import Config
from collector_svc.inspect.rules import RuleWatch
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import REJECTIONS, Received
from collector_svc.otlp.scores import Response
from collector_svc.pipeline.assembly import Assembler
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.recording.events import as_events
from collector_svc.pipeline.work import Job, Result
from collector_svc.record.batches import RUNS, SCORES, Redacted
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Key, Keys
from collector_svc.settings.types import MIB
from collector_svc.store.accounts import EXPORTED
from collector_svc.store.database import Database
from collector_svc.store.dispatcher import JOB_BYTES, Dispatcher
from collector_svc.store.sought_scores import Places
from collector_svc.store.store import Destination, Store

# A file says nothing of arrival times, so the grace after a root is measured in bytes read.
GRACE_BYTES = 16 * MIB
_SENDER = "process"


class InProcess:
    def __init__(
        self,
        config: Config,
        destinations: list[Destination],
        directory: Path,
        store_keys: Keys,
        registry: Registry,
        clock: Callable[[], float],
        find_archived: Callable[[set[Response]], Places] = lambda response_ids: {},
        workers: int = 1,
    ) -> None:
        """`destinations` are all of the config's, or else the one whose output is wanted."""
        whole, routes = config.pipeline_config(), {each.route.exporter: each.route for each in destinations}
        self.pipeline = Pipeline(
            replace(
                whole,
                routes=[routes.get(each.exporter, each) for each in whole.routes],
                only_for=next(iter(routes)) if len(routes) == 1 else None,
                workers=workers,
            )
        )
        self.database = Database(directory, store_keys, durable=False)
        self.store = Store(
            self.database, Assembler(config.service.runs), config.service.limits, destinations, registry
        )
        self.store.recover(clock())
        self._clock = clock
        self._events = config.event_reader()
        self._dispatcher = Dispatcher(
            self.store, self._process, self._write, clock, find_archived=find_archived
        )

    def accept(self, received: Received, transport: str) -> None:
        summaries = self._events.take_from(received)
        with self.database.transaction():
            self.store.accept(received, transport, self._clock())
            self.store.accept_summaries(summaries, transport, self._clock())

    def decide_due(self) -> bool:
        """Does one job. False if no run was due."""

        async def one_job() -> bool:
            runs = await self._dispatcher.decide_due()
            await self._dispatcher.finish_recording()
            await self._dispatcher.finish_seeking()
            return bool(runs)

        return self.store.assembler.oldest_due() is not None and asyncio.run(one_job())

    def clean_up(self) -> None:
        with self.database.transaction():
            self.store.clean_up(self._clock())

    def take_output(self, exporter: str) -> Iterator[Redacted]:
        outbox = self.store.outboxes[exporter]
        while firsts := [(row, each) for each in +outbox.pending for row in outbox.rows(each, most=1)]:
            row, payload = min(firsts)
            batch, _ = outbox.lease(payload, [row])
            with self.database.transaction():
                outbox.remove([row.id])
            yield batch

    async def _process(self, job: Job) -> Result:
        return self.pipeline.process(job)

    async def _write(self, change: Callable[[], None]) -> None:
        with self.database.transaction():
            change()


class Offline:
    def __init__(self, config: Config, exporter: str, summaries: bool = False) -> None:
        """With `summaries`, those are given as the outbox holds them."""
        self.registry = Registry()
        self._rejected: Counter[str] = Counter()
        self._exporter, self._settings = exporter, config.exporters[exporter]
        self._key = config.service.keys.current if self._settings.sends_events and not summaries else None
        payloads = self._settings.payloads - {SCORES} - (set() if summaries or self._key else {RUNS})
        routes = [each.route for each in config.destinations()]
        route = next(each for each in routes if each.exporter == exporter)
        destination = Destination(replace(route, payloads=payloads))
        self._directory = tempfile.TemporaryDirectory(prefix="collector-svc-")
        keys, now = Keys(Key("scratch", secrets.token_bytes(32))), time.time()
        find = config.find_archived if summaries else lambda response_ids: {}
        directory = Path(self._directory.name)
        self._core = InProcess(
            config, [destination], directory, keys, self.registry, lambda: now, find, workers=0
        )
        self._rules = RuleWatch(lambda: routes, self.registry)
        self._ruled = [each.exporter for each in routes if each.when]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._core.database.close()
        self._directory.cleanup()

    def process(self, requests: Iterable[Received]) -> Iterator[Redacted]:
        """Gives what the exporter would send."""
        store, assembler = self._core.store, self._core.store.assembler
        fault = None
        try:
            for received in requests:
                self._core.accept(received, "file")
                self._rejected += received.rejected
                if assembler.waiting_size > GRACE_BYTES + JOB_BYTES:
                    assembler.decide_early(GRACE_BYTES, assembler.waiting_memory, "root", rooted_only=True)
                store.decide_early()
                yield from self._decide_due()
        except UserError as error:
            fault = error  # what came before the fault is still given out
        yield from self._output()
        while len(assembler):  # a run may pass scores on to others
            assembler.decide_early(0, 0, "idle")
            yield from self._decide_due()
            if assembler.is_deciding:
                break  # the store has no room
        if fault:
            raise fault

    def _decide_due(self) -> Iterator[Redacted]:
        yield from self._output()  # summaries of other instances wait for no decision
        while self._core.decide_due():
            yield from self._output()
            self._core.clean_up()

    def _output(self) -> Iterator[Redacted]:
        for batch in self._core.take_output(self._exporter):
            self.registry.add(EXPORTED[batch.payload], (self._exporter,), batch.count)
            if batch.payload != RUNS:
                yield from self._settings.as_sent(batch)
            else:
                yield as_events(batch, self._key, _SENDER) if self._key else batch

    def routing_problems(self) -> list[str]:
        """Of every exporter's rule, since what one misses may go to another."""
        return [problem.what for name in self._ruled for problem in self._rules.problems(name)]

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
            + (f"{guessed:,.0f} estimated, " if (guessed := total("collector_estimated_calls_total")) else "")
            + f"{total('collector_errors_total'):,.0f} errors, {total('collector_violations_total'):,.0f} violations, "
            f"{total('collector_redactions_total'):,.0f} values hidden",
        ]
        if points := total("collector_data_points_received_total"):
            is_unwanted = total("collector_data_points_unwanted_total")
            lines.append(
                f"{points:,.0f} data points" + (", which this exporter does not take" if is_unwanted else "")
            )
        if summaries := total("collector_run_summaries_received_total"):
            lines.append(f"{summaries:,.0f} run summaries of other instances")
        if duplicates := total("collector_spans_dropped_total", reason="duplicate"):
            lines.append(f"{duplicates:,.0f} spans came more than once and are given once")
        lines += [f"{count:,} rejected: {REJECTIONS[reason]}" for reason, count in self._rejected.items()]
        if self._ruled:
            lines.append(f"{total('collector_spans_exported_total'):,.0f} spans are for {self._exporter}")
        return "\n".join(lines + self.routing_problems())


def routing_problems_on(config: Config, requests: Iterable[Received]) -> list[str]:
    with Offline(config.without_sampling(), config.exporter_name(None)) as offline:
        for _ in offline.process(requests):
            pass
        return offline.routing_problems()
