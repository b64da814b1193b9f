"""The commands' end of the socket."""

import socket
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from collector_svc.inspect.live.messages import Refusal, Reply, Request, socket_address
from collector_svc.settings.errors import UserError

T = TypeVar("T")

_FIRST_REPLY_SECONDS = 30
_decode = msgspec.json.Decoder(Reply).decode


class NoAnswer(UserError):
    pass


def ask(state_dir: Path, request: Request, expected: type[T]) -> T:
    with closing(replies(state_dir, request)) as stream:
        reply = next(stream, None)
    if not isinstance(reply, expected):
        raise NoAnswer("the service stopped before it answered")
    return reply


def replies(state_dir: Path, request: Request) -> Generator[Reply, None, None]:
    """Ends when the service closes the connection."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_FIRST_REPLY_SECONDS)
        _connect(connection, state_dir)
        with suppress(ConnectionError):  # a busy service may have refused already, and says so below
            connection.sendall(msgspec.json.encode(request) + b"\n")
        try:
            with suppress(ConnectionError), connection.makefile("rb") as lines:
                for line in lines:
                    if not line.endswith(b"\n"):
                        return
                    reply = _decode(line)
                    if isinstance(reply, Refusal):
                        raise NoAnswer(reply.reason)
                    connection.settimeout(None)
                    yield reply
        except TimeoutError:
            raise NoAnswer(f"the service did not answer within {_FIRST_REPLY_SECONDS} seconds") from None
        except msgspec.DecodeError:
            raise NoAnswer("the service's answer cannot be read; is it another version?") from None


def _connect(connection: socket.socket, state_dir: Path) -> None:
    try:
        with socket_address(state_dir) as address:
            connection.connect(address)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NoAnswer(
            f"no service is running with the state directory {state_dir.absolute()}. "
            "Start one with `collector-svc run`, or pass the --config that it runs with"
        ) from None
    except PermissionError:
        raise NoAnswer(f"only the user who runs the service in {state_dir} may ask it") from None
    except OSError as error:
        raise NoAnswer(f"cannot reach the service in {state_dir}: {error.strerror or error}") from None
