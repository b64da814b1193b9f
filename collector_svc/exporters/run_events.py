"""Sends run summaries as signed log records."""

import asyncio

from collector_svc.exporters.protocol import Exporter
from collector_svc.pipeline.recording.events import as_events
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.settings.keys import Key


class RunEvents:
    """Wraps an exporter. It signs as it sends, so that summaries which wait are under a corrected secret too."""

    def __init__(self, inner: Exporter, key: Key, sender: str) -> None:
        self._inner = inner
        self._key = key
        self._sender = sender
        self.batch_bytes = inner.batch_bytes
        self.max_bytes = inner.max_bytes

    async def send(self, batch: Redacted) -> int:
        if batch.payload != RUNS:
            return await self._inner.send(batch)
        # Events are larger than their summaries. If a later part fails, the earlier ones are sent again.
        parts = await asyncio.to_thread(
            lambda: as_events(batch, self._key, self._sender).split(self.batch_bytes)
        )
        return sum([await self._inner.send(part) for part in parts])

    async def close(self) -> None:
        await self._inner.close()
