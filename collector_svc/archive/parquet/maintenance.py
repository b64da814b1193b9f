"""Expiry and compaction. The caller holds the write lock, and sweeps afterwards."""

import math
from collections import defaultdict

from collector_svc.archive.interface import LONGEST_OVERSTAY
from collector_svc.archive.parquet import disk
from collector_svc.archive.parquet.daily_totals import write_totals
from collector_svc.archive.parquet.files import Files, day_of
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.tables import CONTENT, PASSES, TABLES, TOTALS
from collector_svc.settings.types import KIB, MIB

MERGED_AT_ONCE = 8
LARGEST_MERGE = 64 * MIB
_SMALLEST_TIER = 32 * KIB
_OLD_REVIEWS = "FROM reviews WHERE at - lead < ?"


def _retention(files: Files, part: Part) -> float:
    own = {CONTENT.name: files.options.content_retention, TOTALS.name: files.options.spend_retention}
    return own.get(part.table, files.options.retention)


def _cutoff(files: Files, part: Part) -> int:
    """Its rows that were archived before this have expired."""
    return int((files.catalog.clock.now + part.lead - _retention(files, part)) * 1e6)


def is_overdue(files: Files, part: Part) -> bool:
    cutoff, overstay = _cutoff(files, part), min(_retention(files, part) / 24, LONGEST_OVERSTAY)
    return part.newest < cutoff or part.oldest < cutoff - overstay * 1e6


def has_loose_ends(files: Files) -> bool:
    """Whether anything but its live files may be due: a verdict, or a file that is left over."""
    catalog, before = files.catalog, files.catalog.clock.now - files.options.retention
    return bool(
        catalog.db.execute(f"SELECT 1 {_OLD_REVIEWS} LIMIT 1", (before,)).fetchall()
        or any(not each.expired for each in catalog.damage())
        or catalog.unnamed_files()
        or catalog.spilled()
    )


def expire(files: Files) -> None:
    catalog = files.catalog
    due = {part: _cutoff(files, part) for part in catalog.parts() if is_overdue(files, part)}
    whole = {part for part, cutoff in due.items() if part.newest < cutoff and part.table != PASSES.name}
    # Whole files go first: that needs no file to be readable, and makes room for what must be written.
    _expire_set_aside(files)
    catalog.db.execute(f"DELETE {_OLD_REVIEWS}", (catalog.clock.now - files.options.retention,))
    catalog.swap(whole, [])
    catalog.sweep()
    groups: defaultdict[tuple[str, str, float], list[Part]] = defaultdict(list)
    for part in due:
        if part not in whole:
            groups[part.table, part.day, part.lead].append(part)
    for parts in groups.values():
        catalog.swap(parts, _what_is_left(files, parts, due[parts[0]]))


def _what_is_left(files: Files, parts: list[Part], cutoff: int) -> list[Part]:
    table, alive, left = TABLES[parts[0].table], f"archived_at >= make_timestamp({cutoff})", []
    if table is PASSES:
        oldest_total = cutoff - (files.options.spend_retention - files.options.retention) * 1e6
        if recent := [part for part in parts if part.newest >= oldest_total]:
            left += write_totals(files, recent, cutoff)
    for part in parts:
        if part.newest >= cutoff:
            left += files.write(table, part.day, part.lead, files.scan_verified(table, [part]), alive)
    return left


def _expire_set_aside(files: Files) -> None:
    """A damaged file cannot be rewritten, so it goes with its oldest row."""
    for damage in files.catalog.damage():
        if not damage.expired and is_overdue(files, part := damage.part):
            disk.delete(damage.kept_at(files.catalog.directory))
            # Lost summaries are missing from the daily totals too, for as long as those last.
            lasting = part._replace(table=TOTALS.name) if part.table == PASSES.name else part
            if lasting.newest < _cutoff(files, lasting):
                damage.expired = True
                files.catalog.note_damage(damage)


def compact(files: Files) -> None:
    """Merges files of about one size, so that a row is rewritten only a few times. A past day's all merge."""
    today = day_of(int(files.catalog.clock.wall * 1e6))
    tiers: defaultdict[tuple[str, str, float, int], list[Part]] = defaultdict(list)
    for part in files.catalog.parts():
        if part.size < LARGEST_MERGE // 2:
            tier = int(math.log(max(part.size / _SMALLEST_TIER, 1), MERGED_AT_ONCE))
            tiers[part.table, part.day, part.lead, tier if part.day == today else 0].append(part)
    for (name, day, lead, _), parts in tiers.items():
        chosen, size = [], 0
        for part in parts:
            if size < LARGEST_MERGE:
                chosen.append(part)
                size += part.size
        if size >= LARGEST_MERGE or len(chosen) >= (MERGED_AT_ONCE if day == today else 2):
            source = files.scan_verified(TABLES[name], chosen)
            files.catalog.swap(chosen, files.write(TABLES[name], day, lead, source))
