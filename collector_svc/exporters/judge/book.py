"""What a judge has spent today and has lately judged. Both are in the store, so a restart changes neither."""

import contextlib
import time

import msgspec

from collector_svc.otlp.fragments import split_request
from collector_svc.otlp.scores import logs_request
from collector_svc.otlp.signals import Signal
from collector_svc.store.cipher import Unreadable
from collector_svc.store.committer import Committer
from collector_svc.store.store import Store

SERVICE = "collector-svc-judge"
_REMEMBERED = 2000  # far more than one batch asks for


class _Page(msgspec.Struct, array_like=True):
    day: int = 0
    usd: float = 0.0
    judged: list[bytes] = []


class Book:
    def __init__(self, exporter: str, store: Store, committer: Committer) -> None:
        self._setting, self._store, self._committer = f"judge {exporter}", store, committer

    async def judged(self) -> set[bytes]:
        return await self._committer.write_with_retry(lambda: set(self._read().judged))

    async def reserve(self, usd: float, budget: float) -> int | None:
        """Before a request, so that a crash cannot forget it. Returns its day, or None if the budget lacks room."""

        def change() -> int | None:
            page = self._read()
            if page.usd + usd > budget:
                return None
            self._write(_Page(page.day, page.usd + usd, page.judged))
            return page.day

        return await self._committer.write_with_retry(change)

    async def settle(
        self,
        day: int | None,
        usd: float,
        key: bytes = b"",
        records: list[bytes] | None = None,
        tenant: str = "",
    ) -> None:
        """`usd` corrects what was reserved on `day`. The records come in just when `key` counts as judged."""

        def change() -> None:
            page, store = self._read(), self._store
            judged = [*page.judged, key][-_REMEMBERED:] if key else page.judged
            self._write(_Page(page.day, page.usd + usd * (day == page.day), judged))
            if records:
                store.accept(
                    split_request(Signal.LOGS, logs_request(SERVICE, records), owner=tenant),
                    "judge",
                    store.clock.now(),
                )

        await self._committer.write_with_retry(change)

    def _read(self) -> _Page:
        database, page, today = self._store.database, _Page(), int(time.time() // 86_400)
        if sealed := database.setting(self._setting):
            with contextlib.suppress(Unreadable):
                page = msgspec.msgpack.decode(database.cipher.open(sealed), type=_Page)
        return page if page.day >= today else _Page(today, 0.0, page.judged)

    def _write(self, page: _Page) -> None:
        database = self._store.database
        database.set_setting(self._setting, database.cipher.seal(msgspec.msgpack.encode(page)))
