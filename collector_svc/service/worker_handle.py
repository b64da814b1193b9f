"""The parent's end of one worker process."""

import asyncio
import pickle

import msgspec

from collector_svc.pipeline.config import PipelineConfig
from collector_svc.pipeline.work import LENGTH, Job, Result, Started
from collector_svc.service.dispatcher import WorkerDied
from collector_svc.service.settings import LogSettings
from collector_svc.service.spawn import Spawned, spawn_worker
from collector_svc.settings.errors import UserError

START_SECONDS = 120
# A worker that takes longer is taken to hang. The slowest name engine needs a second for 5 KB.
JOB_SECONDS, JOB_SECONDS_PER_MIB = 60, 300

_decode_result = msgspec.msgpack.Decoder(Result).decode


class Worker:
    def __init__(self, spawned: Spawned | None = None) -> None:
        self._process, self._socket = spawned or spawn_worker()
        self.pid = self._process.pid
        self._socket.setblocking(False)
        self.description: list[str] = []

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def prepare(self, config: PipelineConfig, logs: LogSettings) -> None:
        try:
            reply = await self._exchange(pickle.dumps((config, logs.level, logs.format)), START_SECONDS)
        except WorkerDied:
            raise UserError(
                f"a worker process ended as it started, with status {self._process.returncode}"
            ) from None
        started = msgspec.msgpack.decode(reply, type=Started)
        if started.error:
            self.stop()
            raise UserError(started.error)
        self.description = started.description

    async def process(self, job: Job) -> Result:
        message = msgspec.msgpack.encode(job)
        return _decode_result(
            await self._exchange(message, JOB_SECONDS + JOB_SECONDS_PER_MIB * (len(message) >> 20))
        )

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    async def _exchange(self, message: bytes, seconds: float) -> bytearray:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds):
                await loop.sock_sendall(self._socket, LENGTH.pack(len(message)))
                await loop.sock_sendall(self._socket, message)
                return await self._read(*LENGTH.unpack(await self._read(LENGTH.size)))
        except (OSError, EOFError):  # a timeout is one too
            self.stop()
            raise WorkerDied from None

    async def _read(self, size: int) -> bytearray:
        message = bytearray(size)
        rest = memoryview(message)
        while rest:
            count = await asyncio.get_running_loop().sock_recv_into(self._socket, rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return message
