"""Reads and writes the Parquet files, through DuckDB."""

import re
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from collector_svc.archive.engine import connect_for_writing, load
from collector_svc.archive.interface import Options, listed, quoted
from collector_svc.archive.parquet import disk
from collector_svc.archive.parquet.catalog import SCRATCH, Catalog
from collector_svc.archive.parquet.formats import FORMAT
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.parquet.retention import at_least_as_recorded
from collector_svc.archive.tables import Table
from collector_svc.settings.errors import UserError

_PARQUET = (
    "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE_BYTES '32MiB', USE_TMP_FILE false, "
    f"KV_METADATA {{collector_archive_format: '{FORMAT}'}}"
)
# The count of rows, and the four times of a Part.
MEASURES = """count(*), epoch_us(min(start_time)), epoch_us(max(start_time)),
    epoch_us(min(archived_at)), epoch_us(max(archived_at))"""


class FileChanged(UserError):
    def __init__(self, path: str) -> None:
        super().__init__(f"the archive's file {path} is damaged")
        self.path = path


def is_shortage(error: Exception) -> bool:
    """A fault of the machine, which says nothing of the file that was being read."""
    return bool(re.search("No space left|Permission denied|Too many open files|Read-only file", str(error)))


def day_of(microseconds: int) -> str:
    return f"{datetime.fromtimestamp(microseconds / 1e6, UTC):%Y-%m-%d}"


def read_whole(path: Path, columns: str) -> tuple[Any, ...] | None:
    """Sums over one file, or None if it cannot be read. It has its own connection, since some damage ends one."""
    with closing(connect_for_writing()) as duck:
        try:
            source = f"read_parquet({quoted(path)}, hive_partitioning = false)"
            return duck.execute(f"SELECT {columns} FROM {source}").fetchall()[0]
        except (duckdb.Error, UnicodeDecodeError) as error:
            if is_shortage(error):
                raise
            return None


@contextmanager
def open_files(
    options: Options, duck: duckdb.DuckDBPyConnection | None = None, create: bool = False
) -> Iterator["Files"]:
    """As they are. `repair.repairing` also deals with damage and faults. A given connection is left open."""
    with closing(Catalog(options.path, create=create)) as catalog, ExitStack() as stack:
        yield Files(catalog, lambda: duck or stack.enter_context(closing(connect_for_writing())), options)


@contextmanager
def explaining_faults(options: Options) -> Iterator[None]:
    """Faults become one message. DuckDB's own may quote data, so it is never passed on."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot use the archive in {options.path}: {error.strerror}") from None
    except sqlite3.Error as error:
        raise UserError(f"cannot use the archive's catalog in {options.path}: {error}") from None
    except duckdb.Error as error:
        raise UserError(_explain(error, options.path)) from None


def _explain(error: duckdb.Error, directory: Path) -> str:
    if "No space left" in str(error):
        return f"cannot write to the archive in {directory}: the disk is full"
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"not enough memory for the archive in {directory}; choose a shorter period, or give it more"
    if found := re.search(r"\w+/day=[\d-]+/[0-9a-f]{16}\.parquet", str(error)):
        return f"cannot use {directory / found[0]}; if it is damaged, a command that may write there sets it aside"
    return f"cannot use the archive in {directory}: {type(error).__name__}"


class Files:
    def __init__(
        self, catalog: Catalog, connect: Callable[[], duckdb.DuckDBPyConnection], options: Options
    ) -> None:
        self.catalog = catalog
        self._connect = connect
        self.options = at_least_as_recorded(options)

    @cached_property
    def duck(self) -> duckdb.DuckDBPyConnection:
        """Much work needs only the catalog."""
        return self._connect()

    def tuples(self, sql: str) -> list[tuple[Any, ...]]:
        return self.duck.execute(sql).fetchall()

    def paths(self, parts: Iterable[Part]) -> list[Path]:
        return [self.catalog.directory / part.path for part in parts]

    def scan(self, table: Table, parts: list[Part] | None = None) -> str:
        """SQL for the rows of these parts; by default, of the whole table."""
        parts = self.catalog.parts(table.name) if parts is None else parts
        if not parts:
            return table.empty
        # A file of an earlier format lacks some columns and members, which are null in its rows.
        files = f"read_parquet({listed(self.paths(parts))}, hive_partitioning = false, union_by_name = true)"
        return f"(FROM {table.empty} UNION ALL BY NAME FROM {files})"

    def scan_verified(self, table: Table, parts: list[Part]) -> str:
        """For rows that are to be written again, which would give unnoticed damage a good checksum."""
        for part in parts:
            if part.checksum not in (None, disk.checksum(self.catalog.directory / part.path)):
                raise FileChanged(part.path)
        return self.scan(table, parts)

    def load(self, table: Table, lines: list[bytes]) -> str:
        return load(self.duck, table, lines, self.catalog.directory / SCRATCH)

    def write(self, table: Table, day: str, lead: float, source: str, where: str = "true") -> list[Part]:
        """A durable file that the catalog does not name yet; none if no row matches."""
        relative = f"{table.name}/day={day}/{secrets.token_hex(8)}.parquet"
        path = self.catalog.directory / relative
        ((rows, *times),) = self.tuples(f"SELECT {MEASURES} FROM {source} WHERE {where}")
        if not rows:
            return []
        disk.make_directory(path.parent)
        path.touch(mode=0o600)
        self.duck.execute(f"COPY (SELECT * FROM {source} WHERE {where}) TO {quoted(path)} ({_PARQUET})")
        path.chmod(0o600)
        disk.sync(path)
        disk.sync(path.parent)
        status = path.stat()
        part = Part(relative, table.name, day, rows, status.st_size, *times)
        return [part._replace(lead=lead, modified=status.st_mtime_ns, checksum=disk.checksum(path))]
