"""The catalog's tables, and the one migration that makes them from nothing or from any earlier format.

Parquet files need none: an earlier one lacks some columns, which are null in its rows.
"""

import sqlite3
from pathlib import Path

import msgspec

from collector_svc.archive.parquet.parts import Damage
from collector_svc.settings.errors import UserError
from collector_svc.store import clock
from collector_svc.store.clock import Clock

FORMAT = 5

_FIRST_TABLES = {
    "parts": """path TEXT PRIMARY KEY, table_name TEXT NOT NULL, day TEXT NOT NULL, rows INTEGER NOT NULL,
        size INTEGER NOT NULL, first_start INTEGER NOT NULL, last_start INTEGER NOT NULL,
        oldest INTEGER NOT NULL, newest INTEGER NOT NULL""",
    "erased_people": "digest BLOB PRIMARY KEY, at REAL NOT NULL",
    "erased_runs": "digest BLOB PRIMARY KEY, at REAL NOT NULL",
    "reviews": """trace_id TEXT PRIMARY KEY, verdict TEXT NOT NULL, at REAL NOT NULL, key_id TEXT NOT NULL,
        sealed BLOB NOT NULL""",
}
_LATER = (
    "CREATE TABLE IF NOT EXISTS damage (path TEXT PRIMARY KEY, record BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS clock (id INTEGER PRIMARY KEY, record BLOB NOT NULL)",
    "ALTER TABLE reviews ADD COLUMN lead REAL NOT NULL DEFAULT 0",
    "ALTER TABLE parts ADD COLUMN lead REAL NOT NULL DEFAULT 0",
    "ALTER TABLE parts ADD COLUMN modified INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE parts ADD COLUMN checksum BLOB",
)
_ONLY_IN_FORMAT_2 = ("part_states", "review_eras", "fingerprints")


class _Era(msgspec.Struct):
    """Format 2 kept a clock for each stretch between two steps of the wall clock."""

    now: float
    wall_lead: float | None = None  # set while a reboot was still to be counted


class _Eras(msgspec.Struct):
    boot: str
    uptime: float
    eras: dict[int, _Era]
    current: int


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def refuse_newer(db: sqlite3.Connection, directory: Path) -> None:
    if (version := _format_of(db)) > FORMAT:
        raise UserError(
            f"the archive in {directory} has format {version}, and this version reads up to {FORMAT}; "
            "run a newer collector-svc. Nothing was deleted"
        )


def has_tables(db: sqlite3.Connection) -> bool:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master")} >= _FIRST_TABLES.keys()


def is_current(db: sqlite3.Connection) -> bool:
    return _format_of(db) == FORMAT


def migrate(db: sqlite3.Connection) -> None:
    if is_current(db):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        if is_current(db):  # another process came first
            return
        if _format_of(db) < 4:
            _to_format_4(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _to_format_4(db: sqlite3.Connection) -> None:
    for name, columns in _FIRST_TABLES.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
    for statement in _LATER:
        db.execute(statement)
    if found := db.execute("SELECT record FROM clock").fetchone():
        _replace_eras(db, msgspec.msgpack.decode(found[0], type=_Eras))
    for name in _ONLY_IN_FORMAT_2:
        db.execute(f"DROP TABLE IF EXISTS {name}")


def first_clock(db: sqlite3.Connection) -> Clock:
    """For a catalog that has none: as if the machine had stopped when the last row was written."""
    wall = clock.read_machine().wall
    stamps = "SELECT newest / 1e6 AS at FROM parts UNION ALL SELECT at FROM reviews"
    (last,) = db.execute(f"SELECT max(at) FROM ({stamps}) WHERE at <= ?", (wall,)).fetchone()
    is_empty = not db.execute(f"{stamps} LIMIT 1").fetchall()
    return Clock(wall, *clock.read_machine()) if is_empty else Clock.stopped_at(last or wall)


def _replace_eras(db: sqlite3.Connection, old: _Eras) -> None:
    wall = old.eras[old.current].now
    stopped = [era.now + era.wall_lead for era in old.eras.values() if era.wall_lead is not None]
    new = Clock.stopped_at(min([wall, *stopped])) if stopped else Clock(wall, old.boot, old.uptime, wall)
    db.execute("REPLACE INTO clock VALUES (1, ?)", (msgspec.msgpack.encode(new),))
    # An era's lead is how far its clock is ahead of the latest one, or was when the machine stopped.
    leads = {n: era.now - wall if era.wall_lead is None else -era.wall_lead for n, era in old.eras.items()}
    for table, eras, key in (("parts", "part_states", "path"), ("reviews", "review_eras", "trace_id")):
        update = f"UPDATE {table} SET lead = ?2 WHERE {key} IN (SELECT {key} FROM {eras} WHERE era = ?1)"
        db.executemany(update, leads.items())
    for path, record in db.execute("SELECT * FROM damage").fetchall():
        damage = msgspec.msgpack.decode(record, type=Damage)
        damage.part = damage.part._replace(lead=leads.get(int(damage.part.lead), 0))  # it held the era
        db.execute("REPLACE INTO damage VALUES (?, ?)", (path, msgspec.msgpack.encode(damage)))
