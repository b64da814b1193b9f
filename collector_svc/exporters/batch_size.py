"""How much is sent in one request. It shrinks when a request is too large or too slow, and grows again."""

SMALLEST = 1024  # bytes; one item is sent whatever its size
SMALLEST_FOR_A_LIMIT = 16 * 1024  # no backend's limit is lower
STEADY_SECONDS = 60  # before a backend's limit is tried again
TIMEOUTS_REMEMBERED = 10  # times as long as the request took


class BatchSize:
    def __init__(self, largest: int) -> None:
        self.bytes = self._largest = largest
        self._quick_seconds = self._careful_until = self._steady_until = 0.0

    def too_large(self, size: int, now: float) -> None:
        self.bytes = min(self.bytes, max(size // 2, SMALLEST_FOR_A_LIMIT))
        self._steady_until = now + STEADY_SECONDS

    def timed_out(self, size: int, seconds: float, now: float) -> None:
        self.bytes = min(self.bytes, max(size // 4, SMALLEST))
        self._quick_seconds, self._careful_until = seconds / 3, now + TIMEOUTS_REMEMBERED * seconds

    def passed(self, size: int, seconds: float, now: float) -> None:
        """Soon after a timeout, it grows only if twice as much would still have been in time."""
        has_time = seconds < self._quick_seconds or now >= self._careful_until
        if has_time and now >= self._steady_until and 4 * size > self.bytes:
            self.bytes = min(2 * self.bytes, self._largest)
