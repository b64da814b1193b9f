"""A second copy of the record of erasures, which nothing else could rebuild if the catalog were lost."""

import sqlite3
import zlib
from pathlib import Path

import msgspec

from collector_svc.archive.storage import disk

ERASURE_TABLES = ("erased_people", "erased_runs")
FILE_NAME = "erasures.copy"

Erased = dict[str, list[tuple[bytes, float]]]


def save(directory: Path, db: sqlite3.Connection) -> None:
    erased = {table: db.execute(f"SELECT digest, at FROM {table}").fetchall() for table in ERASURE_TABLES}
    draft = directory / f"{FILE_NAME}.tmp"
    disk.write_private(draft, zlib.compress(msgspec.msgpack.encode(erased), 0))  # for its checksum
    disk.sync(draft)
    disk.move(draft, directory / FILE_NAME)


def load(directory: Path) -> Erased | None:
    """None if it is missing or damaged."""
    try:
        return msgspec.msgpack.decode(zlib.decompress((directory / FILE_NAME).read_bytes()), type=Erased)
    except (FileNotFoundError, zlib.error, msgspec.DecodeError):
        return None
