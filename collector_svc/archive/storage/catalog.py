"""The archive's directory: a SQLite list of its live files, and the locks that let processes share it.

A Parquet file counts once the catalog names it. One transaction swaps files in and out, so a crash leaves only
files that nobody names, and the next sweep deletes those.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec

from collector_svc.archive.storage import clock, disk
from collector_svc.archive.storage.clock import Clock
from collector_svc.archive.storage.records import SET_ASIDE, Damage, Part
from collector_svc.settings.errors import UserError

FORMAT = 3
FILE_NAME = "catalog.db"
SCRATCH = "incoming.tmp"
WRITE_LOCK = "write.lock"

_FIRST_TABLES = {
    "parts": """path TEXT PRIMARY KEY, table_name TEXT NOT NULL, day TEXT NOT NULL, rows INTEGER NOT NULL,
        size INTEGER NOT NULL, first_start INTEGER NOT NULL, last_start INTEGER NOT NULL,
        oldest INTEGER NOT NULL, newest INTEGER NOT NULL""",
    "erased_people": "digest BLOB PRIMARY KEY, at REAL NOT NULL",
    "erased_runs": "digest BLOB PRIMARY KEY, at REAL NOT NULL",
    "reviews": """trace_id TEXT PRIMARY KEY, verdict TEXT NOT NULL, at REAL NOT NULL, key_id TEXT NOT NULL,
        sealed BLOB NOT NULL""",
}
# Format 1 lacks these, and format 2 has `fingerprints` in the place of `checksums`.
_ADDED_TABLES = {
    "part_states": """path TEXT PRIMARY KEY REFERENCES parts ON DELETE CASCADE, era INTEGER NOT NULL,
        modified INTEGER NOT NULL""",
    "review_eras": "trace_id TEXT PRIMARY KEY REFERENCES reviews ON DELETE CASCADE, era INTEGER NOT NULL",
    "checksums": "path TEXT PRIMARY KEY, checksum BLOB NOT NULL",
    "damage": "path TEXT PRIMARY KEY, record BLOB NOT NULL",
    "clock": "id INTEGER PRIMARY KEY, record BLOB NOT NULL",
}
_PART_COLUMNS = 9


class CatalogDamaged(UserError):
    def __init__(self, directory: Path) -> None:
        super().__init__(
            f"{directory / FILE_NAME} is damaged or missing; the service rebuilds it, "
            "and so does any command that may write there. Nothing was deleted"
        )


def create_tables(db: sqlite3.Connection) -> None:
    tables = (_FIRST_TABLES | _ADDED_TABLES).items()
    statements = "".join(f"CREATE TABLE IF NOT EXISTS {name} ({columns});" for name, columns in tables)
    statements += "DROP TABLE IF EXISTS fingerprints;"
    db.executescript(f"BEGIN IMMEDIATE; {statements} PRAGMA user_version = {FORMAT}; COMMIT;")


def is_corruption(error: Exception) -> bool:
    """As opposed to a full disk, a lock or a missing permission."""
    if not isinstance(error, sqlite3.Error):
        return isinstance(error, msgspec.DecodeError | UnicodeDecodeError)
    # Python raises errors with no code for text that it cannot decode. SQLITE_ERROR is for a table that is gone.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Catalog:
    """Opened for one operation, on one thread."""

    def __init__(
        self, directory: Path, *, create: bool = False, migrate: bool = False, name: str = FILE_NAME
    ) -> None:
        """An earlier format is read as it is, unless `create` or `migrate` is set."""
        self.directory = directory
        self._migrates = create or migrate
        self._path = directory / name
        if not self._path.exists():
            self._create(create)
        self._connect()

    def _create(self, allowed: bool) -> None:
        if self._has_been_used():
            raise CatalogDamaged(self.directory)
        if not allowed:
            raise UserError(
                f"there is no archive in {self.directory} yet; the service or `process --archive` makes it. "
                "If yours is elsewhere, give its --config"
            )
        self.directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path.touch(mode=0o600)  # SQLite gives its journal the same mode

    def _has_been_used(self) -> bool:
        return (self.directory / WRITE_LOCK).exists() or bool(disk.parquet_files(self.directory))

    def _connect(self) -> None:
        self._inode = self._path.stat().st_ino
        self.db = sqlite3.connect(self._path, timeout=60)
        try:
            self._check_format()
            self.clock = self._stored_clock()
        except BaseException:
            self.db.close()
            raise

    def _check_format(self) -> None:
        used = self._has_been_used()  # first, since another process may be making the archive just now
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise UserError(
                f"the archive in {self.directory} has format {version}, and this version reads up to {FORMAT}; "
                "run a newer collector-svc. Nothing was deleted"
            )
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON")
        tables = {name for (name,) in self.db.execute("SELECT name FROM sqlite_master")}
        if used and not tables >= _FIRST_TABLES.keys():
            raise CatalogDamaged(self.directory)
        missing = _ADDED_TABLES.keys() - tables
        if missing and self._migrates:
            create_tables(self.db)
        self.is_current = self._migrates or not missing
        if not self.is_current:
            for name in missing:
                self.db.execute(f"CREATE TEMP TABLE {name} ({_ADDED_TABLES[name]})")

    def close(self) -> None:
        self.db.close()

    def check(self) -> None:
        """Reads every page."""
        if self.db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise CatalogDamaged(self.directory)
        self.damage()

    def parts(self, table: str | None = None) -> list[Part]:
        query = """SELECT parts.*, coalesce(era, 0), coalesce(modified, 0)
                   FROM parts LEFT JOIN part_states USING (path)
                   WHERE ?1 IS NULL OR table_name = ?1 ORDER BY oldest"""
        return [Part(*row) for row in self.db.execute(query, (table,))]

    def size(self) -> int:
        return int(self.db.execute("SELECT total(size) FROM parts").fetchone()[0])

    def swap(self, old: Iterable[Part], new: Iterable[Part]) -> None:
        """Commits, together with whatever else was changed since the last commit."""
        with self.db:
            self.db.executemany("DELETE FROM parts WHERE path = ?", [(part.path,) for part in old])
            for part in new:
                self.db.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", part[:_PART_COLUMNS])
                self.note_state(part)
            self.db.execute("DELETE FROM checksums WHERE path NOT IN (SELECT path FROM parts)")

    def note_state(self, part: Part) -> None:
        self.db.execute("REPLACE INTO part_states VALUES (?, ?, ?)", (part.path, part.era, part.modified))

    def is_as_written(self, path: str) -> bool | None:
        """Reads the file whole. None if it has no checksum yet."""
        found = self.db.execute("SELECT checksum FROM checksums WHERE path = ?", (path,)).fetchone()
        return found[0] == disk.checksum(self.directory / path) if found else None

    def note_checksum(self, path: str) -> None:
        """DuckDB writes none of its own."""
        self.db.execute("REPLACE INTO checksums VALUES (?, ?)", (path, disk.checksum(self.directory / path)))

    def damage(self) -> list[Damage]:
        records = self.db.execute("SELECT record FROM damage ORDER BY path").fetchall()
        return [msgspec.msgpack.decode(record, type=Damage) for (record,) in records]

    def note_damage(self, damage: Damage) -> None:
        self.db.execute(
            "REPLACE INTO damage VALUES (?, ?)", (damage.part.path, msgspec.msgpack.encode(damage))
        )

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator[None]:
        """One writer at a time, of any process. Without `wait`, raises BlockingIOError if there is another."""
        assert self.is_current, "a command that writes migrates first"
        with disk.lock(self.directory / WRITE_LOCK, wait=wait):
            if self._path.stat().st_ino != self._inode:  # it was rebuilt while we waited
                self.db.close()
                self._connect()
            try:
                self._advance_clock()
                yield
            finally:
                self.db.rollback()

    def reading(self) -> AbstractContextManager[None]:
        """No file is deleted meanwhile. Writers carry on."""
        return disk.lock(self.directory / "read.lock", shared=True)

    def _stored_clock(self) -> Clock:
        found = self.db.execute("SELECT record FROM clock").fetchone()
        return msgspec.msgpack.decode(found[0], type=Clock) if found else Clock()

    def _advance_clock(self) -> None:
        """Whatever has no era yet gets one."""
        self.clock = self._stored_clock()
        self.clock.advance(clock.read_machine())
        parts, damage = self.parts(), [each for each in self.damage() if not each.expired]
        query = "SELECT trace_id, at FROM reviews WHERE trace_id NOT IN (SELECT trace_id FROM review_eras)"
        reviews = self.db.execute(query).fetchall()
        files = [*parts, *(each.part for each in damage)]
        eras = self.clock.adopt(
            {*(part.newest / 1e6 for part in files if not part.era), *(at for _, at in reviews)}
        )
        with self.db:
            for part in (part for part in parts if not part.era):
                self.note_state(part._replace(era=eras[part.newest / 1e6]))
            for each in (each for each in damage if not each.part.era):
                each.part = each.part._replace(era=eras[each.part.newest / 1e6])
                self.note_damage(each)
            self.db.executemany(
                "INSERT INTO review_eras VALUES (?, ?)", [(id_, eras[at]) for id_, at in reviews]
            )
            of_reviews = (era for (era,) in self.db.execute("SELECT DISTINCT era FROM review_eras"))
            self.clock.keep_only({*eras.values(), *(part.era for part in files), *of_reviews})
            self.db.execute("REPLACE INTO clock VALUES (1, ?)", (msgspec.msgpack.encode(self.clock),))

    def sweep(self) -> bool:
        """Deletes the files that the catalog does not name. Only while `writing`. False if a reader is in the way."""
        (self.directory / SCRATCH).unlink(missing_ok=True)
        if not (unnamed := disk.parquet_files(self.directory) - {part.path for part in self.parts()}):
            return True
        self.check()  # a file must not go because the catalog has lost its name
        missed = {each.part.path for each in self.damage() if not each.expired}
        try:
            with disk.lock(self.directory / "read.lock", wait=False):
                for path in unnamed:
                    if path in missed:  # someone has put it back
                        disk.move(self.directory / path, self.directory / SET_ASIDE / path)
                    disk.delete(self.directory / path)
        except BlockingIOError:
            return False
        return True
