"""Opens listening sockets, and says clearly why one cannot be had."""

import os
import socket
import ssl

from aiohttp import web

from collector_svc.settings.errors import UserError
from collector_svc.settings.network import Address


def bind(address: Address, purpose: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.socket(family)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(1024)
        except OSError:
            listener.close()
            raise
    except OSError as error:
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise UserError(f"cannot listen on {address} for {purpose}: {cause}") from None
    return listener


async def listen(
    runner: web.BaseRunner, address: Address, purpose: str, tls: ssl.SSLContext | None = None
) -> Address:
    """Returns the address with the port that was given, which matters when port 0 was asked for."""
    listener = bind(address, purpose)
    await runner.setup()
    await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
    return Address(address.host, listener.getsockname()[1])
