"""Reads and writes the Parquet files, through DuckDB."""

import os
import re
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from collector_svc.archive.options import Options
from collector_svc.archive.storage.catalog import FORMAT, SCRATCH, Catalog, Part
from collector_svc.archive.storage.tables import Table
from collector_svc.settings.errors import UserError

Row = dict[str, Any]

WRITER_MEMORY = "1GiB"
_PARQUET = (
    "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE_BYTES '32MiB', USE_TMP_FILE false, "
    f"KV_METADATA {{collector_archive_format: '{FORMAT}'}}"
)
_AS_SENT = {"TIMESTAMP": ("BIGINT", "make_timestamp"), "BLOB": ("VARCHAR", "from_base64")}
_SMALLEST_JSON_LIMIT = 1024 * 1024


class Unstorable(Exception):
    """Rows that no retry can store."""


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """In memory. It loads no extension and spills nothing to disk."""
    fixed: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    duck = duckdb.connect(config=fixed | settings)
    duck.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return duck


def connect_for_writing() -> duckdb.DuckDBPyConnection:
    return connect(
        threads=1,
        memory_limit=WRITER_MEMORY,
        preserve_insertion_order=False,
        enable_external_file_cache=False,
    )


def quoted(text: object) -> str:
    return "'" + str(text).encode(errors="replace").decode().replace("'", "''") + "'"


def listed(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(quoted, texts))}]::VARCHAR[]"


def day_of(microseconds: int) -> str:
    return f"{datetime.fromtimestamp(microseconds / 1e6, UTC):%Y-%m-%d}"


@contextmanager
def opened(options: Options, duck: duckdb.DuckDBPyConnection, *, create: bool = False) -> Iterator["Files"]:
    """Faults become one message. DuckDB's own may quote data, so it is never passed on."""
    try:
        with closing(Catalog(options.path, create=create)) as catalog:
            yield Files(catalog, duck)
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
    if found := re.search(r"\w+/day=[\d-]+/[0-9a-f]{16}\.parquet", str(error)):
        return f"cannot use {directory / found[0]}; if it is damaged, restore it or delete it"
    return f"cannot use the archive in {directory}: {type(error).__name__}"


class Files:
    def __init__(self, catalog: Catalog, duck: duckdb.DuckDBPyConnection) -> None:
        self.catalog = catalog
        self.duck = duck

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

    def load(self, table: Table, rows: list[Row]) -> str:
        """Puts rows in a temporary table, and returns its name. A file is the fastest way in."""
        lines = [msgspec.json.encode(row) for row in rows]
        scratch = self.catalog.directory / SCRATCH
        with open(os.open(scratch, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "wb") as file:
            file.write(b"\n".join(lines))
        sent = {name: _AS_SENT.get(kind, (kind, "")) for name, kind in table.columns.items()}
        kinds = ", ".join(f'"{name}": {quoted(kind)}' for name, (kind, _) in sent.items())
        columns = ", ".join(f'{convert}("{name}") AS "{name}"' for name, (_, convert) in sent.items())
        longest = max(2 * max(map(len, lines)), _SMALLEST_JSON_LIMIT)
        try:
            self.duck.execute(
                f"CREATE OR REPLACE TEMP TABLE incoming AS SELECT {columns} FROM read_json({quoted(scratch)}, "
                f"format = 'newline_delimited', hive_partitioning = false, columns = {{{kinds}}}, "
                f"maximum_object_size = {longest})"
            )
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            raise Unstorable from None
        finally:
            scratch.unlink()
        return "incoming"

    def write(self, table: Table, day: str, source: str, where: str = "true") -> list[Part]:
        """A durable file that the catalog does not name yet; none if no row matches."""
        relative = f"{table.name}/day={day}/{secrets.token_hex(8)}.parquet"
        path = self.catalog.directory / relative
        rows, *times = self.duck.execute(
            "SELECT count(*), epoch_us(min(start_time)), epoch_us(max(start_time)), "
            f"epoch_us(min(archived_at)), epoch_us(max(archived_at)) FROM {source} WHERE {where}"
        ).fetchall()[0]
        if not rows:
            return []
        new_directories = [each for each in (path.parent.parent, path.parent) if not each.exists()]
        for directory in new_directories:
            directory.mkdir(mode=0o700)
        path.touch(mode=0o600)
        self.duck.execute(f"COPY (SELECT * FROM {source} WHERE {where}) TO {quoted(path)} ({_PARQUET})")
        path.chmod(0o600)
        for each in (path, path.parent, *(directory.parent for directory in new_directories)):
            _sync(each)
        return [Part(relative, table.name, day, rows, path.stat().st_size, *times)]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
