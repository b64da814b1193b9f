"""Starts the parts of the service, keeps them running, reloads them and drains them."""

import asyncio
import contextlib
import faulthandler
import gc
import logging
import signal
import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from collector_svc.allocator import return_free_memory, return_large_buffers
from collector_svc.config.description import listener_lines, pipeline_lines
from collector_svc.config.model import Config
from collector_svc.config.own_metrics import OwnMetrics
from collector_svc.exporters.deliveries import Deliveries, cancel_all
from collector_svc.inspect.live.run_finder import RunFinder
from collector_svc.inspect.live.server import LiveServer
from collector_svc.inspect.live.status import StatusReader
from collector_svc.inspect.live.tail import Tails
from collector_svc.inspect.wording import with_age
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.signals import Signal
from collector_svc.pipeline.assembly import SHUTDOWN, Assembler
from collector_svc.pipeline.work import Job, Result
from collector_svc.receivers.admission import Admission
from collector_svc.receivers.grpc import GrpcReceiver
from collector_svc.receivers.http import HttpReceiver
from collector_svc.service.endpoints import StatusServer, measure_store
from collector_svc.service.logs import set_up_logging
from collector_svc.service.reloading import ConfigSource, check_reloadable
from collector_svc.service.spawn import Spawned
from collector_svc.service.supervisor import Supervisor, Worker
from collector_svc.service.version import name_and_version
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address
from collector_svc.settings.types import MIB
from collector_svc.store.cipher import Unreadable
from collector_svc.store.committer import Committer, StoreUnavailable, WriteFailed
from collector_svc.store.crash_journal import CrashJournal
from collector_svc.store.database import StoreDamaged, is_damage
from collector_svc.store.dispatcher import Dispatcher, is_full_job
from collector_svc.store.receipts import Receipts
from collector_svc.store.repair import open_store
from collector_svc.store.store import Store

if TYPE_CHECKING:
    from collector_svc.receivers.kafka import KafkaReceiver

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_CLEAN_UP_SECONDS = 1.0
_GIVE_BACK_SECONDS = 30.0
CLOSING_SECONDS = 30.0  # after the drain
_MAX_RESERVE = 32 * MIB


class Service:
    def __init__(
        self, source: ConfigSource, config: Config, first_worker: Spawned | None = None, damage: str = ""
    ) -> None:
        """`damage` is what an earlier start found wrong with the store."""
        self._damage = damage
        self._first_worker = first_worker
        self._source = source
        self.config = config
        self.registry = Registry()
        self.addresses: dict[str, Address] = {}
        self._own_metrics = OwnMetrics(self.registry, config)
        self._tails = Tails(list(config.exporters))
        self._receivers: dict[str, GrpcReceiver | HttpReceiver] = {}
        self._kafka: KafkaReceiver | None = None
        self._supervisors: list[Supervisor] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self, until: Callable[[], Awaitable[object]]) -> bool:
        """Serves until `until` returns, then drains. Returns whether all that could leave has left."""
        async with contextlib.AsyncExitStack() as stack:
            await self._start(stack)
            waiting = asyncio.ensure_future(until())
            done, _ = await asyncio.wait([waiting, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()
            for finished in done:
                finished.result()  # a part that has failed ends the process, and a restart recovers
            return await self._drain()

    async def _start(self, stack: contextlib.AsyncExitStack) -> None:
        config, service = self.config, self.config.service
        workers = [Worker(self._first_worker), *(Worker() for _ in range(service.workers - 1))]
        for worker in workers:
            stack.callback(worker.stop)
        database = open_store(service.state_dir, service.keys, self._damage)
        stack.callback(database.close)
        self._journal = CrashJournal(service.state_dir)
        stack.callback(self._journal.close)
        assembler = Assembler(service.runs, service.workers)
        try:
            self._store = store = Store(
                database, assembler, service.limits, config.destinations(), self.registry
            )
            store.recover(store.clock.now())
        except (ValueError, KeyError, TypeError, Unreadable, sqlite3.OperationalError) as error:
            if self._damage:
                raise
            raise StoreDamaged("a row cannot be read") from error
        store.receipts = stack.enter_context(contextlib.closing(Receipts(database)))
        stack.callback(store.write_receipts)
        self._committer = committer = Committer(database, min(service.limits.disk // 20, _MAX_RESERVE))
        stack.push_async_callback(committer.close)
        self.registry.on_scrape(lambda meter: measure_store(store, meter, store.clock.now()))
        stack.callback(self.registry.stop_measuring)
        self._admission = Admission(store, committer, self.registry, config.event_reader())

        self._deliveries = deliveries = Deliveries(store, committer)
        deliveries.use(await deliveries.open(config.exporters, service.keys))
        stack.push_async_callback(deliveries.close)
        self.registry.on_scrape(deliveries.measure)
        stack.push_async_callback(self._stop_tasks)
        await self._prepare(workers, config)
        stack.callback(store.accounts.log_losses, at_once=True)
        self._journal.keep_only(assembler.keys())
        # On a full disk the service must start all the same, so it does not wait for this to succeed.
        opening = asyncio.create_task(committer.write_with_retry(store.note_start))
        stack.callback(opening.cancel)
        await asyncio.wait([opening], timeout=1)
        if store.has_removed_exporters():
            await committer.write_with_retry(lambda: store.make_dead_letters(at_start=True))
        self._supervisors += [Supervisor(worker, self._new_worker, self.registry) for worker in workers]
        for transport, protocol in config.protocols.items():
            receiver = (GrpcReceiver if transport == "grpc" else HttpReceiver)(protocol, self._admission)
            self.addresses[transport] = await receiver.start()
            self._receivers[transport] = receiver
        status = StatusServer(
            self.registry, self._admission.refusal, [each.worker_pid for each in self._supervisors]
        )
        self.addresses["metrics"] = await status.start(service.metrics.endpoint)
        stack.push_async_callback(status.stop)
        live_status = StatusReader(
            store, self.registry, self._deliveries, self._own_metrics, self._admission.refusal
        )
        self._live_status = live_status
        self._runs = runs = RunFinder(store, deliveries, lambda: self.config.tenants)
        stack.callback(asyncio.create_task(committer.write_with_retry(runs.note_exporters)).cancel)
        await stack.enter_async_context(
            LiveServer(live_status, self._tails, runs).listening(service.state_dir)
        )
        parts = [
            live_status.counters.keep_sampling(),
            *(self._dispatch(shard, each) for shard, each in enumerate(self._supervisors)),
            deliveries.run(),
            self._clean_up(),
            self._watch(),
        ]
        if config.kafka:
            from collector_svc.receivers.kafka import KafkaReceiver

            self._kafka = KafkaReceiver(
                config.kafka, self._admission, self._own_metrics.note_kafka_partitions
            )
            parts.append(self._kafka.run())
        self._tasks = [asyncio.create_task(part) for part in parts]

        logger.info("%s; state in %s", name_and_version(), service.state_dir)
        for line in [*listener_lines(config, self.addresses), *self._describe(workers[0])]:
            logger.info("%s", line)
        if spans := assembler.items[Signal.TRACES]:
            logger.info("recovered %d spans of %d open runs", spans, len(assembler))
        return_free_memory()
        logger.info("ready")

    def _describe(self, worker: Worker) -> list[str]:
        costs = (line.removeprefix("cost: ") for line in worker.description if line.startswith("cost: "))
        self._live_status.prices = next(costs, "")
        return [
            *pipeline_lines(self.config),
            *map(with_age, worker.description),
            f"hash key id: {self.config.service.keys.current.id}",
        ]

    @staticmethod
    async def _prepare(workers: list[Worker], config: Config) -> list[Worker]:
        try:
            for worker in workers:
                await worker.prepare(config)
        except BaseException:
            for worker in workers:
                worker.stop()
            raise
        return workers

    async def _new_worker(self) -> Worker:
        return (await self._prepare([Worker()], self.config))[0]

    async def _dispatch(self, shard: int, supervisor: Supervisor) -> None:
        store, write = self._store, self._committer.write_with_retry
        dispatcher = Dispatcher(
            store,
            supervisor.process,
            write,
            store.clock.now,
            self._on_result,
            shard,
            self._journal,
            time.time,
            lambda response_ids: self.config.find_archived(response_ids),
        )
        with contextlib.closing(supervisor), contextlib.closing(dispatcher):
            while True:
                await supervisor.ensure_worker()
                store.advance(store.clock.now())
                if not (is_full_job(await dispatcher.decide_due()) or dispatcher.has_runs_to_retry):
                    await asyncio.sleep(_TICK_SECONDS)  # larger jobs cost less a span

    def _on_result(self, job: Job, result: Result) -> None:
        self._tails.publish(job, result)
        self._own_metrics.note_untagged(result.untagged)
        self._deliveries.wake()

    async def _clean_up(self) -> None:
        store, committer = self._store, self._committer
        given_back = time.monotonic()
        while True:
            await asyncio.sleep(_CLEAN_UP_SECONDS)
            if committer.damage:
                raise committer.damage
            store.accounts.log_losses()
            store.write_receipts()
            with contextlib.suppress(StoreUnavailable, WriteFailed):
                while await committer.write(lambda: store.clean_up(store.clock.now(), committer.full)):
                    pass
            if expired := store.take_expired(store.clock.now()):
                await committer.write_with_retry(lambda: store.abandon(expired, "expired"))
            if committer.full:
                await committer.try_to_recover()
            elif time.monotonic() - given_back > _GIVE_BACK_SECONDS:
                with contextlib.suppress(StoreUnavailable, WriteFailed):
                    await committer.write(lambda: store.note_time(store.clock.now()))
                await committer.give_back_space()
                given_back = time.monotonic()

    async def _watch(self) -> None:
        while True:
            await self._source.changed()
            try:
                await self._reload()
            except Exception as error:
                cause = error if isinstance(error, UserError) else type(error).__name__
                logger.error("Reload failed, and the old config stays in force: %s", cause)
                self._own_metrics.note_reload(None)

    async def _reload(self) -> None:
        config = await asyncio.to_thread(self._source.load)
        check_reloadable(self.config, config)
        keys = await asyncio.to_thread(lambda: config.service.keys)
        workers = await self._prepare([Worker() for _ in self._supervisors], config)
        async with contextlib.AsyncExitStack() as undo:
            for worker in workers:
                undo.callback(worker.stop)
            links = await self._deliveries.open(config.exporters, keys)
            for link in links.values():
                undo.push_async_callback(link.exporter.close)
            # Last, since nothing may fail once the store is under the new secret.
            await self._committer.write(lambda: self._store.database.wrap_key(keys))
            undo.pop_all()
        has_other_exporters = config.exporters.keys() != self.config.exporters.keys()
        self.config = config
        self._admission.events = config.event_reader()
        self._store.assembler.settings = config.service.runs
        self._store.use(config.destinations())
        self._deliveries.use(links)
        self._tails.exporters = list(config.exporters)
        self._live_status.rules.note_reload()
        for supervisor, worker in zip(self._supervisors, workers, strict=True):
            supervisor.replace(worker)
        for transport, receiver in self._receivers.items():
            receiver.reload(config.protocols[transport])
        if self._kafka and config.kafka:
            self._kafka.reload(config.kafka)
        set_up_logging(config.service.logs.level, config.service.logs.format)
        if has_other_exporters:
            await self._deliveries.stop_removed()
            await self._committer.write_with_retry(lambda: self._store.make_dead_letters(at_start=False))
            await self._committer.write_with_retry(self._runs.note_exporters)
        self._own_metrics.note_reload(config)
        for line in [*self._describe(workers[0]), "reloaded"]:
            logger.info("%s", line)

    async def _drain(self) -> bool:
        store = self._store
        deadline = time.monotonic() + self.config.service.drain_timeout
        logger.info("shutting down: deciding %d open runs and draining", len(store.assembler))
        self._admission.closing = True
        await self._stop_receivers()
        self._deliveries.retry_now()
        while time.monotonic() < deadline and not any(task.done() for task in self._tasks):
            store.assembler.decide_early(0, 0, SHUTDOWN)
            deciding = store.assembler.is_deciding and store.room.may_decide()
            if not deciding and self._deliveries.are_done_or_stuck():
                break
            await asyncio.sleep(0.02)
        is_late = store.assembler.is_deciding
        if len(store.assembler) and not is_late:
            logger.info(
                "%d runs stay open in the store, to wait for the rest of their spans", len(store.assembler)
            )
        behind = [each for each in store.routes if is_late or store.outboxes[each.exporter].pending.total()]
        for route in behind:
            left = sum(store.pending(route, payload) for payload in route.payloads)
            logger.warning("%s: %d items stay in the store for the next start", route.exporter, left)
        logger.info("stopped")
        return not behind

    async def _stop_receivers(self) -> None:
        stopping = [each.stop() for each in (*self._receivers.values(), self._kafka) if each]
        self._receivers, self._kafka = {}, None
        await asyncio.gather(*stopping)

    async def _stop_tasks(self) -> None:
        await self._stop_receivers()
        await cancel_all(self._tasks)
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def serve(source: ConfigSource, config: Config, first_worker: Spawned) -> bool:
    """The service as a process of its own: signals stop it and reload it. Returns as `Service.run` does."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def begin_to_stop() -> None:
        # The store survives any ending, so a shutdown that hangs is cut short, with the stacks in the log.
        faulthandler.dump_traceback_later(service.config.service.drain_timeout + CLOSING_SECONDS, exit=True)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, begin_to_stop)
    loop.add_signal_handler(signal.SIGHUP, source.requested.set)
    return_large_buffers()
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)
    service = Service(source, config, first_worker)
    while True:
        try:
            return await service.run(stop.wait)
        except (sqlite3.Error, StoreDamaged) as error:
            if not is_damage(error):
                raise
            damage = str(error)
        logger.error("The store has been found damaged. Starting again, to repair it")
        await asyncio.sleep(1)
        service = Service(source, service.config, damage=damage)
