"""The SQLite file under the store: its format, its key, its lock and its transactions."""

import fcntl
import functools
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import IO, Any

import msgspec

from collector_svc.settings.errors import UserError
from collector_svc.settings.keys import Keys
from collector_svc.store.cipher import Cipher, Unreadable

FORMAT = 6
OLDEST_SQLITE = (3, 25)  # for upserts and window functions
FILE_NAME = "store.db"
KEY_FILE = "store.key"  # a copy of the sealed data key, without which one bad page could lose everything
PAGE_SIZE = 16384
# Charged for each row beside its data: its other columns, its index entries and half-empty pages.
ROW_BYTES = 100

# A row's position in its outbox. Each id has a place for every item, so that a row can be cut where it stands.
PLACE = "coalesce(place, id << 20)"

_SINCE_FORMAT_3 = f"""
CREATE INDEX parked_by_kind ON parked (kept);
CREATE INDEX outbox_in_order ON outbox (exporter, payload, {PLACE});
CREATE TABLE IF NOT EXISTS held (exporter TEXT, payload TEXT, count INTEGER NOT NULL, PRIMARY KEY (exporter, payload));
"""

_SINCE_FORMAT_4 = "CREATE TABLE responses (id INTEGER PRIMARY KEY, data BLOB NOT NULL, at REAL NOT NULL);"
_SINCE_FORMAT_5 = "ALTER TABLE responses ADD COLUMN calls BLOB;"
_SINCE_FORMAT_6 = f"""
ALTER TABLE intake ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE dead_letters ADD COLUMN tenant TEXT NOT NULL DEFAULT '';
CREATE INDEX outbox_by_tenant ON outbox (exporter, payload, tenant, {PLACE}) WHERE tenant != '';
"""

_TABLES = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE intake (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, at REAL NOT NULL,
    spans INTEGER NOT NULL, logs INTEGER NOT NULL, root INTEGER NOT NULL, data BLOB NOT NULL,
    points INTEGER NOT NULL DEFAULT 0);
CREATE TABLE parked (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, size INTEGER NOT NULL, fragments BLOB NOT NULL,
    kept INTEGER NOT NULL DEFAULT 0);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL UNIQUE, at REAL NOT NULL, parked BLOB, data BLOB NOT NULL);
CREATE TABLE histories (id INTEGER PRIMARY KEY, at REAL NOT NULL, data BLOB NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, exporter TEXT NOT NULL, payload TEXT NOT NULL,
    count INTEGER NOT NULL, at REAL NOT NULL, data BLOB NOT NULL, place INTEGER);
CREATE INDEX outbox_by_exporter ON outbox (exporter);
CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT, exporter TEXT NOT NULL, payload TEXT NOT NULL,
    count INTEGER NOT NULL, at REAL NOT NULL, reason TEXT NOT NULL, data BLOB NOT NULL);
CREATE TABLE retries (id INTEGER PRIMARY KEY);
CREATE TABLE ledger (
    exporter TEXT, payload TEXT, reason TEXT, count INTEGER NOT NULL, PRIMARY KEY (exporter, payload, reason));
{_SINCE_FORMAT_3}
{_SINCE_FORMAT_4}
{_SINCE_FORMAT_5}
{_SINCE_FORMAT_6}
"""

# What brings a store to each format from the one before.
_MIGRATIONS = {
    2: "ALTER TABLE intake ADD COLUMN points INTEGER NOT NULL DEFAULT 0",
    3: f"""ALTER TABLE outbox ADD COLUMN place INTEGER; ALTER TABLE parked ADD COLUMN kept INTEGER NOT NULL DEFAULT 0;
           DROP INDEX IF EXISTS outbox_by_payload; {_SINCE_FORMAT_3}""",
    4: _SINCE_FORMAT_4,
    5: _SINCE_FORMAT_5,
    6: _SINCE_FORMAT_6,
}

# The members of a JSON array that is bound as one parameter.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def as_list(ids: Iterable[int]) -> tuple[str]:
    return (msgspec.json.encode(list(ids)).decode(),)


def check_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as db, suppress(sqlite3.OperationalError):
        if sqlite3.sqlite_version_info >= OLDEST_SQLITE and db.execute(f"SELECT 0 {IN_LIST}", as_list([])):
            return
    raise UserError(
        f"the store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or newer with its JSON functions, "
        f"and this Python has {sqlite3.sqlite_version}"
    )


def _noting_format(number: int) -> str:
    """In the header and in a row, so that damage to one is not taken for another format."""
    return f"PRAGMA user_version = {number}; REPLACE INTO settings VALUES ('format', x'{number:08x}')"


class StoreDamaged(Exception):
    """Its text is SQLite's, or ours, and holds no data."""


class SqliteFault(Enum):
    DAMAGE = auto()
    STATEMENT = auto()
    MACHINE = auto()  # a full or failing disk, a lock or a permission


def fault_of(error: BaseException) -> SqliteFault | None:
    """None for an error that is not SQLite's."""
    if not isinstance(error, sqlite3.Error):
        return None
    # Python's own errors, as for text that it cannot decode, have no code.
    match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF:
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return SqliteFault.DAMAGE
        case (
            sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT | sqlite3.SQLITE_MISMATCH | sqlite3.SQLITE_TOOBIG
        ):
            return SqliteFault.STATEMENT
    return SqliteFault.MACHINE


def is_damage(error: BaseException) -> bool:
    return isinstance(error, StoreDamaged) or fault_of(error) is SqliteFault.DAMAGE


def lock_directory(directory: Path) -> IO[bytes]:
    """Held until the file is closed."""
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = open(os.open(directory / "lock", os.O_CREAT | os.O_RDWR, 0o600), "rb")  # noqa: SIM115
    except OSError as error:
        raise UserError(f"cannot use the state directory {directory}: {error.strerror}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise UserError(
            f"another collector-svc is using {directory}; stop it, or set another service.state_dir"
        ) from None
    return lock


class Database:
    """One writing connection, and one that reads what is committed while a commit is under way."""

    def __init__(
        self,
        directory: Path,
        keys: Keys,
        *,
        exclusive: bool = True,
        durable: bool = True,
        checked: bool = False,
        wrapped_key: bytes | None = None,
    ) -> None:
        """Not `exclusive`: a command that looks at the store of a service which may be running.

        `checked` reads every page, and raises StoreDamaged. `wrapped_key` is the data key for a new store.
        """
        check_sqlite()
        self.directory = directory
        self.path = directory / FILE_NAME
        self._committed: list[Callable[[], object]] = []
        self._committed_once: dict[Callable[[], object], None] = {}
        self._held: Counter[tuple[str, str]] = Counter()
        with ExitStack() as self._opened:
            try:
                if exclusive:
                    self._opened.enter_context(lock_directory(directory))
                    self.path.touch(mode=0o600)  # SQLite gives its other files the same mode
                elif not self.path.exists():
                    raise UserError(
                        f"there is no store in {directory}; the service makes one when it first runs"
                    )
                self.writer = self._connect()
                if checked:
                    self._check()
                self._data_key = self._open(keys, durable, wrapped_key)
                if exclusive:
                    self._migrate()
                    with self.transaction():
                        self.wrap_key(keys)
                self.reader = self._connect()
            except OSError as error:
                raise UserError(f"cannot use the state directory {directory}: {error.strerror}") from None
            except (sqlite3.Error, StoreDamaged) as error:
                if checked and is_damage(error):
                    raise StoreDamaged(str(error)) from None
                advice = "; the service repairs it when it starts" if is_damage(error) else ""
                raise UserError(
                    f"cannot open the store {self.path}: {error}{advice}. Nothing was deleted"
                ) from None
            self._close = self._opened.pop_all().close
        self.cipher = Cipher(self._data_key[:32])
        self.index_key = self._data_key[32:]

    def _check(self) -> None:
        if self.one("PRAGMA quick_check(1)") != "ok":
            raise StoreDamaged("a page is not as it should be")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self._opened.callback(connection.close)
        return connection

    def _open(self, keys: Keys, durable: bool, wrapped_key: bytes | None) -> bytes:
        """The data key, which is stored under the service secret so that the secret can be rotated."""
        version = self._format()
        if version == 0:
            self.writer.executescript(f"PRAGMA page_size = {PAGE_SIZE}; PRAGMA auto_vacuum = INCREMENTAL")
        self.writer.executescript(f"""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = {"FULL" if durable else "OFF"};
            PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;
            PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 33554432""")
        if version == 0:
            self.writer.executescript(f"BEGIN; {_TABLES}; {_noting_format(FORMAT)}")
            self._data_key = self._unwrap(keys, wrapped_key) if wrapped_key else os.urandom(64)
            self.wrap_key(keys)
            self.writer.execute("COMMIT")
        if (stored := self.setting("data_key")) is None:
            raise StoreDamaged("its key is missing")
        return self._unwrap(keys, stored)

    def _format(self) -> int:
        """0 for a new file."""
        if not (columns := {row[1] for row in self.writer.execute("PRAGMA table_info(intake)")}):
            return 0
        header = int(self.one("PRAGMA user_version"))
        noted = int.from_bytes(self.setting("format") or b"") or (2 if "points" in columns else 1)
        # Where one flipped bit cannot explain a higher number, a repair might destroy a newer version's data.
        if header > FORMAT and (noted > FORMAT or (header ^ noted).bit_count() > 1):
            raise UserError(
                f"the store in {self.directory} has format {header}, and this version reads up to {FORMAT}; "
                "run a newer collector-svc. Nothing was deleted"
            )
        if header != noted:
            raise StoreDamaged("its format number is wrong")
        return header

    def _migrate(self) -> None:
        for format_ in range(self.one("PRAGMA user_version") + 1, FORMAT + 1):
            self.writer.executescript(f"BEGIN; {_MIGRATIONS[format_]}; {_noting_format(format_)}; COMMIT")

    def _unwrap(self, keys: Keys, wrapped: bytes) -> bytes:
        for key in keys.all:
            with suppress(Unreadable):
                return Cipher(key.derive("store")).open(wrapped)
        key_id = (self.setting("key_id") or b"unknown").decode(errors="replace")
        if key_id == keys.current.id:
            raise StoreDamaged("its key cannot be read")
        raise UserError(
            f"the store in {self.directory} was written under another secret (key id {key_id}; this one is "
            f"{keys.current.id}). Set that secret, or list it under service.previous_secrets. Nothing was deleted"
        )

    def wrap_key(self, keys: Keys) -> None:
        if self.setting("key_id") != keys.current.id.encode():
            self.set_setting("data_key", Cipher(keys.current.derive("store")).seal(self._data_key))
            self.set_setting("key_id", keys.current.id.encode())
        self.after_commit(functools.partial(self._copy_key, self.setting("data_key") or b""))

    def _copy_key(self, wrapped: bytes) -> None:
        path = self.directory / KEY_FILE
        # On a full disk the copy waits for the next start.
        with suppress(OSError):
            if not path.exists() or path.read_bytes() != wrapped:
                path.touch(mode=0o600)
                path.write_bytes(wrapped)

    def count_held(self, exporter: str, payload: str, change: int) -> None:
        """A count that is kept apart from the rows, so that it shows how many items damage has destroyed."""
        self._held[exporter, str(payload)] += change

    def setting(self, name: str) -> bytes | None:
        row = self.writer.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_setting(self, name: str, value: bytes) -> None:
        self.writer.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def one(self, query: str, parameters: tuple[Any, ...] = ()) -> Any:
        return self.writer.execute(query, parameters).fetchone()[0]

    def insert(self, table: str, row: tuple[Any, ...]) -> int:
        """Gives the row its id, and returns that."""
        return self.writer.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(row)})", row).lastrowid or 0

    def oldest_over(self, rows: str, before: float, excess: int, most: int) -> list[int]:
        """The ids of the oldest rows: those from `before`, and more until `excess` bytes are freed.

        `rows` is a query for the id, time and size of each.
        """
        ids = []
        with closing(self.writer.execute(f"{rows} ORDER BY id LIMIT {most}")) as oldest:
            for id_, at, size in oldest:
                if at > before and excess <= 0:
                    break
                ids.append(id_)
                excess -= size
        return ids

    def after_commit(self, effect: Callable[[], object]) -> None:
        """What is in memory follows the disk: `effect` runs only if this transaction commits."""
        self._committed.append(effect)

    def once_after_commit(self, effect: Callable[[], object]) -> None:
        """As `after_commit`, but after all of those, and once however many changes ask for it."""
        self._committed_once[effect] = None

    def begin(self) -> None:
        self.writer.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Waits for the disk. It may run on another thread; `run_effects` must follow on this one."""
        self.write_held()
        self.writer.execute("COMMIT")

    def write_held(self) -> None:
        changes, self._held = [(*key, change) for key, change in self._held.items() if change], Counter()
        upsert = """INSERT INTO held VALUES (?, ?, ?)
                    ON CONFLICT (exporter, payload) DO UPDATE SET count = count + excluded.count"""
        if changes:
            self.writer.executemany(upsert, changes)

    def run_effects(self) -> None:
        effects = [*self._committed, *self._committed_once]
        self._committed, self._committed_once = [], {}
        for effect in effects:
            effect()

    def roll_back(self) -> None:
        self._committed, self._committed_once, self._held = [], {}, Counter()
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
        self._close()
