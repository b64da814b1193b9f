"""DuckDB, which runs the archive's SQL whichever store has the rows. They go in and out as lines of JSON."""

import os
import secrets
from pathlib import Path
from typing import Any

import duckdb

from collector_svc.archive.interface import Unstorable, quoted
from collector_svc.archive.tables import Table

Duck = duckdb.DuckDBPyConnection

WRITER_MEMORY, READER_MEMORY = "1GiB", "512MiB"
# For a column's type: what it is in JSON, and the functions that lead from there and back.
_IN_JSON = {
    "TIMESTAMP": ("BIGINT", "make_timestamp", "epoch_us"),
    "BLOB": ("VARCHAR", "from_base64", "to_base64"),
}
_SMALLEST_JSON_LIMIT = 1024 * 1024


def connect(**settings: Any) -> Duck:
    """In memory. It loads no extension, and by default spills nothing to disk."""
    fixed: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    duck = duckdb.connect(config=fixed | settings)
    duck.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return duck


def connect_spilling(directory: Path) -> Duck:
    """What does not fit in memory goes below `directory`, until the connection closes."""
    directory.mkdir(mode=0o700, exist_ok=True)  # DuckDB would leave its files open to others
    return connect(
        threads=min(os.cpu_count() or 1, 4),  # each needs a share of the memory
        memory_limit=READER_MEMORY,
        temp_directory=str(directory / secrets.token_hex(8)),
        enable_external_file_cache=False,
    )


def connect_for_writing() -> Duck:
    return connect(
        threads=1,
        memory_limit=WRITER_MEMORY,
        preserve_insertion_order=False,
        enable_external_file_cache=False,
    )


def fetch(duck: Duck, sql: str, may_grow: bool) -> list[tuple[Any, ...]]:
    """With `may_grow`, the limit on memory gives way if the query cannot do with it."""
    try:
        return duck.execute(sql).fetchall()
    except duckdb.OutOfMemoryException:
        if not may_grow:
            raise
        return duck.execute(f"RESET memory_limit; {sql}").fetchall()


def from_json(table: Table, path: Path, longest_line: int) -> str:
    """SQL for the rows of a file."""
    sent = {name: _IN_JSON.get(kind, (kind, "", "")) for name, kind in table.columns.items()}
    kinds = ", ".join(f'"{name}": {quoted(kind)}' for name, (kind, _, _) in sent.items())
    columns = ", ".join(f'{convert}("{name}") AS "{name}"' for name, (_, convert, _) in sent.items())
    return (
        f"SELECT {columns} FROM read_json({quoted(path)}, format = 'newline_delimited', hive_partitioning = false, "
        f"columns = {{{kinds}}}, maximum_object_size = {max(2 * longest_line, _SMALLEST_JSON_LIMIT)})"
    )


def to_json(table: Table, source: str) -> str:
    """SQL for each row of `source` as a line."""
    converted = [
        f"{_IN_JSON[kind][2]}({name}) AS {name}" for name, kind in table.columns.items() if kind in _IN_JSON
    ]
    return f"SELECT to_json(line) FROM (SELECT * REPLACE ({', '.join(converted)}) FROM {source}) AS line"


def load(duck: Duck, table: Table, lines: list[bytes], scratch: Path, name: str = "incoming") -> str:
    """Puts rows in a temporary table, and returns its name. A file is the fastest way in."""
    if not lines:
        return table.empty
    try:
        with open(scratch, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.writelines(line + b"\n" for line in lines)
        duck.execute(
            f"CREATE OR REPLACE TEMP TABLE {name} AS {from_json(table, scratch, max(map(len, lines)))}"
        )
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        raise Unstorable from None
    finally:
        scratch.unlink(missing_ok=True)
    return name
