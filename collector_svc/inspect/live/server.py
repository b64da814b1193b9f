"""The service's end of the socket. It only reads, and every wait and buffer has a limit."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from collector_svc.inspect.live.messages import SOCKET_NAME, socket_address
from collector_svc.inspect.live.run_finder import RunFinder
from collector_svc.inspect.live.status import StatusReader
from collector_svc.inspect.live.tail import Tails
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)

MAX_REQUESTS = 16  # at once
_REPLY_SECONDS = 25

_encode_lines = msgspec.json.Encoder().encode_lines


class LiveServer:
    def __init__(self, status: StatusReader, tails: Tails, runs: RunFinder) -> None:
        self._status = status
        self._tails = tails
        self._runs = runs
        self._places = asyncio.Semaphore(MAX_REQUESTS)

    @asynccontextmanager
    async def listening(self, state_dir: Path) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                await self._listen(state_dir, stack)
            except OSError as error:  # spans matter more than a view of them
                message = (
                    "status, tail and explain cannot reach this service: no socket can be made in %s: %s"
                )
                logger.warning(message, state_dir, error.strerror or error)
            yield

    async def _listen(self, state_dir: Path, stack: AsyncExitStack) -> None:
        path = state_dir / SOCKET_NAME
        path.unlink(missing_ok=True)  # the caller holds the directory's lock, so it is a dead service's
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(stack.enter_context(socket_address(state_dir)))
        stack.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)  # nobody can connect until it listens
        application = web.Application(middlewares=[self._refusing])
        routes = {"/status": self._read_status, "/run": self._find_run, "/tail": self._tail}
        application.add_routes(web.get(route, handler) for route, handler in routes.items())
        runner = web.AppRunner(
            application,
            access_log=None,
            handler_cancellation=True,
            keepalive_timeout=5,
            shutdown_timeout=0.01,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()

    @web.middleware
    async def _refusing(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if self._places.locked():
                raise UserError("the service is answering too many commands; try again")
            async with self._places:
                return await handler(request)
        except UserError as error:
            return web.Response(status=400, text=str(error))
        except TimeoutError:
            return web.Response(status=400, text="the request took too long")

    async def _read_status(self, _: web.Request) -> web.Response:
        return web.Response(body=_encode_lines([self._status.read()]))

    async def _find_run(self, request: web.Request) -> web.Response:
        async with asyncio.timeout(_REPLY_SECONDS):
            return web.Response(body=_encode_lines([await self._runs.find(request.query.get("id", ""))]))

    async def _tail(self, request: web.Request) -> web.StreamResponse:
        """It ends by being cancelled, when its reader or the service goes."""
        with self._tails.follow(request.query.get("exporter")) as follower:
            response = web.StreamResponse()
            await response.prepare(request)
            while True:
                await response.write(_encode_lines(await follower.take()))
