"""Feeds one worker with the runs that are due, and records what comes back."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from collector_svc.metrics.meter import Family
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.assembly import OpenRun
from collector_svc.pipeline.work import Result
from collector_svc.service.worker_handle import Worker, WorkerDied
from collector_svc.settings.errors import UserError
from collector_svc.store.committer import Committer
from collector_svc.store.store import JOB_BYTES, JOB_RUNS, Dispatched, Store

logger = logging.getLogger(__name__)

WORKER_RESTARTS = Family(
    "collector_worker_restarts_total", "counter", "Workers replaced after they died or hung."
)

TICK_SECONDS = 0.05
# Twice with the processors and twice without. A worker killed from outside costs no run this much.
MAX_CRASHES = 4


class Shard:
    def __init__(
        self,
        number: int,
        worker: Worker,
        new_worker: Callable[[], Awaitable[Worker]],
        store: Store,
        committer: Committer,
        registry: Registry,
        on_result: Callable[[Result], None],
    ) -> None:
        self._number = number
        self._worker = worker
        self._successor: Worker | None = None
        self._new_worker = new_worker
        self._store = store
        self._committer = committer
        self._registry = registry
        self._on_result = on_result
        self._recording: asyncio.Task[None] | None = None

    def worker_pid(self) -> int:
        return self._worker.pid

    def replace(self, worker: Worker) -> None:
        """Takes effect between two jobs."""
        if self._successor:
            self._successor.stop()
        self._successor = worker

    async def run(self) -> None:
        store = self._store
        try:
            while True:
                await self._ensure_worker()
                store.advance(time.time())
                runs = (
                    store.assembler.take(self._number, JOB_BYTES, JOB_RUNS)
                    if store.has_room_to_decide()
                    else []
                )
                await self._decide(runs)
                if len(runs) < JOB_RUNS and sum(run.size for run in runs) < JOB_BYTES:
                    await asyncio.sleep(TICK_SECONDS)  # larger jobs cost less a span
        finally:
            for worker in (self._worker, self._successor):
                if worker:
                    worker.stop()

    async def _ensure_worker(self) -> None:
        while self._successor or not self._worker.alive:
            self._worker.stop()
            if self._successor:
                self._worker, self._successor = self._successor, None
                continue
            logger.error("A worker died and is being replaced; its runs are still in the store")
            self._registry.add(WORKER_RESTARTS)
            try:
                self._worker = await self._new_worker()
            except UserError as error:
                logger.error("%s", error)
                await asyncio.sleep(1)

    async def _decide(self, runs: list[OpenRun]) -> None:
        while runs:
            await self._ensure_worker()
            dispatched = self._store.dispatch(runs, time.time())
            try:
                result = await self._worker.process(dispatched.job, dispatched.deployments)
            except WorkerDied:
                await self._after_crash(runs)
                return
            if self._store.claim(dispatched, result):
                # The worker gets its next job while this one's result goes to the disk.
                if self._recording:
                    await self._recording
                self._recording = asyncio.create_task(self._record(dispatched, result))
                runs = dispatched.to_repeat(result)

    async def _record(self, dispatched: Dispatched, result: Result) -> None:
        await self._committer.insist(lambda: self._store.record(dispatched, result, time.time()))
        self._on_result(result)

    async def _after_crash(self, runs: list[OpenRun]) -> None:
        """Halves the job until the run that kills workers, if there is one, stands alone."""
        if len(runs) > 1:
            await self._decide(runs[: len(runs) // 2])
            await self._decide(runs[len(runs) // 2 :])
            return
        runs[0].crashes += 1
        if runs[0].crashes < MAX_CRASHES:
            await self._decide(runs)
        else:
            await self._committer.insist(lambda: self._store.abandon(runs, "crashes_worker"))
