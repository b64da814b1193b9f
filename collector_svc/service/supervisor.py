"""Keeps one worker process alive, and swaps it for another at a reload."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from collector_svc.exporters.protocol import TryAgain
from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.row_work import ReadyRow, RowJob, RowResult
from collector_svc.pipeline.work import Job, Result
from collector_svc.redaction.output import Redacted
from collector_svc.service.dispatcher import WorkerDied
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
        self._turn = asyncio.Lock()  # a worker does one job at a time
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
        async with self._turn:
            await self._ensure_worker()
            return await self._worker.process(job)

    async def make_rows(self, job: RowJob) -> RowResult:
        async with self._turn:
            await self._ensure_worker()
            return await self._worker.make_rows(job)

    async def ensure_worker(self) -> None:
        async with self._turn:
            await self._ensure_worker()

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

    def close(self) -> None:
        for worker in (self._worker, self._successor):
            if worker:
                worker.stop()


async def make_rows_among(supervisors: list[Supervisor], exporter: str, batch: Redacted) -> RowResult:
    """Each worker makes an archive's rows of one share of the batch."""
    jobs = (
        each.make_rows(RowJob(exporter, batch, at, len(supervisors))) for at, each in enumerate(supervisors)
    )
    rows: list[ReadyRow] = []
    for share in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(share, BaseException):
            raise TryAgain("a worker died") if isinstance(share, WorkerDied) else share
        if share is None:
            return None
        rows += share
    return rows
