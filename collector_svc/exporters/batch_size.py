"""How much is sent in one request. It shrinks when a request is too large or too slow, and grows again."""

import math

SMALLEST = 1024  # bytes; one item is sent whatever its size
SMALLEST_FOR_A_LIMIT = 16 * 1024  # no backend's limit is lower
STEADY_SECONDS = 300  # before a backend's limit is tried again


class BatchSize:
    def __init__(self, largest: int) -> None:
        self.bytes = self._largest = largest
        self._quick_seconds = math.inf
        self._steady_until = 0.0

    def too_large(self, size: int, now: float) -> None:
        self.bytes = min(self.bytes, max(size // 2, SMALLEST_FOR_A_LIMIT))
        self._steady_until = now + STEADY_SECONDS

    def timed_out(self, size: int, seconds: float) -> None:
        self.bytes = min(self.bytes, max(size // 4, SMALLEST))
        self._quick_seconds = max(seconds / 3, 0.1)

    def passed(self, size: int, seconds: float, now: float) -> None:
        """It grows only if twice as much would still have been in time."""
        if seconds < self._quick_seconds and now >= self._steady_until:
            # A backlog's next row may be more than twice the size of its last.
            self.bytes = min(2 * self.bytes if 4 * size > self.bytes else self.bytes, self._largest)
