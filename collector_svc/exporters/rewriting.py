"""Changes batches as they are sent: usage is shown once to a backend that adds it up, and summaries are signed."""

import asyncio
import functools
import re
from collections.abc import Callable

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector_svc.dialects.dialect import Dialect
from collector_svc.dialects.settings import DialectSettings
from collector_svc.dialects.standard_keys import COST, KEY_OF, NEWER_CACHE_WRITE, REPORTED_COST, SKIPPED
from collector_svc.exporters.protocol import Exporter, TooLarge
from collector_svc.genai.coerce import as_data, as_number, as_text
from collector_svc.genai.fields import COUNTS
from collector_svc.otlp.envelope import read_groups
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.values import from_message
from collector_svc.pipeline.recording.events import as_events
from collector_svc.record.batches import RUNS, Redacted
from collector_svc.settings.keys import Key
from collector_svc.settings.types import KIB

UNCOUNTED = "collector.uncounted."

# The backends know only the older key for writes to the cache.
_CACHE_CREATION = KEY_OF["cache_write_tokens"]
_COST_DETAILS = "langfuse.observation.cost_details"
_USAGE_FAMILIES = (
    "gen_ai.usage.*",
    "gen_ai.cost.*",
    "llm.token_count.*",
    "llm.usage.*",
    "llm.cost.*",
    "ai.usage.*",
)

ROOM_IN_ONE_SPAN = 4 * KIB
_LARGEST_ON_THE_LOOP = 32 * KIB


class CountingOnce(Exporter):
    """Wraps an exporter. The longer keys are added after batches are split, so it asks for smaller ones."""

    def __init__(self, inner: Exporter, rewrite: Callable[[Redacted], Redacted]) -> None:
        self._inner = inner
        self._count_once = rewrite
        self.batch_bytes = inner.batch_bytes // 2
        self.max_bytes = inner.max_bytes and inner.max_bytes - ROOM_IN_ONE_SPAN

    async def send(self, batch: Redacted) -> int:
        is_large = len(batch.data) > _LARGEST_ON_THE_LOOP
        renamed = await asyncio.to_thread(self._count_once, batch) if is_large else self._count_once(batch)
        if renamed is not batch and self._inner.max_bytes and len(renamed.data) > self._inner.max_bytes:
            raise TooLarge("over max_request_size with its repeated usage renamed")
        return await self._inner.send(renamed)

    async def close(self) -> None:
        await self._inner.close()


def count_once(batch: Redacted, with_cost_details: bool, added_to: dict[str, str]) -> Redacted:
    """`added_to` has the keys that the backend would add to a count's standard one."""
    spellings = added_to | {NEWER_CACHE_WRITE: _CACHE_CREATION}
    needs_rewriting = _finder(SKIPPED, *spellings, *[COST] * with_cost_details)
    if batch.payload != Signal.TRACES or not needs_rewriting(batch.data):
        return batch
    groups = list(read_groups(batch.data))
    for group in groups:
        group.items = [
            _rewrite_span(item, with_cost_details, spellings) if needs_rewriting(item) else item
            for item in group.items
        ]
    return batch.regrouped(groups)


@functools.cache
def _finder(*keys: str) -> Callable[[bytes], object]:
    return re.compile("|".join(map(re.escape, keys)).encode()).search


@functools.cache
def _usage_key() -> re.Pattern[str]:
    dialect = Dialect(DialectSettings())
    keys = [
        key for field in (*COUNTS, "usage", "cost") for key in dialect.keys(field) if key != REPORTED_COST
    ]
    return re.compile("|".join(re.escape(key).replace(r"\*", ".+") for key in (*_USAGE_FAMILIES, *keys)))


def _rewrite_span(encoded: bytes, with_cost_details: bool, spellings: dict[str, str]) -> bytes:
    span = Span.FromString(encoded)
    values = {pair.key: pair.value for pair in span.attributes}
    # Langfuse prices a generation by itself unless it is given a cost, and takes this key before any other.
    cost = 0 if SKIPPED in values else as_number(from_message(values[COST])) if COST in values else None
    details = as_data(values[_COST_DETAILS].string_value) if _COST_DETAILS in values else None
    is_stated = isinstance(details, dict) and SKIPPED not in values and details.get("total") == cost
    restates = with_cost_details and cost is not None and not is_stated
    for pair in span.attributes:
        if (SKIPPED in values and _usage_key().fullmatch(pair.key)) or (
            restates and pair.key == _COST_DETAILS
        ):
            pair.key = UNCOUNTED + pair.key
        elif known := spellings.get(pair.key):
            pair.key = UNCOUNTED + pair.key if known in values else known
            values.setdefault(known, pair.value)
    if restates:
        span.attributes.add(key=_COST_DETAILS).value.string_value = as_text({"total": cost})
    return span.SerializeToString()


class RunEvents(Exporter):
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
