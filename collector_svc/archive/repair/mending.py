"""The way into the archive that deals with damage: before the work if it shows, and after it if the work fails."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import duckdb

from collector_svc.archive.options import Options
from collector_svc.archive.repair.inspection import set_aside_damaged, touched
from collector_svc.archive.repair.rebuilding import drop_replaced_rows, rebuild_if_damaged
from collector_svc.archive.storage import erasure_copy
from collector_svc.archive.storage.catalog import Catalog, CatalogDamaged, is_corruption
from collector_svc.archive.storage.files import (
    FileChanged,
    Files,
    connect_for_writing,
    explaining_faults,
    is_shortage,
    open_files,
)
from collector_svc.archive.storage.records import CATALOG, Damage, Part
from collector_svc.settings.errors import UserError


class Mended(UserError):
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
def mending(options: Options, duck: duckdb.DuckDBPyConnection, *, create: bool = False) -> Iterator[Files]:
    """Raises Mended if the work failed on damage that did not show beforehand."""
    may_mend, is_earlier = os.access(options.path, os.W_OK), False
    with explaining_faults(options):
        try:
            with open_files(options, duck, create=create) as files:
                may_mend, is_earlier = may_write(files.catalog), not files.catalog.is_current
                if may_mend and (touched(files.catalog) or _unfinished_rebuilds(files.catalog)):
                    with files.catalog.writing():
                        mend(files, options, touched(files.catalog))
                yield files
        except Exception as error:
            if may_mend and _mend_cause(options, error):
                raise Mended from None
            if is_earlier and isinstance(error, QueryFailed):
                raise UserError(
                    f"{error}. If a file is damaged, run `collector-svc migrate`, and then this"
                ) from None
            raise


def mend(files: Files, options: Options, suspects: Iterable[Part]) -> bool:
    """Reads these files whole, and finishes any repair. True if one was damaged. The caller holds the write lock."""
    found = set_aside_damaged(files.catalog, suspects)
    for damage in _unfinished_rebuilds(files.catalog):
        drop_replaced_rows(files, options, damage)
    return found


def _unfinished_rebuilds(catalog: Catalog) -> list[Damage]:
    return [each for each in catalog.damage() if each.pending and each.part.table == CATALOG]


def _is_the_catalogs(error: Exception) -> bool:
    return isinstance(error, CatalogDamaged) or is_corruption(error)


def _mend_cause(options: Options, error: Exception) -> bool:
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
        return mend(files, options, parts)
