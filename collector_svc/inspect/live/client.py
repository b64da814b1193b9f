"""The commands' end of the socket."""

import http.client
import logging
import socket
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from collector_svc.config.loading import load_config
from collector_svc.config.model import Config, ServiceSettings
from collector_svc.inspect.live.messages import SOCKET_NAME, socket_address
from collector_svc.settings.errors import UserError
from collector_svc.settings.validation import validate
from collector_svc.settings.yaml_file import YamlFile, read_yaml, substitute

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_REPLY_SECONDS = 30


class NoAnswer(UserError):
    pass


def ask(state_dir: Path, path: str, expected: type[T], **query: str) -> T:
    with closing(replies(state_dir, path, expected, **query)) as stream:
        reply: T | None = next(stream, None)
    if reply is None:
        raise NoAnswer("the service stopped before it answered")
    return reply


def replies(state_dir: Path, path: str, expected: Any, **query: str) -> Generator[Any, None, None]:
    """Each is a line of JSON. It ends when the service closes the connection."""
    with socket.socket(socket.AF_UNIX) as connection, closing(http.client.HTTPConnection("live")) as client:
        connection.settimeout(_FIRST_REPLY_SECONDS)
        _connect(connection, state_dir)
        client.sock = connection
        try:
            with suppress(ConnectionError, http.client.IncompleteRead):
                client.request("GET", f"{path}?{urlencode(query, errors='replace')}")
                with client.getresponse() as response:
                    if response.status != 200:
                        raise NoAnswer(response.read().decode())
                    connection.settimeout(None)
                    for line in response:
                        if line.endswith(b"\n"):
                            yield msgspec.json.decode(line, type=expected)
        except TimeoutError:
            raise NoAnswer(f"the service did not answer within {_FIRST_REPLY_SECONDS} seconds") from None
        except (msgspec.DecodeError, http.client.HTTPException):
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


def find_service(path: Path | None) -> tuple[Path, Config | None]:
    """Its state directory, and the config if that can be loaded.

    A service outlives a bad edit, and may have variables that this shell lacks. It must answer all the same.
    """
    try:
        config = load_config(path)
    except UserError as error:
        state_dir = _state_dir_in(path) if path and path.is_file() else None
        if not state_dir:
            raise
        if not (state_dir / SOCKET_NAME).exists():
            raise UserError(
                f"no service is running in {state_dir}, and the config cannot be loaded here:\n{error}"
            ) from None
        logger.warning(
            "Asking the service in %s, although the config cannot be loaded here: %s", state_dir, error
        )
        return state_dir, None
    return config.service.state_dir, config


def _state_dir_in(path: Path) -> Path | None:
    """The default, if the file is not even YAML."""
    file = YamlFile(path)
    with suppress(UserError):
        file = read_yaml(path)
    try:
        match file.data:
            case {"service": {"state_dir": given}}:
                section = {"state_dir": substitute(str(given), path.absolute().parent)}
            case _:
                section = {}
        return validate(ServiceSettings, section, file).state_dir
    except (UserError, ValueError):
        return None
