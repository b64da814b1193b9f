"""Private, durable changes to the archive's directory."""

import errno
import fcntl
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from collector_svc.archive.tables import TABLES

_OUR_FILE = re.compile(r"[0-9a-f]{16}\.parquet")


def parquet_files(directory: Path) -> set[str]:
    return {
        f"{table}/{day.name}/{name}"
        for table in TABLES
        for day in (directory / table).glob("day=*/")
        for name in os.listdir(day)
        if _OUR_FILE.fullmatch(name)
    }


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_directory(path: Path) -> None:
    if not path.exists():
        make_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync(path.parent)


def write_private(path: Path, pieces: Iterable[bytes]) -> None:
    with open(os.open(path, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "wb", 256 * 1024) as file:
        file.writelines(pieces)


def move(source: Path, target: Path) -> None:
    make_directory(target.parent)
    source.replace(target)
    sync(target.parent)


def delete(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):  # its directory has other files
        path.parent.rmdir()


@contextmanager
def lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises BlockingIOError if another has it."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDONLY, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def checksum(path: Path) -> bytes:
    """Empty if the disk cannot read the file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EBADMSG):
            raise
        return b""
