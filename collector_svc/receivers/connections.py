"""Listening sockets, and the bounds on the connections and memory that senders hold through them."""

import asyncio
import contextlib
import math
import resource
import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

from aiohttp import web

from collector_svc.receivers.settings import ServerTls
from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address

# Larger requests have a share of their own, so that they never crowd out the usual ones.
ORDINARY_BYTES = 4 * 1024 * 1024
# A sender that falls this far behind this pace has stalled.
PATIENCE_SECONDS = 1.0
SLOWEST_BYTES_A_SECOND = 256 * 1024
_CROWDED_SECONDS = 3.0

# One for an HTTP connection, three for a relayed gRPC one, and one left for everything else.
_FILES_FOR_EACH = 5


def bind(address: Address, purpose: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    with contextlib.ExitStack() as undo:
        try:
            listener = undo.enter_context(socket.socket(family))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(1024)
        except OSError as error:
            raise UserError(f"cannot listen on {address} for {purpose}: {error.strerror}") from None
        undo.pop_all()
    return listener


async def listen(
    runner: web.BaseRunner, address: Address, purpose: str, tls: ssl.SSLContext | None = None
) -> Address:
    """Returns the address with the port that was given, which matters when port 0 was asked for."""
    listener = bind(address, purpose)
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
    return Address(address.host, listener.getsockname()[1])


class RenewedTls:
    """Each handshake takes the current certificates, so that a reload renews them."""

    def __init__(self, protocol: str) -> None:
        self._protocol = protocol
        self._context: ssl.SSLContext | None = None

    def use(self, settings: ServerTls | None) -> None:
        self._context = settings.context() if settings else None
        if self._context:
            self._context.set_alpn_protocols([self._protocol])

    def listening(self) -> ssl.SSLContext | None:
        if self._context:
            self._context.sni_callback = lambda connection, *_: setattr(connection, "context", self._context)
        return self._context


def interrupt(deadline: asyncio.Timeout) -> None:
    if not deadline.expired():
        deadline.reschedule(0)


class MemoryFull(Exception):
    pass


class Share:
    def __init__(self, size: int) -> None:
        self.free = size
        self.claims: set[Claim] = set()

    def make_room(self, size: int, now: float) -> bool:
        if size > self.free:
            stalled = [claim for claim in self.claims if claim.interrupt and claim.stalls_at < now]
            for claim in sorted(stalled, key=lambda claim: -claim.size):
                if size > self.free and claim.interrupt:
                    claim.interrupt()
                    claim.release()
        return size <= self.free


class RequestMemory:
    def __init__(self, ordinary: int, large: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.ordinary, self.large = Share(ordinary), Share(large)
        self.clock = clock
        self.refused_ordinary_at = -math.inf

    @property
    def is_crowded(self) -> bool:
        """Whether ordinary requests are being refused."""
        return self.clock() - self.refused_ordinary_at < _CROWDED_SECONDS


class Claim:
    """The bytes that one request holds, or one connection's unfinished messages."""

    def __init__(self, memory: RequestMemory, interrupt: Callable[[], None] | None = None) -> None:
        self.size = 0
        self.stalls_at = 0.0
        self.interrupt = interrupt  # stops the reading; None once all has arrived
        self._memory = memory
        self._share = memory.ordinary

    def start(self) -> None:
        """Gives a new message its full time."""
        self.stalls_at = self._memory.clock() + PATIENCE_SECONDS

    def add(self, arrived: int) -> None:
        """Raises MemoryFull, and then holds nothing."""
        now = self._memory.clock()
        earned = max(self.stalls_at, now - PATIENCE_SECONDS) + arrived / SLOWEST_BYTES_A_SECOND
        self.stalls_at = min(earned, now + PATIENCE_SECONDS) if self.size else now + PATIENCE_SECONDS
        self.resize(self.size + arrived)

    def resize(self, size: int) -> None:
        """Raises MemoryFull, and then holds nothing."""
        self.release()
        if size <= 0:
            return
        memory, is_ordinary = self._memory, size <= ORDINARY_BYTES
        now = memory.clock()
        for share in (memory.ordinary, memory.large) if is_ordinary else (memory.large,):
            if share.make_room(size, now):
                self.size, self._share = size, share
                share.free -= size
                share.claims.add(self)
                return
        if is_ordinary:
            memory.refused_ordinary_at = now
        raise MemoryFull

    def release(self) -> None:
        self._share.free += self.size
        self._share.claims.discard(self)
        self.size = 0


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
    """Never turns a newcomer away: past the limit, the holder that has been quiet for longest is closed."""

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
