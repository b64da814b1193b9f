"""The one loop that sends due runs to a pipeline and records what comes back.

The service gives it a worker process and the group commit. `process` and the tests give it a pipeline and a
store in their own process.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from collector_svc.otlp.fragments import Root
from collector_svc.otlp.scores import Response
from collector_svc.pipeline.assembly import OpenRun
from collector_svc.pipeline.work import Job, Result
from collector_svc.store.committer import WriteFailed
from collector_svc.store.crash_journal import SET_ASIDE_AT, CrashJournal
from collector_svc.store.sought_scores import Places, SoughtScores
from collector_svc.store.store import Dispatched, Store

logger = logging.getLogger(__name__)

JOB_BYTES = 2 * 1024 * 1024
JOB_RUNS = 500
_SOUGHT_AT_ONCE = 2000
_ALONE_AT_ONCE = 50  # between two ordinary jobs


class WorkerDied(Exception):
    pass


class Dispatcher:
    def __init__(
        self,
        store: Store,
        process: Callable[[Job], Awaitable[Result]],
        write: Callable[[Callable[[], None]], Awaitable[None]],
        clock: Callable[[], float],
        on_result: Callable[[Job, Result], None] = lambda job, result: None,
        shard: int = 0,
        journal: CrashJournal | None = None,
        wall_clock: Callable[[], float] | None = None,
        find_archived: Callable[[set[Response]], Places] = lambda response_ids: {},
    ) -> None:
        """`clock` is the one by which the store's rows age."""
        self._find_archived = find_archived
        self._sought: list[OpenRun] = []
        self._seeking: asyncio.Task[None] | None = None
        self._store = store
        self._process = process
        self._write = write
        self._clock = clock
        self._wall_clock = wall_clock or clock
        self._on_result = on_result
        self._shard = shard
        self._journal = journal
        self._recording: asyncio.Task[None] | None = None
        # Runs of jobs that failed. Each is tried by itself, so that one which is at fault harms no other.
        self._alone: deque[OpenRun] = deque()

    @property
    def has_runs_to_retry(self) -> bool:
        return bool(self._alone)

    async def decide_due(self) -> list[OpenRun]:
        """Does one job, and returns its runs. Its result may still be on its way to the disk."""
        for _ in range(min(len(self._alone), _ALONE_AT_ONCE)):
            await self._decide_alone(self._alone.popleft())
        store = self._store
        runs = store.assembler.take(self._shard, JOB_BYTES, JOB_RUNS) if store.room.may_decide() else []
        crashes = self._journal.crashes if self._journal else {}
        usual = []
        for run in runs:
            if run.fragments[0].root is Root.SOUGHT:
                self._sought.append(run)
            elif run.key in crashes:
                run.crashes = crashes[run.key]
                self._alone.append(run)
            else:
                usual.append(run)
        if self._seeking and self._seeking.done():
            await self.finish_seeking()
        if self._sought and not self._seeking:
            self._seeking = asyncio.create_task(self._seek())
        await self._decide(usual)
        return runs

    async def finish_seeking(self) -> None:
        seeking, self._seeking = self._seeking, None
        if seeking:
            await seeking

    def close(self) -> None:
        if self._seeking:
            self._seeking.cancel()

    async def _seek(self) -> None:
        """Beside the jobs, since searching an archive can take seconds."""
        runs, self._sought = self._sought[:_SOUGHT_AT_ONCE], self._sought[_SOUGHT_AT_ONCE:]
        scores = SoughtScores(self._store, runs)
        archived = (
            await asyncio.to_thread(self._find_archived, unknown) if (unknown := scores.unknown()) else {}
        )
        await self._write(lambda: scores.move(archived, self._clock()))

    async def finish_recording(self) -> None:
        if self._recording:
            await self._recording

    async def _decide_alone(self, run: OpenRun) -> None:
        await self.finish_recording()
        if run.crashes < SET_ASIDE_AT:
            await self._decide([run])
            await self.finish_recording()
            return
        logger.error("A run that keeps killing the service is set aside, among the dead letters")
        await self._write(lambda: self._store.set_aside(run, self._clock()))
        self._end([run], done=True)

    async def _decide(self, runs: list[OpenRun]) -> None:
        while runs:
            if self._journal:
                self._journal.begin(runs)
            dispatched = self._store.dispatch(runs, self._wall_clock())
            try:
                while not self._store.claim(dispatched, result := await self._process(dispatched.job)):
                    pass
            except WorkerDied:
                self._after_failure(runs)
                return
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
            self._after_failure(runs)
        else:
            self._end(runs, done=True)
            self._on_result(dispatched.job, result)

    def _after_failure(self, runs: list[OpenRun]) -> None:
        if len(runs) == 1:
            runs[0].crashes += 1
        self._end(runs, done=False)
        self._alone.extend(runs)

    def _end(self, runs: list[OpenRun], done: bool) -> None:
        if self._journal:
            self._journal.end(runs, done)


def is_full_job(runs: list[OpenRun]) -> bool:
    return len(runs) >= JOB_RUNS or sum(run.size for run in runs) >= JOB_BYTES
