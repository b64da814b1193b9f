"""Reads the OTLP files named on a command line, with a progress bar on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from collector_svc.otlp.files import read_requests
from collector_svc.otlp.fragments import Received
from collector_svc.settings.errors import UserError

_STANDARD_INPUT = Path("-")


def read_files(paths: list[Path]) -> Iterator[Received]:
    """A missing file is reported at once, before any work is done."""
    sizes = [_size(path) for path in paths]
    return _read(paths, sizes)


def _size(path: Path) -> int | None:
    if path == _STANDARD_INPUT:
        return None
    if path.is_dir():
        raise UserError(f"cannot read {path}: it is a directory; name the files in it")
    try:
        return path.stat().st_size or None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _read(paths: list[Path], sizes: list[int | None]) -> Iterator[Received]:
    columns = "{task.fields[items]:,} spans and logs", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    screen, is_hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(
        *columns, console=screen, transient=True, redirect_stdout=False, disable=is_hidden
    ) as progress:
        bar = progress.add_task("", total=None if None in sizes else sum(filter(None, sizes)), items=0)
        done = items = 0
        for path, size in zip(paths, sizes, strict=True):
            name, start = "standard input" if path == _STANDARD_INPUT else str(path), done
            with _opened(path) as stream:
                for received in read_requests(stream, name):
                    done = start + stream.tell() if size else done + received.size
                    items += received.accepted
                    progress.update(bar, completed=done, items=items)
                    yield received


def _opened(path: Path) -> AbstractContextManager[Any]:
    return nullcontext(sys.stdin.buffer) if path == _STANDARD_INPUT else path.open("rb")
