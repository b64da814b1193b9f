"""The SQLite file under the store: its format, its key, its lock and its transactions."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys
from collector_svc.store.cipher import Cipher, Unreadable

FORMAT = 1
FILE_NAME = "store.db"
# Charged for each row beside its data: its other columns, its index entries and half-empty pages.
ROW_BYTES = 100

_TABLES = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE intake (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, at REAL NOT NULL,
    spans INTEGER NOT NULL, logs INTEGER NOT NULL, root INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE parked (id INTEGER PRIMARY KEY, at REAL NOT NULL, size INTEGER NOT NULL, fragments BLOB NOT NULL);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL UNIQUE, at REAL NOT NULL, parked BLOB, data BLOB NOT NULL);
CREATE TABLE histories (id INTEGER PRIMARY KEY, at REAL NOT NULL, data BLOB NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, exporter TEXT NOT NULL, payload TEXT NOT NULL,
    count INTEGER NOT NULL, at REAL NOT NULL, data BLOB NOT NULL);
CREATE INDEX outbox_by_exporter ON outbox (exporter);
CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT, exporter TEXT NOT NULL, payload TEXT NOT NULL,
    count INTEGER NOT NULL, at REAL NOT NULL, reason TEXT NOT NULL, data BLOB NOT NULL);
CREATE TABLE retries (id INTEGER PRIMARY KEY);
CREATE TABLE ledger (
    exporter TEXT, payload TEXT, reason TEXT, count INTEGER NOT NULL, PRIMARY KEY (exporter, payload, reason));
PRAGMA user_version = {FORMAT};
"""

# The members of a JSON array that is bound as one parameter.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def as_list(ids: Iterable[int]) -> tuple[str]:
    return (msgspec.json.encode(list(ids)).decode(),)


class Database:
    """One writing connection, and one that reads what is committed while a commit is under way."""

    def __init__(self, directory: Path, keys: Keys, *, exclusive: bool = True, durable: bool = True) -> None:
        """Not `exclusive`: a command that looks at the store of a service which may be running."""
        self.directory = directory
        self.path = directory / FILE_NAME
        self._lock: int | None = None
        self._committed: list[Callable[[], object]] = []
        try:
            if exclusive:
                self._take_directory()
            elif not self.path.exists():
                raise UserError(f"there is no store in {directory}; the service makes one when it first runs")
            self.writer = self._connect()
            self._data_key = self._open(keys, durable)
            if exclusive:
                with self.transaction():
                    self.wrap_key(keys)
            self.reader = self._connect()
        except OSError as error:
            raise UserError(f"cannot use the state directory {directory}: {error.strerror}") from None
        except sqlite3.Error as error:
            raise UserError(f"cannot open the store {self.path}: {error}. Nothing was deleted") from None
        self.cipher = Cipher(self._data_key[:32])
        self.index_key = self._data_key[32:]

    def _take_directory(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = os.open(self.directory / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise UserError(
                f"another collector-svc is using {self.directory}; stop it, or set another service.state_dir"
            ) from None
        self.path.touch(mode=0o600)  # SQLite gives its other files the same mode

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)

    def _open(self, keys: Keys, durable: bool) -> bytes:
        """The data key, which is stored under the service secret so that the secret can be rotated."""
        (version,) = self.writer.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise UserError(
                f"the store in {self.directory} has format {version}, and this version reads up to {FORMAT}; "
                "run a newer collector-svc. Nothing was deleted"
            )
        if version == 0:
            self.writer.executescript("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL")
        self.writer.executescript(f"""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = {"FULL" if durable else "OFF"};
            PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;
            PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 33554432""")
        if version == 0:
            self.writer.executescript(_TABLES)
            self._data_key = os.urandom(64)
            self.wrap_key(keys)
            self.writer.execute("COMMIT")
        for key in keys.all:
            try:
                return Cipher(key.derive("store")).open(self.setting("data_key") or b"")
            except Unreadable:
                continue
        raise UserError(
            f"the store in {self.directory} was written under another secret (key id "
            f"{(self.setting('key_id') or b'').decode()}; this one is {keys.current.id}). Set that secret, "
            "or list it under service.previous_secrets. Nothing was deleted"
        )

    def wrap_key(self, keys: Keys) -> None:
        if self.setting("key_id") != keys.current.id.encode():
            self.set_setting("data_key", Cipher(keys.current.derive("store")).seal(self._data_key))
            self.set_setting("key_id", keys.current.id.encode())

    def setting(self, name: str) -> bytes | None:
        row = self.writer.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_setting(self, name: str, value: bytes) -> None:
        self.writer.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def one(self, query: str, parameters: tuple[Any, ...] = ()) -> Any:
        return self.writer.execute(query, parameters).fetchone()[0]

    def after_commit(self, effect: Callable[[], object]) -> None:
        """What is in memory follows the disk: `effect` runs only if this transaction commits."""
        self._committed.append(effect)

    def begin(self) -> None:
        self.writer.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Waits for the disk. It may run on another thread; `run_effects` must follow on this one."""
        self.writer.execute("COMMIT")

    def run_effects(self) -> None:
        effects, self._committed = self._committed, []
        for effect in effects:
            effect()

    def roll_back(self) -> None:
        self._committed = []
        if self.writer.in_transaction:
            self.writer.execute("ROLLBACK")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.begin()
        try:
            yield
            self.commit()
        except BaseException:
            self.roll_back()
            raise
        self.run_effects()

    def give_back_space(self) -> bool:
        """Some deleted pages leave the file for good; True if more are left. It waits for the disk.

        The step is small, since moving pages needs room in the log, and the disk may be nearly full.
        """
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
        try:
            self.writer.executescript(
                f"PRAGMA busy_timeout = 0; {checkpoint}; PRAGMA incremental_vacuum(128); {checkpoint}"
            )
        finally:
            self.writer.executescript("PRAGMA busy_timeout = 5000")
        return bool(self.one("PRAGMA freelist_count"))

    def close(self) -> None:
        self.reader.close()
        self.writer.close()
        if self._lock is not None:
            os.close(self._lock)
