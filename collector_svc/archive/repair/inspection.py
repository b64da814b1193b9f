"""Tells sound files from damaged ones, and sets the damaged aside. The caller holds the write lock."""

import logging
import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import duckdb

from collector_svc.archive.storage import disk
from collector_svc.archive.storage.catalog import Catalog
from collector_svc.archive.storage.files import connect_for_writing, is_shortage, quoted
from collector_svc.archive.storage.records import Damage, Part

logger = logging.getLogger(__name__)


def touched(catalog: Catalog) -> list[Part]:
    """The files that are gone or have been written to since they were found sound. It reads none."""

    def is_untouched(part: Part) -> bool:
        try:
            status = os.stat(f"{catalog.directory}/{part.path}")
        except FileNotFoundError:
            return False
        return (status.st_size, status.st_mtime_ns) == (part.size, part.modified)

    return [part for part in catalog.parts() if not is_untouched(part)]


def set_aside_damaged(catalog: Catalog, parts: Iterable[Part]) -> bool:
    """Reads these files whole. True if one was damaged."""
    found = False
    for part in parts:
        path = catalog.directory / part.path
        if _is_sound(catalog, part, path):
            if (modified := path.stat().st_mtime_ns) != part.modified:
                catalog.note_state(part._replace(modified=modified))
            catalog.db.commit()
            continue
        damage, found = Damage(part, pending=False), True
        kept = damage.kept_at(catalog.directory)
        if path.exists():  # after a crash just below, it is missing here and found there
            disk.move(path, kept)
        catalog.note_damage(damage)
        catalog.swap([part], [])
        logger.error("%s. %s", damage, f"It is kept as {kept}" if kept.exists() else "It was missing")
    return found


def _is_sound(catalog: Catalog, part: Part, path: Path) -> bool:
    if not path.exists() or path.stat().st_size != part.size:
        return False
    if (as_written := catalog.is_as_written(part.path)) is not None:
        return as_written
    if _decodable_rows(path) != part.rows:
        return False
    catalog.note_checksum(part.path)
    return True


def _decodable_rows(path: Path) -> int | None:
    """None unless every value can be read. It has its own connection, since some damage ends one."""
    source = f"read_parquet({quoted(path)}, hive_partitioning = false)"
    with closing(connect_for_writing()) as duck:
        try:
            return int(
                duck.execute(f"SELECT count(*), bit_xor(hash(*COLUMNS(*))) FROM {source}").fetchall()[0][0]
            )
        except (duckdb.Error, UnicodeDecodeError) as error:
            if is_shortage(error):
                raise
            return None
