"""Tells sound files from damaged ones, and sets the damaged aside. The caller holds the write lock."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import duckdb

from collector_svc.archive.storage import disk
from collector_svc.archive.storage.catalog import Catalog
from collector_svc.archive.storage.files import Files, connect_for_writing, is_shortage, quoted
from collector_svc.archive.storage.fingerprint import Fingerprint
from collector_svc.archive.storage.records import Damage, Part


def touched(catalog: Catalog) -> list[Part]:
    """The files that are gone or have been written to since they were found sound. It reads none."""

    def is_untouched(part: Part) -> bool:
        try:
            status = os.stat(f"{catalog.directory}/{part.path}")
        except FileNotFoundError:
            return False
        return (status.st_size, status.st_mtime_ns) == (part.size, part.modified)

    return [part for part in catalog.parts() if not is_untouched(part)]


def set_aside_damaged(files: Files, parts: Iterable[Part]) -> bool:
    """Reads these files whole. True if one was damaged."""
    catalog, found = files.catalog, False
    for part in parts:
        path = catalog.directory / part.path
        if _is_sound(files, part, path):
            if (modified := path.stat().st_mtime_ns) != part.modified:
                catalog.note_state(part._replace(modified=modified))
            catalog.db.commit()
            continue
        damage, found = Damage(part), True
        if path.exists():  # after a crash just below, it is missing here and found there
            disk.move(path, damage.kept_at(catalog.directory))
        catalog.note_damage(damage)
        catalog.swap([part], [])
    return found


def _is_sound(files: Files, part: Part, path: Path) -> bool:
    if not path.exists() or path.stat().st_size != part.size:
        return False
    if fingerprint := files.catalog.fingerprint(part.path):
        return not fingerprint.changed(path)
    if decodable_rows(f"read_parquet({quoted(path)}, hive_partitioning = false)") != part.rows:
        return False
    files.catalog.note_fingerprint(part.path, Fingerprint.of(path, files.sealer))
    return True


def decodable_rows(source: str) -> int | None:
    """None unless every value can be read. It has its own connection, since some damage ends one."""
    with closing(connect_for_writing()) as duck:
        try:
            return int(
                duck.execute(f"SELECT count(*), bit_xor(hash(*COLUMNS(*))) FROM {source}").fetchall()[0][0]
            )
        except (duckdb.Error, UnicodeDecodeError) as error:
            if is_shortage(error):
                raise
            return None
