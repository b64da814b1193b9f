"""Makes a new catalog from the Parquet files, the copy of the erasures, and what the old one still yields."""

import logging
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from collector_svc.archive.erasure import EVERYONE
from collector_svc.archive.parquet import disk, formats
from collector_svc.archive.parquet.catalog import (
    ERASURE_TABLES,
    FILE_NAME,
    WRITE_LOCK,
    Catalog,
    is_catalog_damage,
)
from collector_svc.archive.parquet.erasure import FileErasures
from collector_svc.archive.parquet.files import MEASURES, Files, day_of, read_whole
from collector_svc.archive.parquet.parts import CATALOG, SET_ASIDE, Damage, Part
from collector_svc.archive.tables import TABLES
from collector_svc.store import clock

logger = logging.getLogger(__name__)

_DRAFT = "catalog.tmp"
_JOURNAL = "-journal"
_DAY = 86_400_000_000
_ALL_TIME = (0, 2**64 // 1000)
_ROW_TYPES: dict[str, Any] = {
    **dict.fromkeys(ERASURE_TABLES, tuple[bytes, float]),
    "reviews": tuple[str, str, float, str, bytes],  # without the lead, which was from the lost clock
    "damage": tuple[str, bytes],
}


def rebuild_if_damaged(directory: Path) -> bool:
    """The new catalog takes the old one's place in one step, so a crash before that only means starting again."""
    with disk.lock(directory / WRITE_LOCK):
        if _is_sound(directory):
            return False
        for leftover in (_DRAFT, _DRAFT + _JOURNAL):
            (directory / leftover).unlink(missing_ok=True)
        (directory / _DRAFT).touch(mode=0o600)
        with closing(sqlite3.connect(directory / _DRAFT)) as db:
            formats.migrate(db)
        with closing(Catalog(directory, name=_DRAFT)) as catalog:
            damage = _fill(catalog)
        if (directory / FILE_NAME).exists():
            kept = damage.kept_at(directory)
            disk.make_directory(kept.parent)
            shutil.copy(directory / FILE_NAME, kept)
            disk.sync(kept)
        (directory / (FILE_NAME + _JOURNAL)).unlink(missing_ok=True)
        disk.move(directory / _DRAFT, directory / FILE_NAME)
    logger.error("%s. What was left of it is in %s", damage, directory / SET_ASIDE)
    return True


def _is_sound(directory: Path) -> bool:
    try:
        with closing(Catalog(directory)) as catalog:
            catalog.check()
    except Exception as error:
        if is_catalog_damage(error):
            return False
        raise
    return True


def _fill(catalog: Catalog) -> Damage:
    directory, db, now = catalog.directory, catalog.db, clock.read_machine().wall
    rescued = {table: _rescue(directory / FILE_NAME, table) for table in _ROW_TYPES}
    copy = catalog.copied_erasures()
    for table in ERASURE_TABLES:
        db.executemany(
            f"REPLACE INTO {table} VALUES (?, ?)", [*rescued[table][0], *(copy or {}).get(table, [])]
        )
    verdicts, has_all_verdicts = rescued["reviews"]
    db.executemany("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, 0)", verdicts)
    said = [
        "no review verdict was lost"
        if has_all_verdicts
        else f"{len(verdicts):,} review verdicts were saved, and any others are lost"
    ]
    if copy is None and not all(rescued[table][1] for table in ERASURE_TABLES):
        db.execute("REPLACE INTO erased_people VALUES (?, ?)", (EVERYONE, now))
        said.append("the record of erasures is lost, so earlier runs that name anyone are now turned away")
    for each in _earlier_damage(directory, rescued["damage"][0]):
        catalog.note_damage(each)
    damage = Damage(_old_catalog(f"catalog-{secrets.token_hex(8)}.db", now), detail="; ".join(said))
    catalog.note_damage(damage)
    catalog.swap([], [_describe(directory, path) for path in disk.parquet_files(directory)])
    catalog.copy_erasures()
    return damage


def _rescue(path: Path, table: str) -> tuple[list[Any], bool]:
    """The rows that can be read from either end of a table, and whether those are all."""
    rows: dict[Any, None] = {}
    for order in ("ASC", "DESC"):
        with (
            suppress(sqlite3.Error, msgspec.ValidationError, UnicodeDecodeError),
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db,
        ):
            db.execute("PRAGMA writable_schema = ON")  # or a file that is cut short is refused whole
            for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid {order}"):
                rows[msgspec.convert(row[:5], _ROW_TYPES[table])] = None
            return list(rows), db.execute(f"PRAGMA integrity_check({table})").fetchall() == [("ok",)]
    return list(rows), False


def _earlier_damage(directory: Path, records: list[tuple[str, bytes]]) -> Iterator[Damage]:
    """Files that were set aside must still expire, and still be named in receipts."""
    aside = directory / SET_ASIDE
    for path in disk.parquet_files(aside):
        yield Damage(_unreadable(aside, path), pending=False)
    for kept in aside.glob("catalog-*.db"):
        yield Damage(
            _old_catalog(kept.name, kept.stat().st_mtime), detail="verdicts may be lost", pending=False
        )
    for _, record in records:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            damage = msgspec.msgpack.decode(record, type=Damage)
            damage.part = damage.part._replace(lead=0)
            yield damage


def _old_catalog(name: str, seconds: float) -> Part:
    at = int(seconds * 1e6)
    return Part(name, CATALOG, day_of(at), 0, 0, *_ALL_TIME, at, at)


def _describe(directory: Path, path: str) -> Part:
    part = _unreadable(directory, path)
    found = read_whole(directory / path, MEASURES)
    return Part(path, part.table, part.day, found[0], part.size, *found[1:]) if found and found[0] else part


def _unreadable(directory: Path, path: str) -> Part:
    """As much as its name tells."""
    table, folder, _ = path.split("/")
    day, status = folder.removeprefix("day="), (directory / path).stat()
    midnight = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp() * 1e6)
    written = min(max(status.st_mtime_ns // 1000, midnight), midnight + _DAY)
    return Part(path, table, day, 0, status.st_size, *_ALL_TIME, written, written)


def drop_replaced_rows(files: Files, damage: Damage) -> None:
    """A rebuilt catalog also names the files that a merge or an erasure had replaced, and no sweep had deleted yet."""
    FileErasures(files).erase_again()
    for table in TABLES.values():
        distinct: list[Part] = []
        for part in sorted(files.catalog.parts(table.name), key=lambda part: -part.rows):
            # A copy has its original's `archived_at`.
            others = [each for each in distinct if each.oldest <= part.newest and part.oldest <= each.newest]
            source = f"{files.scan(table, [part])} ANTI JOIN {files.scan(table, others)} USING (trace_id, {table.id})"
            kept = [part]
            if others and files.tuples(f"SELECT count(*) FROM {source}")[0][0] < part.rows:
                kept = files.write(table, part.day, part.lead, source)
                files.catalog.swap([part], kept)
            distinct += kept
    damage.pending = False
    with files.catalog.db:
        files.catalog.note_damage(damage)
