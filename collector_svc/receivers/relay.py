"""Passes gRPC's connections through the event loop, which also speaks their TLS.

gRPC gathers each message whole on threads of its own, and tells nothing of it until then. Without the
relay, neither the memory that uploads hold nor which of them has stalled could be known.
"""

import asyncio
import contextlib
import itertools
import os
import secrets
import shutil
import socket
import ssl
import sys
import tempfile
from typing import Any

from collector_svc.receivers.admission import Admission
from collector_svc.receivers.connections import Claim, ConnectionLimit, MemoryFull, interrupt

_LAST_REPLIES_SECONDS = 0.05
_MOST_UNREAD_BYTES = 1024 * 1024
# gRPC refuses another compression by itself, in words that name none. Ours are as long, so the frame stays whole.
_UNCLEAR, _CLEAR = b"Error parsing 'grpc-encoding' metadata", b"zstd/snappy unsupported; use gzip/none"


class _End(asyncio.Protocol):
    """Writes what it reads to the other end, no faster than that takes it."""

    transport: Any = None
    other: "_End"

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.write(data)

    def pause_writing(self) -> None:
        self.other.transport.pause_reading()

    def resume_writing(self) -> None:
        self.other.transport.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if self.other.transport:
            self.other.transport.close()


class _GrpcEnd(_End):
    def data_received(self, data: bytes) -> None:
        super().data_received(data.replace(_UNCLEAR, _CLEAR))


class Connection(_End):
    """A sender's end."""

    def __init__(self, relay: "Relay", name: str) -> None:
        self.other = _GrpcEnd()
        self.other.other = self
        self._relay = relay
        self._name = name
        self._reads: list[asyncio.Timeout] = []  # oldest first
        self._claim = Claim(relay.admission.memory, self._interrupt_reads)
        self._early: list[bytes] = []  # what came before the other end was open
        self.is_joined = self._has_spoken = False
        self.overflowed = False  # whether its last interruption was for lack of room

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self._relay.connections[self._name] = self
        self._relay.connection_limit.take(self, self.transport.abort)
        self._joining = asyncio.create_task(self._join())

    async def _join(self) -> None:
        try:
            inner = self._relay.connect(self._name)
            await asyncio.get_running_loop().create_unix_connection(lambda: self.other, sock=inner)
        except OSError:
            self.transport.abort()
            return
        self.is_joined = True
        if self.transport.is_closing():
            self.other.transport.close()
        elif self._early:
            self.transport.resume_reading()
            self.data_received(b"".join(self._early))
            self._early.clear()

    def data_received(self, data: bytes) -> None:
        if not self.is_joined:
            self._early.append(data)
            self.transport.pause_reading()
            return
        if not self._has_spoken and data.startswith(b"POST /"):
            self._relay.admission.note_wrong_protocol("grpc")
        self._has_spoken = True
        self._relay.connection_limit.note_activity(self)
        if not self._reads and self._claim.size > _MOST_UNREAD_BYTES:
            self._claim.release()  # of calls that were refused unread, which gRPC has thrown away
        held = self._claim.size
        try:
            self._claim.add(len(data))
        except MemoryFull:
            self._shed(held)
        super().data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._claim.release()
        self._relay.connection_limit.leave(self)
        del self._relay.connections[self._name]

    def begin_read(self, deadline: asyncio.Timeout) -> None:
        if not self._reads:
            self._claim.start()
        self._reads.append(deadline)

    def end_read(self, deadline: asyncio.Timeout, size: int) -> None:
        if deadline in self._reads:
            self._reads.remove(deadline)
        self._hold(self._claim.size - size if self._reads else 0)

    def _shed(self, held: int) -> None:
        """Of several messages the oldest goes on, or a sender of many at once would never finish one."""
        count = len(self._reads)
        self._interrupt_reads(spared=1 if count > 1 else 0)
        self.overflowed = True
        if self._reads:
            self._hold(held // count)  # streams take turns, so each has about as much

    def _hold(self, size: int) -> None:
        try:
            self._claim.resize(size)
        except MemoryFull:
            self._interrupt_reads()

    def _interrupt_reads(self, spared: int = 0) -> None:
        self.overflowed = False
        for deadline in self._reads[spared:]:
            interrupt(deadline)
        del self._reads[spared:]


class Relay:
    def __init__(self, admission: Admission) -> None:
        self.admission = admission
        self.connection_limit = ConnectionLimit(admission.most_connections)
        self.connections: dict[str, Connection] = {}
        # Linux names sockets without a file, which suits a read-only container.
        self._directory = "" if sys.platform == "linux" else tempfile.mkdtemp()
        self._path = f"{self._directory}/grpc" if self._directory else f"\0collector-{secrets.token_hex(16)}"
        # Where gRPC itself is to listen.
        self.target = f"unix:{self._path}" if self._directory else f"unix-abstract:{self._path[1:]}"
        self._server: asyncio.Server | None = None

    async def start(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        names = map(str, itertools.count())
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self, next(names)), sock=listener, backlog=1024, ssl=tls
        )

    def connect(self, name: str) -> socket.socket:
        """The socket is named, so that a call's peer tells which connection it came on."""
        with contextlib.ExitStack() as undo:
            inner = undo.enter_context(socket.socket(socket.AF_UNIX))
            inner.setblocking(False)
            inner.bind(f"{self._path}-{name}")
            if self._directory:
                os.unlink(f"{self._path}-{name}")
            inner.connect(self._path)
            undo.pop_all()
        return inner

    def connection_of(self, peer: str) -> Connection | None:
        """None for a process that has gone round the relay, and so round TLS. A directory keeps those out by itself."""
        start, _, name = peer.rpartition("-")
        connection = self.connections.get(name) if self._directory or start == self.target else None
        return connection if connection and connection.is_joined else None

    def stop_listening(self) -> None:
        if self._server:
            self._server.close()

    async def close(self) -> None:
        await asyncio.sleep(_LAST_REPLIES_SECONDS if self.connections else 0)
        self.connection_limit.close_all()
        if self._directory:
            shutil.rmtree(self._directory, ignore_errors=True)
