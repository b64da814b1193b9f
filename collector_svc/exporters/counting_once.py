"""For backends that add up usage over spans: shows them each call's usage once, under names they know."""

import asyncio
import re

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector_svc.exporters.protocol import Exporter, TooLarge
from collector_svc.genai import dialects
from collector_svc.otlp.envelope import read_groups, write_groups
from collector_svc.processors.redaction.output import Payload, Redacted
from collector_svc.settings.types import KIB

UNCOUNTED = "collector.uncounted."

_REPEAT = "collector.cost.skipped"
# Both backends know only the first spelling.
_CACHE_CREATION, _CACHE_WRITE = dialects.STANDARD_COUNTS["cache_write"]
_needs_rewriting = re.compile(f"{re.escape(_REPEAT)}|{re.escape(_CACHE_WRITE)}".encode()).search

_USAGE_KEYS = [
    *("gen_ai.usage.*", "gen_ai.cost.*", "llm.token_count.*", "llm.usage.*", "llm.cost.*", "ai.usage.*"),
    *(key for keys in dialects.COUNTS.values() for key in keys),
    *dialects.OTHERS["usage"],
    *(key for key in dialects.OTHERS["cost"] if not key.startswith("collector.")),
]
_is_usage = re.compile("|".join(re.escape(key).replace(r"\*", ".+") for key in _USAGE_KEYS)).fullmatch

_ROOM_IN_ONE_SPAN = 4 * KIB
_LARGEST_ON_THE_LOOP = 32 * KIB


class CountingOnce:
    """Wraps an exporter. The longer keys are added after batches are split, so it asks for smaller ones."""

    def __init__(self, inner: Exporter) -> None:
        self._inner = inner
        self.batch_bytes = inner.batch_bytes // 2
        self.max_bytes = inner.max_bytes and inner.max_bytes - _ROOM_IN_ONE_SPAN

    async def send(self, batch: Redacted) -> int:
        data = batch.data
        if batch.payload is Payload.TRACES and _needs_rewriting(data):
            is_large = len(data) > _LARGEST_ON_THE_LOOP
            data = await asyncio.to_thread(_rewrite, data) if is_large else _rewrite(data)
            if self._inner.max_bytes and len(data) > self._inner.max_bytes:
                raise TooLarge("over max_request_size with its repeated usage renamed")
        return await self._inner.send(Redacted(batch.payload, batch.count, data))

    async def close(self) -> None:
        await self._inner.close()


def _rewrite(request: bytes) -> bytes:
    groups = list(read_groups(request))
    for group in groups:
        group.items = [_rewrite_span(item) if _needs_rewriting(item) else item for item in group.items]
    return write_groups(groups)


def _rewrite_span(encoded: bytes) -> bytes:
    span = Span.FromString(encoded)
    keys = {pair.key for pair in span.attributes}
    for pair in span.attributes:
        if _REPEAT in keys and _is_usage(pair.key):
            pair.key = UNCOUNTED + pair.key
        elif pair.key == _CACHE_WRITE:
            pair.key = UNCOUNTED + pair.key if _CACHE_CREATION in keys else _CACHE_CREATION
    return span.SerializeToString()
