"""Reads the files that a config is made of, and notes them so that a change can be noticed."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from collector_svc.settings.errors import UserError

MAX_SOURCE_BYTES = 16 * 1024 * 1024

Sources = dict[Path, bytes]  # each file's digest; empty when it could not be read

_noted: ContextVar[Sources] = ContextVar("sources")

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?\s*([A-Za-z_]\w*)\s*(?::-(.*))?", re.DOTALL)


def read_source(path: Path) -> bytes:
    noted = _noted.get({})
    noted[path] = b""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_SOURCE_BYTES:
        raise UserError(f"cannot read {path}: it is larger than {MAX_SOURCE_BYTES >> 20} MiB")
    noted[path] = hashlib.sha256(content).digest()
    return content


@contextmanager
def noting_sources() -> Iterator[Sources]:
    noted: Sources = {}
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def digests(paths: Iterable[Path]) -> Sources:
    with noting_sources() as current:
        for path in paths:
            with suppress(UserError):
                read_source(path)
    return current


def substitute(text: str, directory: Path) -> str:
    """The Collector's `${env:VAR:-default}` and `${file:PATH}`."""
    return _REFERENCE.sub(lambda match: _resolve(match[1], directory), text)


def _resolve(reference: str | None, directory: Path) -> str:
    if reference is None:
        return "$"
    if reference.startswith("file:"):
        path = directory / reference.removeprefix("file:").strip()
        try:
            return read_source(path).decode("utf-8-sig").strip()
        except UserError as error:
            raise ValueError(str(error)) from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
    variable = _VARIABLE.fullmatch(reference.strip())
    if not variable:
        raise ValueError("expected ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; write $$ for a $")
    name, default = variable.groups()
    value = os.environ.get(name, default)
    if value is None:
        raise ValueError(f"the environment variable {name} is not set")
    return value
