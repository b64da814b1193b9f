"""Counts the work of redaction, so that one span cannot hold up the others.

The unit is about a microsecond. Work is counted from the data and never timed, and a cached result counts as it did
when it was made, so the same span meets the limit on any machine and whatever came before it.
"""

import math
from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar


class TooMuchEffort(BaseException):
    """No `except Exception` may take it for a failure, and no cache may keep what it interrupts."""


class _Counted(Protocol):
    @property
    def effort(self) -> int: ...


_Key = TypeVar("_Key")
_Any = TypeVar("_Any")
_Result = TypeVar("_Result", bound=_Counted)


class Effort:
    __slots__ = ("limit", "used")

    def __init__(self) -> None:
        self.used, self.limit = 0, math.inf

    def spend(self, amount: int) -> None:
        """Called before the work, so that little is done in vain."""
        self.used += amount
        if self.used > self.limit:
            raise TooMuchEffort

    def expect(self, amount: int) -> None:
        """For work that will be counted piece by piece, and come to at least this much."""
        if self.used + amount > self.limit:
            raise TooMuchEffort

    def look_up(self, cache: Mapping[_Key, _Result], key: _Key) -> _Result:
        before = self.used
        result = cache[key]
        self.used = before
        self.spend(result.effort)
        return result

    def uncounted(self, compute: Callable[[_Key], _Any]) -> Callable[[_Key], _Any]:
        """For work that has a limit of its own."""

        def without_limit(key: _Key) -> _Any:
            used, limit, self.limit = self.used, self.limit, math.inf
            try:
                return compute(key)
            finally:
                self.used, self.limit = used, limit

        return without_limit


EFFORT = Effort()  # a process redacts on one thread
