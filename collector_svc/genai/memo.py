"""A cache whose hits cost one dictionary lookup."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


class Memo(dict[Key, Result]):
    """Holds at most `limit` results, and starts afresh when it is full."""

    def __init__(
        self, compute: Callable[[Key], Result], limit: int, worth_keeping: Callable[[Key], bool] | None = None
    ) -> None:
        self._compute = compute
        self._limit = limit
        self._worth_keeping = worth_keeping

    def __missing__(self, key: Key) -> Result:
        result = self._compute(key)
        if self._worth_keeping is None or self._worth_keeping(key):
            if len(self) >= self._limit:
                self.clear()
            self[key] = result
        return result
