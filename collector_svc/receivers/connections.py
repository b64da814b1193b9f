"""Bounds how many of something a sender can keep open, without ever turning a newcomer away."""

import contextlib
import resource
from collections import OrderedDict
from collections.abc import Callable, Hashable

# One for an HTTP connection, three for a relayed gRPC one, and one left for everything else.
_FILES_FOR_EACH = 5


def affordable_connections(wanted: int) -> int:
    """How many each transport can have, after raising the limit on open files as far as they need."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted * _FILES_FOR_EACH
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with contextlib.suppress(ValueError, OSError):
        allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        soft = allowed
    return soft // _FILES_FOR_EACH


class ConnectionLimit:
    """When all are taken, the holder that has been quiet for longest is closed."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._closers: OrderedDict[Hashable, Callable[[], None]] = OrderedDict()

    def take(self, holder: Hashable, close: Callable[[], None]) -> None:
        self._closers[holder] = close
        if len(self._closers) > self._count:
            self._closers.popitem(last=False)[1]()

    def note_activity(self, holder: Hashable) -> None:
        if holder in self._closers:
            self._closers.move_to_end(holder)

    def leave(self, holder: Hashable) -> None:
        self._closers.pop(holder, None)

    def close_all(self) -> None:
        while self._closers:
            self._closers.popitem()[1]()
