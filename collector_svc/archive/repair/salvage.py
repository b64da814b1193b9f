"""Saves the rows that damage has spared. The caller holds the write lock."""

import logging
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from collector_svc.archive.repair.inspection import decodable_rows
from collector_svc.archive.storage import disk
from collector_svc.archive.storage.catalog import SCRATCH
from collector_svc.archive.storage.files import Files, connect_for_writing, is_shortage, quoted
from collector_svc.archive.storage.fingerprint import blocks
from collector_svc.archive.storage.records import Damage, Part
from collector_svc.archive.storage.tables import TABLES

logger = logging.getLogger(__name__)

# A file that keeps killing the process that reads it is given up.
_MOST_ATTEMPTS = 3
# A row is still true without these, and an erasure still finds it.
_DISPENSABLE = {"attributes", "resource", "events", "links", "scores", "evaluations"}


@dataclass
class _RowGroup:
    rows: int = 0
    columns: defaultdict[str, list[range]] = field(default_factory=lambda: defaultdict(list))  # their bytes


def salvage(files: Files, damage: Damage) -> None:
    catalog, kept = files.catalog, damage.kept_at(files.catalog.directory)
    saved: list[Part] = []
    if kept.exists() and damage.attempts < _MOST_ATTEMPTS:
        _count_attempt(files, damage, 1)
        try:
            saved = _save_rows(files, damage, kept)
        except (OSError, duckdb.Error) as error:
            if not is_shortage(error):
                raise
            _count_attempt(files, damage, -1)
            return  # it stays pending, and expiry may make room meanwhile
        finally:
            (catalog.directory / SCRATCH).unlink(missing_ok=True)
    damage.saved, damage.pending = sum(part.rows for part in saved), False
    catalog.note_damage(damage)
    catalog.swap([], saved)
    logger.error("%s. %s", damage, f"It is kept as {kept}" if kept.exists() else "It was missing")


def _count_attempt(files: Files, damage: Damage, change: int) -> None:
    damage.attempts += change
    with files.catalog.db:
        files.catalog.note_damage(damage)


def _save_rows(files: Files, damage: Damage, kept: Path) -> list[Part]:
    """Reads a copy that has the file's true length and footer, where the catalog knows those."""
    part, copy = damage.part, files.catalog.directory / SCRATCH
    fingerprint = files.catalog.fingerprint(part.path)
    changed = fingerprint.changed(kept) if fingerprint else []
    footer = fingerprint.footer(files.sealer) if fingerprint else b""
    data = b"".join(blocks(kept, fingerprint.size if fingerprint else kept.stat().st_size))
    disk.write_private(copy, data[: len(data) - len(footer)] + footer)
    whole = f"read_parquet({quoted(copy)}, hive_partitioning = false, file_row_number = true)"
    sources, start, emptied = [], 0, set[str]()
    for group in _row_groups(copy):
        rows = f"FROM {whole} WHERE file_row_number BETWEEN {start} AND {start + group.rows - 1}"
        start += group.rows
        spoilt = {
            name
            for name, stretches in group.columns.items()
            if any(
                one.start < other.stop and other.start < one.stop for one in stretches for other in changed
            )
            or (not fingerprint and decodable_rows(f'(SELECT "{name}" {rows})') != group.rows)
        }
        source = f"(SELECT * EXCLUDE ({', '.join(['file_row_number', *spoilt & _DISPENSABLE])}) {rows})"
        if spoilt <= _DISPENSABLE and decodable_rows(source) == group.rows:
            sources.append(f"FROM {source}")
            emptied |= spoilt
    if not sources:
        return []
    if emptied:
        damage.detail = f"saved rows may lack their {', '.join(sorted(emptied))}"
    table = TABLES[part.table]
    source = " UNION ALL BY NAME ".join([f"FROM {table.empty}", *sources])
    return files.write(table, part.day, f"({source})", era=part.era)


def _row_groups(path: Path) -> list[_RowGroup]:
    """None if the footer is beyond reading."""
    query = f"""SELECT row_group_id, row_group_num_rows, split_part(path_in_schema, ',', 1),
                       coalesce(nullif(dictionary_page_offset, 0), data_page_offset), total_compressed_size
                FROM parquet_metadata({quoted(path)}) ORDER BY row_group_id"""
    groups: defaultdict[int, _RowGroup] = defaultdict(_RowGroup)
    with closing(connect_for_writing()) as duck:
        try:
            chunks = duck.execute(query).fetchall()
        except (duckdb.Error, UnicodeDecodeError) as error:
            if is_shortage(error):
                raise
            return []
    for number, rows, column, start, size in chunks:
        groups[number].rows = rows
        groups[number].columns[column].append(range(start, start + size))
    return list(groups.values())
