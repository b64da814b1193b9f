"""The archive's directory: a SQLite list of its live files, and the locks that let processes share it.

A Parquet file counts once the catalog names it. One transaction swaps files in and out, so a crash leaves only
files that nobody names, and the next sweep deletes those.
"""

import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from collector_svc.archive.parquet import disk, formats
from collector_svc.archive.parquet.parts import SET_ASIDE, Damage, Part
from collector_svc.settings.errors import UserError
from collector_svc.store.clock import SMALLEST_STEP, Clock, Stop
from collector_svc.store.database import SqliteFault, fault_of

FILE_NAME = "catalog.db"
SCRATCH = "incoming.tmp"
SPILL = "spill"  # holds a directory for each reader that has run out of memory
WRITE_LOCK = "write.lock"
ERASURE_TABLES = ("erased_people", "erased_runs")
_ERASURES_COPY = "erasures.copy"  # nothing else could rebuild them if the catalog were lost
# Until a stop is counted, new rows are dated this much later: clearly after its start, however leads are rounded,
# and with a lead that no earlier file has, so that the two are never merged.
_AFTER_REBOOT = 2.5 * SMALLEST_STEP

_Erasures = dict[str, list[tuple[bytes, float]]]


class CatalogDamaged(UserError):
    def __init__(self, directory: Path) -> None:
        super().__init__(
            f"{directory / FILE_NAME} is damaged or missing; the service rebuilds it, "
            "and so does any command that may write there. Nothing was deleted"
        )


def is_catalog_damage(error: Exception) -> bool:
    """A statement can be wrong only for a table that is gone."""
    is_unreadable = isinstance(error, CatalogDamaged | msgspec.DecodeError | UnicodeDecodeError)
    return is_unreadable or fault_of(error) in (SqliteFault.DAMAGE, SqliteFault.STATEMENT)


def _rounded(lead: float) -> float:
    return round(lead / SMALLEST_STEP) * SMALLEST_STEP


class Catalog:
    """Opened for one operation, on one thread."""

    def __init__(
        self, directory: Path, *, create: bool = False, migrate: bool = False, name: str = FILE_NAME
    ) -> None:
        """Unless `create` or `migrate` is set, an earlier format is migrated only in memory."""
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
            used = self._has_been_used()  # first, since another process may be making the archive just now
            formats.refuse_newer(self.db, self.directory)
            if used and not formats.has_tables(self.db):
                raise CatalogDamaged(self.directory)
            self.db.execute("PRAGMA secure_delete = ON")
            self.is_current = self._migrates or formats.is_current(self.db)
            if not self.is_current:
                with closing(self.db) as stored:
                    self.db = sqlite3.connect(":memory:")
                    stored.backup(self.db)
            formats.migrate(self.db)
            self.clock = self._stored_clock()
        except BaseException:
            self.db.close()
            raise

    def close(self) -> None:
        self.db.close()

    def check(self) -> None:
        """Reads every page."""
        if self.db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise CatalogDamaged(self.directory)
        self.damage()

    def parts(self, table: str | None = None) -> list[Part]:
        query = "SELECT * FROM parts WHERE ?1 IS NULL OR table_name = ?1 ORDER BY oldest"
        return [Part(*row) for row in self.db.execute(query, (table,))]

    def size(self) -> int:
        return int(self.db.execute("SELECT total(size) FROM parts").fetchone()[0])

    def swap(self, old: Iterable[Part], new: Iterable[Part]) -> None:
        """Commits, together with whatever else was changed since the last commit."""
        with self.db:
            self.db.executemany("DELETE FROM parts WHERE path = ?", [(part.path,) for part in old])
            self.db.executemany(f"INSERT INTO parts VALUES ({', '.join('?' * len(Part._fields))})", new)

    def damage(self) -> list[Damage]:
        records = self.db.execute("SELECT record FROM damage ORDER BY path").fetchall()
        return [msgspec.msgpack.decode(record, type=Damage) for (record,) in records]

    def note_damage(self, damage: Damage) -> None:
        self.db.execute(
            "REPLACE INTO damage VALUES (?, ?)", (damage.part.path, msgspec.msgpack.encode(damage))
        )

    def copy_erasures(self) -> None:
        erased = {table: self.db.execute(f"SELECT * FROM {table}").fetchall() for table in ERASURE_TABLES}
        draft = self.directory / f"{_ERASURES_COPY}.tmp"
        disk.write_private(draft, [zlib.compress(msgspec.msgpack.encode(erased), 0)])  # for its checksum
        disk.sync(draft)
        disk.move(draft, self.directory / _ERASURES_COPY)

    def copied_erasures(self) -> _Erasures | None:
        """None if the copy is missing or damaged."""
        try:
            copy = zlib.decompress((self.directory / _ERASURES_COPY).read_bytes())
            return msgspec.msgpack.decode(copy, type=_Erasures)
        except (FileNotFoundError, zlib.error, msgspec.DecodeError):
            return None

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

    @contextmanager
    def reading(self) -> Iterator[None]:
        """No file is deleted meanwhile. Writers carry on."""
        with disk.lock(self.directory / "read.lock", shared=True):
            if not self.is_current:  # the copy in memory is from before the lock
                self.db.close()
                self._connect()
            yield

    @property
    def lead(self) -> float:
        """`Part.lead` for what is written now. It is rounded, since only files of one lead are merged."""
        clock = self.clock
        return _rounded(clock.wall - clock.now) - (0 if clock.rebooted_at is None else _AFTER_REBOOT)

    def _stored_clock(self) -> Clock:
        if found := self.db.execute("SELECT record FROM clock").fetchone():
            return msgspec.msgpack.decode(found[0], type=Clock)
        return formats.first_clock(self.db)

    def _advance_clock(self) -> None:
        """It is saved with the next commit."""
        self.clock = self._stored_clock()
        if stop := self.clock.advance():
            self._spare_later_rows(stop)
        if self.clock.rebooted_at is None:
            # An earlier setting of the wall clock is remembered only while rows that it stamped remain.
            (stamped,) = self.db.execute("SELECT max(lead) FROM parts").fetchone()
            held = self.lead if stamped is None else stamped
            self.clock.most_ahead = min(self.clock.most_ahead, held + SMALLEST_STEP)
        self.db.execute("REPLACE INTO clock VALUES (1, ?)", (msgspec.msgpack.encode(self.clock),))

    def _spare_later_rows(self, stop: Stop) -> None:
        """A stop ages only the rows from before it."""

        def corrected(stamp: float, lead: float) -> float:
            if stamp - lead <= stop.began + SMALLEST_STEP:
                return lead
            # A row that came without a clock may be stamped in the future, and would overstay.
            return _rounded(max(lead + _AFTER_REBOOT - stop.length, stamp - self.clock.now))

        self.db.create_function("corrected", 2, corrected)
        self.db.execute("UPDATE parts SET lead = corrected(newest / 1e6, lead)")
        self.db.execute("UPDATE reviews SET lead = corrected(at, lead)")
        for damage in self.damage():
            damage.part = damage.part._replace(lead=corrected(damage.part.newest / 1e6, damage.part.lead))
            self.note_damage(damage)

    def unnamed_files(self) -> set[str]:
        return disk.parquet_files(self.directory) - {part.path for part in self.parts()}

    def spilled(self) -> list[Path]:
        return list(self.directory.glob(f"{SPILL}/*"))

    def sweep(self) -> bool:
        """Deletes the files that the catalog does not name. Only while `writing`. False if a reader is in the way."""
        (self.directory / SCRATCH).unlink(missing_ok=True)
        unnamed, spilled = self.unnamed_files(), self.spilled()
        if not (unnamed or spilled):
            return True
        self.check()  # a file must not go because the catalog has lost its name
        missed = {each.part.path for each in self.damage() if not each.expired}
        try:
            with disk.lock(self.directory / "read.lock", wait=False):
                for left in spilled:  # by a reader that was killed
                    shutil.rmtree(left, ignore_errors=True)
                for path in unnamed:
                    if path in missed:  # someone has put it back
                        disk.move(self.directory / path, self.directory / SET_ASIDE / path)
                    disk.delete(self.directory / path)
        except BlockingIOError:
            return False
        return True
