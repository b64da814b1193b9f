"""Expiry and compaction. The caller holds the write lock, and sweeps afterwards."""

import math
from collections import defaultdict

from collector_svc.archive.options import Options
from collector_svc.archive.storage import disk
from collector_svc.archive.storage.catalog import Catalog
from collector_svc.archive.storage.clock import Clock
from collector_svc.archive.storage.daily_totals import write_totals
from collector_svc.archive.storage.files import Files, day_of
from collector_svc.archive.storage.records import Part
from collector_svc.archive.storage.tables import CONTENT, PASSES, TABLES, TOTALS
from collector_svc.settings.types import KIB, MIB

MERGED_AT_ONCE = 8
LARGEST_MERGE = 64 * MIB
_SMALLEST_TIER = 32 * KIB
# A file that is only partly expired is rewritten for this much of its rows' time, not for every row.
_LONGEST_OVERSTAY = 3600.0


def _retention(part: Part, options: Options) -> float:
    own = {CONTENT.name: options.content_retention, TOTALS.name: options.spend_retention}
    return own.get(part.table, options.retention)


def _cutoff(part: Part, clock: Clock, options: Options) -> int:
    """Its rows that were archived before this have expired."""
    return int((clock.eras[part.era].now - _retention(part, options)) * 1e6)


def is_overdue(part: Part, clock: Clock, options: Options) -> bool:
    if part.era not in clock.eras:  # it is newer than this look at the clock
        return False
    cutoff, overstay = _cutoff(part, clock, options), min(_retention(part, options) / 24, _LONGEST_OVERSTAY)
    return part.newest < cutoff or part.oldest < cutoff - overstay * 1e6


def has_loose_ends(catalog: Catalog, options: Options) -> bool:
    """Whether anything but its live files may be due: a verdict, a file that is left over, or the clock's care."""
    parts, eras = catalog.parts(), catalog.clock.eras
    verdicts = catalog.db.execute(
        "SELECT era, min(at) FROM reviews LEFT JOIN review_eras USING (trace_id) GROUP BY 1"
    )
    return (
        any(era not in eras or at < eras[era].now - options.retention for era, at in verdicts.fetchall())
        or any(era.wall_lead is not None for era in eras.values())
        or any(part.era not in eras for part in parts)
        or any(not each.expired for each in catalog.damage())
        or bool(disk.parquet_files(catalog.directory) - {part.path for part in parts})
    )


def expire(files: Files, options: Options) -> None:
    catalog, clock = files.catalog, files.catalog.clock
    due = {
        part: _cutoff(part, clock, options) for part in catalog.parts() if is_overdue(part, clock, options)
    }
    # Whole files go first: that needs no file to be readable, and makes room for what must be written.
    _expire_set_aside(catalog, options)
    catalog.db.executemany(
        "DELETE FROM reviews WHERE at < ? AND trace_id IN (SELECT trace_id FROM review_eras WHERE era = ?)",
        [(era.now - options.retention, number) for number, era in clock.eras.items()],
    )
    catalog.swap(
        [part for part, cutoff in due.items() if part.newest < cutoff and part.table != PASSES.name], []
    )
    catalog.sweep()
    groups: defaultdict[tuple[str, str, int], list[Part]] = defaultdict(list)
    for part, cutoff in due.items():
        if part.newest >= cutoff or part.table == PASSES.name:
            groups[part.table, part.day, part.era].append(part)
    for parts in groups.values():
        catalog.swap(parts, _what_is_left(files, options, parts, due[parts[0]]))


def _what_is_left(files: Files, options: Options, parts: list[Part], cutoff: int) -> list[Part]:
    table, alive, left = TABLES[parts[0].table], f"archived_at >= make_timestamp({cutoff})", []
    if table is PASSES:
        oldest_total = cutoff - (options.spend_retention - options.retention) * 1e6
        if recent := [part for part in parts if part.newest >= oldest_total]:
            left += write_totals(files, options, recent, cutoff)
    for part in parts:
        if part.newest >= cutoff:
            left += files.write(table, part.day, files.scan_verified(table, [part]), alive, part.era)
    return left


def _expire_set_aside(catalog: Catalog, options: Options) -> None:
    """A damaged file cannot be rewritten, so it goes with its oldest row."""
    for damage in catalog.damage():
        if not damage.expired and is_overdue(damage.part, catalog.clock, options):
            disk.delete(damage.kept_at(catalog.directory))
            # Lost summaries are missing from the daily totals too, for as long as those last.
            lasting = (
                damage.part._replace(table=TOTALS.name) if damage.part.table == PASSES.name else damage.part
            )
            if lasting.newest < _cutoff(lasting, catalog.clock, options):
                damage.expired = True
                catalog.note_damage(damage)


def compact(files: Files) -> None:
    """Merges files of about one size, so that a row is rewritten only a few times. A past day's all merge."""
    today = day_of(int(files.catalog.clock.now * 1e6))
    tiers: defaultdict[tuple[str, str, int, int], list[Part]] = defaultdict(list)
    for part in files.catalog.parts():
        if part.size < LARGEST_MERGE // 2:
            tier = int(math.log(max(part.size / _SMALLEST_TIER, 1), MERGED_AT_ONCE))
            tiers[part.table, part.day, part.era, tier if part.day == today else 0].append(part)
    for (name, day, era, _), parts in tiers.items():
        chosen, size = [], 0
        for part in parts:
            if size < LARGEST_MERGE:
                chosen.append(part)
                size += part.size
        if size >= LARGEST_MERGE or len(chosen) >= (MERGED_AT_ONCE if day == today else 2):
            source = files.scan_verified(TABLES[name], chosen)
            files.catalog.swap(chosen, files.write(TABLES[name], day, source, era=era))
