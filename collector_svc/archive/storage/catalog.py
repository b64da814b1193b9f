"""The archive's directory: a SQLite list of its live files, and the locks that let processes share it.

A Parquet file counts once the catalog names it. One transaction swaps files in and out, so a crash leaves only
files that nobody names, and the next sweep deletes those.
"""

import fcntl
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from collector_svc.archive.storage.tables import TABLES
from collector_svc.settings.errors import UserError

FORMAT = 2
FILE_NAME = "catalog.db"
SCRATCH = "incoming.tmp"

_OUR_FILE = re.compile(r"[0-9a-f]{16}\.parquet")
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS parts (
    path TEXT PRIMARY KEY, table_name TEXT NOT NULL, day TEXT NOT NULL, rows INTEGER NOT NULL,
    size INTEGER NOT NULL, first_start INTEGER NOT NULL, last_start INTEGER NOT NULL,
    oldest INTEGER NOT NULL, newest INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS erased_people (digest BLOB PRIMARY KEY, at REAL NOT NULL);
CREATE TABLE IF NOT EXISTS erased_runs (digest BLOB PRIMARY KEY, at REAL NOT NULL);
CREATE TABLE IF NOT EXISTS reviews (
    trace_id TEXT PRIMARY KEY, verdict TEXT NOT NULL, at REAL NOT NULL, key_id TEXT NOT NULL,
    sealed BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Part(NamedTuple):
    """One Parquet file. Times are microseconds."""

    path: str  # inside the archive
    table: str
    day: str
    rows: int
    size: int
    first_start: int
    last_start: int
    oldest: int  # by `archived_at`
    newest: int


class Catalog:
    """Opened for one operation, on one thread."""

    def __init__(self, directory: Path, *, create: bool = False) -> None:
        self.directory = directory
        path = directory / FILE_NAME
        if not path.exists():
            self._create(path, create)
        self.db = sqlite3.connect(path, timeout=60)
        try:
            self._check_format()
        except BaseException:
            self.db.close()
            raise

    def _create(self, path: Path, allowed: bool) -> None:
        if self._files_on_disk():
            raise UserError(f"{path} is missing; restore it, or move the archive away. Nothing was deleted")
        if not allowed:
            raise UserError(
                f"there is no archive in {self.directory} yet; the service or `process --archive` makes it. "
                "If yours is elsewhere, give its --config"
            )
        self.directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.touch(mode=0o600)  # SQLite gives its journal the same mode

    def _check_format(self) -> None:
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise UserError(
                f"the archive in {self.directory} has format {version}, and this version reads up to {FORMAT}; "
                "run a newer collector-svc. Nothing was deleted"
            )
        self.db.execute("PRAGMA secure_delete = ON")
        if version == 0:
            self.db.executescript(_TABLES)

    def close(self) -> None:
        self.db.close()

    def parts(self, table: str | None = None) -> list[Part]:
        """A file that someone deleted by hand is taken to be gone."""
        return [part for part in self._named(table) if os.path.exists(f"{self.directory}/{part.path}")]

    def _named(self, table: str | None = None) -> list[Part]:
        query = "SELECT * FROM parts WHERE ?1 IS NULL OR table_name = ?1 ORDER BY oldest"
        return [Part(*row) for row in self.db.execute(query, (table,))]

    def size(self) -> int:
        return int(self.db.execute("SELECT total(size) FROM parts").fetchone()[0])

    def swap(self, old: Iterable[Part], new: Iterable[Part]) -> None:
        """Commits, together with whatever else was changed since the last commit."""
        with self.db:
            self.db.executemany("DELETE FROM parts WHERE path = ?", [(part.path,) for part in old])
            self.db.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", new)
            # From now on an earlier version refuses the archive. Compacting would lose it the newer columns.
            self.db.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator[None]:
        """One writer at a time, of any process. Without `wait`, raises BlockingIOError if there is another."""
        with self._lock("write.lock", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)):
            try:
                yield
            finally:
                self.db.rollback()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """No file is deleted meanwhile. Writers carry on."""
        with self._lock("read.lock", fcntl.LOCK_SH):
            yield

    def sweep(self) -> bool:
        """Deletes the files that the catalog does not name. Only while `writing`. False if a reader is in the way."""
        (self.directory / SCRATCH).unlink(missing_ok=True)
        named, on_disk = {part.path: part for part in self._named()}, self._files_on_disk()
        self.swap([named[path] for path in named.keys() - on_disk], [])
        if not (unnamed := on_disk - named.keys()):
            return True
        try:
            with self._lock("read.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                for path in unnamed:
                    (self.directory / path).unlink()
                    with suppress(OSError):  # the day has other files
                        (self.directory / path).parent.rmdir()
        except BlockingIOError:
            return False
        return True

    def _files_on_disk(self) -> set[str]:
        return {
            f"{table}/{day.name}/{name}"
            for table in TABLES
            for day in (self.directory / table).glob("day=*/")
            for name in os.listdir(day)
            if _OUR_FILE.fullmatch(name)
        }

    @contextmanager
    def _lock(self, name: str, how: int) -> Iterator[None]:
        descriptor = os.open(self.directory / name, os.O_CREAT | os.O_RDONLY, 0o600)
        try:
            fcntl.flock(descriptor, how)
            yield
        finally:
            os.close(descriptor)
