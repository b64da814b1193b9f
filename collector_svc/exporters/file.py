"""OTLP/JSON lines in a rotating, size-capped file."""

import asyncio
import contextlib
import itertools
import mmap
import os
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field

from collector_svc.exporters.protocol import Exporter, ExporterSettings, TryAgain
from collector_svc.record.batches import Redacted
from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys
from collector_svc.settings.types import KIB, MIB, ConfigPath, Size

_LINE_START = b'{"resource'


class FileSettings(ExporterSettings):
    path: ConfigPath = Field(Path("collector-out.jsonl"), validate_default=True)
    """One OTLP/JSON request a line. Older files get .1, .2 and so on after this name."""
    max_size: Annotated[Size, Field(ge=KIB)] = 100 * MIB
    """The file is rotated before it would pass this size."""
    max_files: Annotated[int, Field(ge=1, le=1000)] = 5
    """How many files are kept, the current one included. The oldest is deleted."""

    @property
    def paths(self) -> list[Path]:
        """Newest first."""
        return [self.path, *(Path(f"{self.path}.{number}") for number in range(1, self.max_files))]

    def describe(self) -> str:
        return f"{self.path}, at most {self.max_files} files of {self.max_size / MIB:g} MiB"

    def open(self, keys: Keys) -> Exporter:
        return FileExporter(self)


class FileExporter(Exporter):
    def __init__(self, settings: FileSettings) -> None:
        self._settings = settings
        self._path = settings.path
        self.batch_bytes = min(MIB, settings.max_size // 4)
        self._may_be_torn = True
        try:
            self._append(b"")
        except OSError as error:
            raise UserError(f"cannot write {self._path}: {error.strerror}") from None

    async def send(self, batch: Redacted) -> int:
        try:
            await asyncio.to_thread(lambda: self._append(batch.json_lines()))
        except OSError as error:
            self._may_be_torn = True
            raise TryAgain(f"cannot write {self._path}: {error.strerror}") from None
        return 0

    def _append(self, line: bytes) -> None:
        """The file is opened for each batch, so that it can be moved or deleted at any time."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.exists() and not self._path.is_file():  # a pipe, or /dev/stdout
            self._path.write_bytes(line)
            return
        size = self._path.stat().st_size if self._path.exists() else 0
        if line and size and size + len(line) > self._settings.max_size:
            self._rotate()
        with open(os.open(self._path, os.O_CREAT | os.O_RDWR | os.O_APPEND, 0o600), "ab") as file:
            if self._may_be_torn and line:
                _mend(file)
                self._may_be_torn = False
            file.write(line)
            file.flush()
            os.fsync(file.fileno())

    def _rotate(self) -> None:
        if self._may_be_torn:
            with self._path.open("a+b") as file:
                _mend(file)
        names = self._settings.paths
        names[-1].unlink(missing_ok=True)
        for newer, older in reversed(list(itertools.pairwise(names))):
            with contextlib.suppress(FileNotFoundError):
                newer.rename(older)


def _mend(file: BinaryIO) -> None:
    """Removes a line that a crash cut short. Its batch is still in the outbox."""
    if not file.seek(0, os.SEEK_END):
        return
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.rfind(b"\n") + 1
        tail = content[start : start + len(_LINE_START)]
    if _LINE_START.startswith(tail):
        file.truncate(start)
    else:
        file.write(b"\n")
