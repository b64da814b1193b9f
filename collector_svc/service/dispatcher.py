"""The one loop that sends due runs to a pipeline and records what comes back.

The service gives it a worker process and the group commit. `process` and the tests give it a pipeline and a
store in their own process (see `in_process`).
"""

import asyncio
from collections.abc import Awaitable, Callable

from collector_svc.pipeline.assembly import OpenRun
from collector_svc.pipeline.work import Job, Result
from collector_svc.store.committer import WriteFailed
from collector_svc.store.store import Dispatched, Store

JOB_BYTES = 2 * 1024 * 1024
JOB_RUNS = 500
# Twice with the processors and twice without. A worker killed from outside costs no run this much.
MAX_CRASHES = 4


class WorkerDied(Exception):
    pass


class Dispatcher:
    def __init__(
        self,
        store: Store,
        process: Callable[[Job], Awaitable[Result]],
        write: Callable[[Callable[[], None]], Awaitable[None]],
        clock: Callable[[], float],
        on_result: Callable[[Result], None] = lambda result: None,
        shard: int = 0,
    ) -> None:
        self._store = store
        self._process = process
        self._write = write
        self._clock = clock
        self._on_result = on_result
        self._shard = shard
        self._recording: asyncio.Task[None] | None = None
        self._unrecorded: list[list[OpenRun]] = []  # the runs of jobs whose results could not be written

    async def decide_due(self) -> list[OpenRun]:
        """Does one job, and returns its runs. Its result may still be on its way to the disk."""
        while self._unrecorded:
            await self._after_failure(self._unrecorded.pop())
        store = self._store
        runs = store.assembler.take(self._shard, JOB_BYTES, JOB_RUNS) if store.has_room_to_decide() else []
        await self._decide(runs)
        return runs

    async def finish_recording(self) -> None:
        if self._recording:
            await self._recording

    async def _decide(self, runs: list[OpenRun]) -> None:
        while runs:
            dispatched = self._store.dispatch(runs, self._clock())
            try:
                result = await self._process(dispatched.job)
            except WorkerDied:
                await self._after_failure(runs)
                return
            if self._store.claim(dispatched, result):
                # The pipeline gets its next job while this one's result goes to the disk.
                await self.finish_recording()
                repeated = dispatched.to_repeat(result)
                done = [run for run in runs if run not in repeated]
                self._recording = asyncio.create_task(self._record(dispatched, result, done))
                runs = repeated

    async def _record(self, dispatched: Dispatched, result: Result, runs: list[OpenRun]) -> None:
        try:
            await self._write(lambda: self._store.record(dispatched, result, self._clock()))
        except WriteFailed:
            self._unrecorded += [runs] if runs else []
        else:
            self._on_result(result)

    async def _after_failure(self, runs: list[OpenRun]) -> None:
        """Halves the job until the run that causes the failure, if there is one, stands alone."""
        if len(runs) > 1:
            await self._decide(runs[: len(runs) // 2])
            await self._decide(runs[len(runs) // 2 :])
            return
        runs[0].crashes += 1
        if runs[0].crashes < MAX_CRASHES:
            await self._decide(runs)
        else:
            await self._write(lambda: self._store.abandon(runs, "crashes_worker"))


def is_full_job(runs: list[OpenRun]) -> bool:
    return len(runs) >= JOB_RUNS or sum(run.size for run in runs) >= JOB_BYTES
