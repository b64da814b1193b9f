"""The service's end of the socket. It only reads, and every wait and buffer has a limit."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import msgspec

from collector_svc.inspect.live.messages import (
    SOCKET_NAME,
    AskRun,
    AskStatus,
    AskTail,
    Refusal,
    Reply,
    Request,
    socket_address,
)
from collector_svc.inspect.live.run_finder import RunFinder
from collector_svc.inspect.live.status import StatusReader
from collector_svc.inspect.live.tail import Tails
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 16
_MAX_REQUEST_BYTES = 1024
_REQUEST_SECONDS = 5
_REPLY_SECONDS = 25

_decode = msgspec.json.Decoder(Request).decode
_encode_lines = msgspec.json.Encoder().encode_lines


class LiveServer:
    def __init__(self, status: StatusReader, tails: Tails, runs: RunFinder) -> None:
        self._status = status
        self._tails = tails
        self._runs = runs
        self._connections: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self, state_dir: Path) -> AsyncIterator[None]:
        """The caller holds the directory's lock, so a socket that is already there is a dead service's."""
        with ExitStack() as stack:
            try:
                server = await self._listen(state_dir, stack)
                stack.callback(server.close)
            except OSError as error:  # spans matter more than a view of them
                logger.warning(
                    "status, tail and explain cannot reach this service: no socket can be made in %s: %s",
                    state_dir,
                    error.strerror or error,
                )
            try:
                yield
            finally:
                stack.close()
                for task in self._connections:
                    task.cancel()
                await asyncio.gather(*self._connections, return_exceptions=True)

    async def _listen(self, state_dir: Path, stack: ExitStack) -> asyncio.Server:
        path = state_dir / SOCKET_NAME
        _remove(path)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(stack.enter_context(socket_address(state_dir)))
        stack.callback(_remove, path)
        path.chmod(0o600)  # nobody can connect until it listens
        return await asyncio.start_unix_server(self._accept, sock=listener, limit=_MAX_REQUEST_BYTES)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            writer.write(_encode_lines([Refusal("the service is answering too many commands; try again")]))
            writer.close()
            return
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.transport.set_write_buffer_limits(0)  # so that what has drained has reached the kernel
        try:
            await self._answer(await _read_request(reader), reader, writer)
            return
        except ConnectionError:
            return
        except UserError as error:
            reason = str(error)
        except TimeoutError:
            reason = "the request took too long"
        except Exception as error:
            logger.error("A command could not be answered: %s", type(error).__name__)
            reason = "the service could not answer; see its log"
        if not writer.is_closing():
            writer.write(_encode_lines([Refusal(reason)]))

    async def _answer(
        self, request: Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        match request:
            case AskTail():
                await self._tail(request, reader, writer)
            case AskStatus():
                async with asyncio.timeout(_REPLY_SECONDS):
                    await _send(writer, [self._status.read()])
            case AskRun():
                async with asyncio.timeout(_REPLY_SECONDS):
                    await _send(writer, [await self._runs.report(request.trace_id)])

    async def _tail(
        self, request: AskTail, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        with self._tails.follow(request.exporter) as follower:

            async def end_with_reader() -> None:
                with suppress(OSError):
                    await reader.read(1)
                follower.end()

            watching = asyncio.create_task(end_with_reader())
            try:
                while replies := await follower.take():
                    await _send(writer, replies)
            finally:
                watching.cancel()


async def _read_request(reader: asyncio.StreamReader) -> Request:
    try:
        async with asyncio.timeout(_REQUEST_SECONDS):
            request: Request = _decode(await reader.readline())
    except (ValueError, msgspec.DecodeError):
        raise UserError("the service does not know this request; is it another version?") from None
    return request


async def _send(writer: asyncio.StreamWriter, replies: Iterable[Reply]) -> None:
    if writer.is_closing():
        raise ConnectionResetError
    writer.write(_encode_lines(replies))
    await writer.drain()


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
