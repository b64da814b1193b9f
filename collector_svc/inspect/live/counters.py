"""The service's counters, each with how fast it has grown of late."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from collector_svc.inspect.live.messages import Count

_SAMPLE_SECONDS = 5
_SAMPLES = 12

_Sample = dict[str, dict[str, float]]


class Counters:
    def __init__(self, counted: Callable[[str, str], dict[str, float]], watched: dict[str, str]) -> None:
        """`watched` gives the label by which each family is told apart, or an empty one."""
        self._counted = counted
        self._watched = watched
        self._samples = deque([self._sample()], _SAMPLES)

    async def keep_sampling(self) -> None:
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            self._samples.append(self._sample())

    @property
    def window(self) -> float:
        return time.monotonic() - self._samples[0][0]

    def by_label(self, name: str) -> dict[str, Count]:
        before, seconds = self._samples[0][1][name], max(self.window, 1)
        return {
            value: Count(total, (total - before.get(value, 0)) / seconds)
            for value, total in self._counted(name, self._watched[name]).items()
        }

    def whole(self, name: str) -> Count:
        counts = self.by_label(name).values()
        return Count(sum(each.total for each in counts), sum(each.per_second for each in counts))

    def _sample(self) -> tuple[float, _Sample]:
        return time.monotonic(), {name: self._counted(name, label) for name, label in self._watched.items()}
