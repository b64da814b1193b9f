"""Group commit: changes that arrive while the disk is busy share the next transaction."""

import asyncio
import contextlib
import logging
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from collector_svc.store.database import Database, SqliteFault, fault_of, is_damage

logger = logging.getLogger(__name__)

T = TypeVar("T")
_Change = tuple[Callable[[], Any], asyncio.Future[Any]]

_RETRY_SECONDS = 0.25
_GATHER_SECONDS = 0.003
_MAX_SHRINK_STEPS = 64


class StoreUnavailable(Exception):
    """The change was not stored, most likely because the disk is full."""


class WriteFailed(Exception):
    """The change raised because of a fault in the code, which has been logged. Other changes were stored."""


class Committer:
    """Statements run on the event loop, where they only touch memory; the wait for the disk does not.

    A reserve file holds some disk. When a write fails it is deleted, since even deleting rows needs
    room, and the store counts as `full` until the reserve can be had again.
    """

    def __init__(self, database: Database, reserve_bytes: int) -> None:
        self._db = database
        self._queue: list[_Change] = []
        self._expected = 0  # how many writers the last commit met
        self._gathered = asyncio.Event()
        self._busy = asyncio.Lock()
        self._flushing: asyncio.Task[None] | None = None
        self._disk = ThreadPoolExecutor(1, "store")
        self._reserve = database.directory / "reserve"
        self._reserve_bytes = reserve_bytes
        self.damage: sqlite3.Error | None = None  # which only a repair can mend
        self.full = not self._take_reserve()
        if self.full:
            logger.error("The disk under %s is full; refusing new data until it has room", database.directory)

    def write(self, change: Callable[[], T]) -> asyncio.Future[T]:
        """Resolves once the change is on disk. It is made even if the caller stops waiting."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queue.append((change, future))
        if len(self._queue) >= self._expected:
            self._gathered.set()
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush())
        return future

    async def write_with_retry(self, change: Callable[[], T]) -> T:
        """Waits for the disk to have room. Raises only WriteFailed."""
        while True:
            try:
                return await self.write(change)
            except StoreUnavailable:
                await asyncio.sleep(_RETRY_SECONDS)

    async def give_back_space(self) -> None:
        """In steps, with writes let in between them."""
        with contextlib.suppress(sqlite3.Error):
            for _ in range(_MAX_SHRINK_STEPS):
                async with self._busy:
                    if not await asyncio.get_running_loop().run_in_executor(
                        self._disk, self._db.give_back_space
                    ):
                        return

    async def try_to_recover(self) -> None:
        await self.give_back_space()
        if await asyncio.get_running_loop().run_in_executor(self._disk, self._take_reserve):
            self.full = False
            logger.info("The store has room again")

    async def close(self) -> None:
        if self._flushing:
            await self._flushing
        self._disk.shutdown()

    async def _flush(self) -> None:
        try:
            while self._queue:
                await self._gather()
                async with self._busy:
                    group, self._queue = self._queue, []
                    await self._commit(group)
                self._expected = len(group) + len(self._queue)
        finally:
            self._flushing = None

    async def _gather(self) -> None:
        """A commit costs more than a small request does, so it waits briefly for the writers that were just active."""
        if len(self._queue) < self._expected:
            self._gathered.clear()
            timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()

    async def _commit(self, group: list[_Change]) -> None:
        try:
            while (results := self._apply(group)) is None:
                pass
            await asyncio.get_running_loop().run_in_executor(self._disk, self._db.commit)
        except sqlite3.Error as error:
            self._become_full(error)
            for _, future in group:
                if not future.done():
                    future.set_exception(StoreUnavailable())
            return
        self._db.run_effects()
        for (_, future), result in zip(group, results, strict=True):
            if not future.done():
                future.set_result(result)

    def _apply(self, group: list[_Change]) -> list[Any] | None:
        """The changes' results. If one has a fault of its own, it leaves the group and nothing is applied."""
        self._db.begin()
        results: list[Any] = []
        try:
            for change, _ in group:
                results.append(change())
        except Exception as error:
            if fault_of(error) in (SqliteFault.DAMAGE, SqliteFault.MACHINE):
                raise
            logger.error("A write to the store failed because of a bug", exc_info=error)
            self._db.roll_back()
            _, future = group.pop(len(results))
            if not future.done():
                future.set_exception(WriteFailed())
            return None
        return results

    def _become_full(self, error: sqlite3.Error) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._db.roll_back()
        if is_damage(error):
            self.damage = error
        elif not self.full:
            logger.error("The store cannot be written (%s); refusing new data until it can", error)
        self.full = True
        with contextlib.suppress(OSError):
            self._reserve.unlink()

    def _take_reserve(self) -> bool:
        """Asks for a quarter more than its size, so that taking it does not fill the disk again."""
        try:
            with open(os.open(self._reserve, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, self._reserve_bytes * 5 // 4)
                else:
                    file.write(bytes(self._reserve_bytes * 5 // 4))
                file.truncate(self._reserve_bytes)
        except OSError:
            with contextlib.suppress(OSError):
                self._reserve.unlink()
            return False
        return True
