"""Keeps one worker process alive, and swaps it for another at a reload."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.work import Job, Result
from collector_svc.service.worker_handle import Worker
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

WORKER_RESTARTS = FAMILIES["collector_worker_restarts_total"]


class Supervisor:
    def __init__(
        self, worker: Worker, new_worker: Callable[[], Awaitable[Worker]], registry: Registry
    ) -> None:
        self._worker = worker
        self._successor: Worker | None = None
        self._new_worker = new_worker
        self._registry = registry

    def worker_pid(self) -> int:
        return self._worker.pid

    def replace(self, worker: Worker) -> None:
        """Takes effect between two jobs."""
        if self._successor:
            self._successor.stop()
        self._successor = worker

    async def process(self, job: Job) -> Result:
        await self.ensure_worker()
        return await self._worker.process(job)

    async def ensure_worker(self) -> None:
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

    def close(self) -> None:
        for worker in (self._worker, self._successor):
            if worker:
                worker.stop()
