"""Finds damaged files and sets them aside: before the work if the damage shows, and after it if the work fails."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from collector_svc.archive.options import Options
from collector_svc.archive.repair.rebuilding import drop_replaced_rows, rebuild_if_damaged
from collector_svc.archive.storage import disk, erasure_copy
from collector_svc.archive.storage.catalog import Catalog, CatalogDamaged, is_corruption
from collector_svc.archive.storage.files import (
    FileChanged,
    Files,
    connect_for_writing,
    explaining_faults,
    is_shortage,
    open_files,
    quoted,
)
from collector_svc.archive.storage.records import CATALOG, Damage, Part
from collector_svc.settings.errors import UserError


class DamageFound(UserError):
    """The work met damage, which is now out of the way."""

    def __init__(self) -> None:
        super().__init__("a damaged file of the archive was found and set aside; run this again")


class QueryFailed(UserError):
    """In a way that a damaged file could explain."""


def may_write(catalog: Catalog) -> bool:
    """An archive of an earlier format is left as it is, since an earlier release may still be writing to it."""
    return catalog.is_current and os.access(catalog.directory, os.W_OK)


def check_catalog(options: Options, *, create: bool = False, migrate: bool = False) -> bool:
    """Reads all of it at the start of a command or of the service, and rebuilds it if need be. Returns `may_write`."""
    with explaining_faults(options):
        try:
            with closing(Catalog(options.path, create=create, migrate=migrate)) as catalog:
                catalog.check()
                if may_write(catalog) and erasure_copy.load(options.path) is None:
                    with catalog.writing():
                        erasure_copy.save(options.path, catalog.db)
                return may_write(catalog)
        except Exception as error:
            if not (_is_the_catalogs(error) and os.access(options.path, os.W_OK)):
                raise
            rebuild_if_damaged(options.path)
            return True


@contextmanager
def repairing(options: Options, duck: duckdb.DuckDBPyConnection, *, create: bool = False) -> Iterator[Files]:
    """Raises DamageFound if the work failed on damage that did not show beforehand."""
    may_repair, is_earlier = os.access(options.path, os.W_OK), False
    with explaining_faults(options):
        try:
            with open_files(options, duck, create=create) as files:
                may_repair, is_earlier = may_write(files.catalog), not files.catalog.is_current
                if may_repair and (touched(files.catalog) or _unfinished_rebuilds(files.catalog)):
                    with files.catalog.writing():
                        repair(files, options, touched(files.catalog))
                yield files
        except Exception as error:
            if may_repair and _repair_cause(options, error):
                raise DamageFound from None
            if is_earlier and isinstance(error, QueryFailed):
                raise UserError(
                    f"{error}. If a file is damaged, run `collector-svc migrate`, and then this"
                ) from None
            raise


def repair(files: Files, options: Options, parts: Iterable[Part]) -> bool:
    """Reads these files whole, and finishes any repair. True if one was damaged. The caller holds the write lock."""
    found = set_aside_damaged(files.catalog, parts)
    for damage in _unfinished_rebuilds(files.catalog):
        drop_replaced_rows(files, options, damage)
    return found


def _unfinished_rebuilds(catalog: Catalog) -> list[Damage]:
    return [each for each in catalog.damage() if each.pending and each.part.table == CATALOG]


def _is_the_catalogs(error: Exception) -> bool:
    return isinstance(error, CatalogDamaged) or is_corruption(error)


def _repair_cause(options: Options, error: Exception) -> bool:
    if _is_the_catalogs(error) and rebuild_if_damaged(options.path):
        return True
    if not isinstance(error, duckdb.Error | UnicodeDecodeError | FileChanged | QueryFailed) or is_shortage(
        error
    ):
        return False
    with closing(connect_for_writing()) as duck, open_files(options, duck) as files, files.catalog.writing():
        parts = files.catalog.parts()
        if isinstance(error, FileChanged):
            parts = [part for part in parts if part.path == error.path]
        return repair(files, options, parts)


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
