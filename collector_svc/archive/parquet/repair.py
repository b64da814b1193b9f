"""Finds damaged files and sets them aside: before the work if the damage shows, and after it if the work fails."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import duckdb

from collector_svc.archive.interface import Options
from collector_svc.archive.parquet import disk
from collector_svc.archive.parquet.catalog import Catalog, is_catalog_damage
from collector_svc.archive.parquet.files import (
    FileChanged,
    Files,
    explaining_faults,
    is_shortage,
    open_files,
    read_whole,
)
from collector_svc.archive.parquet.parts import CATALOG, Damage, Part
from collector_svc.archive.parquet.rebuilding import drop_replaced_rows, rebuild_if_damaged
from collector_svc.archive.session import QueryFailed
from collector_svc.settings.errors import UserError

logger = logging.getLogger(__name__)


class DamageFound(UserError):
    """The work met damage, which is now out of the way."""

    def __init__(self) -> None:
        super().__init__("a damaged file of the archive was found and set aside; run this again")


def _may_write(catalog: Catalog) -> bool:
    """An archive of an earlier format is left as it is, since an earlier release may still be writing to it."""
    return catalog.is_current and os.access(catalog.directory, os.W_OK)


def check_catalog(options: Options, *, create: bool = False, migrate: bool = False) -> bool:
    """Reads all of it, and rebuilds it if need be. Returns whether this process may write to the archive."""
    with explaining_faults(options):
        try:
            with closing(Catalog(options.path, create=create, migrate=migrate)) as catalog:
                catalog.check()
                if _may_write(catalog) and catalog.copied_erasures() is None:
                    with catalog.writing():
                        catalog.copy_erasures()
                return _may_write(catalog)
        except Exception as error:
            if not (is_catalog_damage(error) and os.access(options.path, os.W_OK)):
                raise
            rebuild_if_damaged(options.path)
            return True


@contextmanager
def repairing(
    options: Options, duck: duckdb.DuckDBPyConnection | None = None, create: bool = False
) -> Iterator[Files]:
    """Raises DamageFound if the work failed on damage that did not show beforehand."""
    may_repair, is_earlier = os.access(options.path, os.W_OK), False
    with explaining_faults(options):
        try:
            with open_files(options, duck, create) as files:
                may_repair, is_earlier = _may_write(files.catalog), not files.catalog.is_current
                if may_repair and (_touched(files.catalog) or _unfinished_rebuilds(files.catalog)):
                    with files.catalog.writing():
                        repair(files, _touched(files.catalog))
                yield files
        except Exception as error:
            if may_repair and _repair_cause(options, error):
                raise DamageFound from None
            if is_earlier and isinstance(error, QueryFailed):
                raise UserError(
                    f"{error}. If a file is damaged, run `collector-svc migrate`, and then this"
                ) from None
            raise


def repair(files: Files, parts: Iterable[Part]) -> bool:
    """Reads these files whole, and finishes any repair. True if one was damaged. The caller holds the write lock."""
    found = [_set_aside_if_damaged(files.catalog, part) for part in parts]
    for damage in _unfinished_rebuilds(files.catalog):
        drop_replaced_rows(files, damage)
    return any(found)


def _unfinished_rebuilds(catalog: Catalog) -> list[Damage]:
    return [each for each in catalog.damage() if each.pending and each.part.table == CATALOG]


def _repair_cause(options: Options, error: Exception) -> bool:
    if is_catalog_damage(error) and rebuild_if_damaged(options.path):
        return True
    may_be_a_files = isinstance(error, duckdb.Error | UnicodeDecodeError | FileChanged | QueryFailed)
    if not may_be_a_files or is_shortage(error):
        return False
    with open_files(options) as files, files.catalog.writing():
        parts = files.catalog.parts()
        if isinstance(error, FileChanged):
            parts = [part for part in parts if part.path == error.path]
        return repair(files, parts)


def _touched(catalog: Catalog) -> list[Part]:
    """The files that are gone or have been written to since they were found sound. It reads none."""

    def is_untouched(part: Part) -> bool:
        try:
            status = os.stat(f"{catalog.directory}/{part.path}")
        except FileNotFoundError:
            return False
        return (status.st_size, status.st_mtime_ns) == (part.size, part.modified)

    return [part for part in catalog.parts() if not is_untouched(part)]


def _set_aside_if_damaged(catalog: Catalog, part: Part) -> bool:
    path = catalog.directory / part.path
    if path.exists() and path.stat().st_size == part.size:
        checksum = disk.checksum(path)
        # A file with no checksum yet is sound if every value of it can be read.
        decoded = None if part.checksum else read_whole(path, "count(*), bit_xor(hash(*COLUMNS(*)))")
        if checksum == part.checksum or (decoded and decoded[0] == part.rows):
            if (sound := part._replace(modified=path.stat().st_mtime_ns, checksum=checksum)) != part:
                catalog.swap([part], [sound])
            return False
    damage = Damage(part, pending=False)
    kept = damage.kept_at(catalog.directory)
    if path.exists():  # after a crash just below, it is missing here and found there
        disk.move(path, kept)
    catalog.note_damage(damage)
    catalog.swap([part], [])
    logger.error("%s. %s", damage, f"It is kept as {kept}" if kept.exists() else "It was missing")
    return True
