"""The service's store, dispatcher and pipeline in one process, with no sockets and the caller's clock."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from collector_svc.config.loading import Config
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.fragments import Received
from collector_svc.pipeline.assembly import Assembler
from collector_svc.pipeline.pipeline import Pipeline
from collector_svc.pipeline.work import Job, Result
from collector_svc.record.batches import Redacted
from collector_svc.settings.keys import Keys
from collector_svc.store.database import Database
from collector_svc.store.dispatcher import Dispatcher
from collector_svc.store.store import Destination, Store


class InProcess:
    def __init__(
        self,
        config: Config,
        destinations: list[Destination],
        directory: Path,
        store_keys: Keys,
        registry: Registry,
        clock: Callable[[], float],
    ) -> None:
        """`destinations` are all of the config's, or else the one whose output is wanted."""
        whole, routes = config.pipeline_config(), {each.route.exporter: each.route for each in destinations}
        self.pipeline = Pipeline(
            replace(
                whole,
                routes=[routes.get(each.exporter, each) for each in whole.routes],
                only_for=next(iter(routes)) if len(routes) == 1 else None,
            )
        )
        self.database = Database(directory, store_keys, durable=False)
        self.store = Store(
            self.database, Assembler(config.service.runs), config.service.limits, destinations, registry
        )
        self.store.recover(clock())
        self._clock = clock
        self._events = config.event_reader()
        self._dispatcher = Dispatcher(self.store, self._process, self._write, clock)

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
