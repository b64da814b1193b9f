"""The parent's end of a worker process, which it keeps alive and swaps for another at a reload."""

import asyncio
import logging
import os
import pickle
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import msgspec

from collector_svc.config.model import Config
from collector_svc.metrics.meter import FAMILIES
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.work import LENGTH, Job, Result, Started
from collector_svc.service.spawn import Spawned, spawn_worker
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB
from collector_svc.store.dispatcher import WorkerDied

logger = logging.getLogger(__name__)

START_SECONDS = 120
# A worker hangs if it uses no CPU for this long, or more CPU than its job can need. CPU time is the same
# however busy the machine is.
IDLE_SECONDS = 20
JOB_SECONDS, JOB_SECONDS_PER_MIB = 25, 10
SLOW_ENGINE_SECONDS_PER_MIB = 300  # Presidio's name engines can need a second for 5 KB
_WATCH_SECONDS = 1

_decode_result = msgspec.msgpack.Decoder(Result).decode
WORKER_RESTARTS = FAMILIES["collector_worker_restarts_total"]


class Worker:
    def __init__(self, spawned: Spawned | None = None) -> None:
        self._process, self._socket = spawned or spawn_worker()
        self.pid = self._process.pid
        self._socket.setblocking(False)
        self.description: list[str] = []
        self._seconds_per_mib = JOB_SECONDS_PER_MIB

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def prepare(self, config: Config) -> None:
        logs, pipeline = config.service.logs, config.pipeline_config()
        try:
            reply = await self._exchange(pickle.dumps((pipeline, logs.level, logs.format)), START_SECONDS)
        except WorkerDied:
            raise UserError(
                f"a worker process ended as it started, with status {self._process.returncode}"
            ) from None
        started = msgspec.msgpack.decode(reply, type=Started)
        if started.error:
            self.stop()
            raise UserError(started.error)
        self.description = started.description
        if any(policy.names.engine != "builtin" for policy in pipeline.policies.values()):
            self._seconds_per_mib = SLOW_ENGINE_SECONDS_PER_MIB

    async def process(self, job: Job) -> Result:
        message = msgspec.msgpack.encode(job)
        return _decode_result(
            await self._exchange(message, JOB_SECONDS + self._seconds_per_mib * len(message) / MIB)
        )

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    async def _exchange(self, message: bytes, cpu_seconds: float) -> bytearray:
        loop = asyncio.get_running_loop()
        watch = asyncio.create_task(self._kill_if_hung(cpu_seconds))
        try:
            await loop.sock_sendall(self._socket, LENGTH.pack(len(message)))
            await loop.sock_sendall(self._socket, message)
            return await self._read(*LENGTH.unpack(await self._read(LENGTH.size)))
        except (OSError, EOFError):
            self.stop()
            raise WorkerDied from None
        finally:
            watch.cancel()

    async def _kill_if_hung(self, cpu_seconds: float) -> None:
        # Counted in sleeps, so that the time for which the whole container was frozen is held against nobody.
        await asyncio.sleep(_WATCH_SECONDS)
        first = last = self._cpu_seconds()
        idle = 0
        while idle < IDLE_SECONDS and last - first < cpu_seconds:
            await asyncio.sleep(_WATCH_SECONDS)
            used = self._cpu_seconds()
            idle, last = (idle + _WATCH_SECONDS if used == last else 0), used
        logger.error("A worker hangs, and is being killed")
        self._process.kill()
        self._socket.shutdown(socket.SHUT_RDWR)  # a process that it started may hold the other end

    def _cpu_seconds(self) -> float:
        """Where the system does not tell, all time counts."""
        try:
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            return time.monotonic()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    async def _read(self, size: int) -> bytearray:
        message = bytearray(size)
        rest = memoryview(message)
        while rest:
            count = await asyncio.get_running_loop().sock_recv_into(self._socket, rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return message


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
