"""The one bounded cache."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


class Cache(dict[Key, Result]):
    """`cache[key]` is `compute(key)`. A hit costs one dictionary lookup.

    `compute` must depend on nothing but its key and on things that never change, and nobody may change
    what it returns. An empty cache and a full one then give the same answers.
    """

    __slots__ = ("_compute", "_generation_size", "_largest", "_older", "_size", "_used", "misses")

    def __init__(
        self,
        compute: Callable[[Key], Result],
        limit: int,
        size: Callable[[Key, Result], float] | None = None,
        largest: int | None = None,
    ) -> None:
        """`limit` counts entries, or the units of `size`. An entry larger than `largest` is not kept."""
        self.misses = 0
        self._compute = compute
        self._size = size
        # Entries live in two generations, so that a full cache loses only what has not been used lately.
        self._older: dict[Key, Result] = {}
        self._generation_size = limit // 2
        self._largest = min(largest or limit, self._generation_size)
        self._used = 0.0

    def __missing__(self, key: Key) -> Result:
        result = self._older.pop(key, None)
        if result is None:
            self.misses += 1
            result = self._compute(key)
        size = self._size(key, result) if self._size else 1
        if size <= self._largest:
            if self._used + size > self._generation_size:
                self._older, self._used = self.copy(), 0
                self.clear()
            self[key] = result
            self._used += size
        return result
