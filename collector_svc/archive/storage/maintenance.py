"""Expiry and compaction. The caller holds the write lock, and sweeps afterwards."""

import math
from collections import defaultdict

from collector_svc.archive.options import Options
from collector_svc.archive.storage.catalog import Catalog, Part
from collector_svc.archive.storage.files import Files, day_of
from collector_svc.archive.storage.tables import CONTENT, TABLES
from collector_svc.settings.types import KIB, MIB

MERGED_AT_ONCE = 8
LARGEST_MERGE = 64 * MIB
_SMALLEST_TIER = 32 * KIB
# A file that is only partly expired is rewritten for this much of its rows' time, not for every row.
_LONGEST_OVERSTAY = 3600.0


def overdue(catalog: Catalog, options: Options, now: float) -> list[tuple[Part, int]]:
    """The files that hold expired rows, each with the time before which they were archived."""
    found = []
    for part in catalog.parts():
        retention = options.content_retention if part.table == CONTENT.name else options.retention
        cutoff = int((now - retention) * 1e6)
        if part.newest < cutoff or part.oldest < cutoff - min(retention / 24, _LONGEST_OVERSTAY) * 1e6:
            found.append((part, cutoff))
    return found


def expire(files: Files, options: Options, now: float) -> None:
    catalog, due = files.catalog, overdue(files.catalog, options, now)
    # Whole files go first: that needs no room on the disk, and no file to be readable.
    catalog.db.execute("DELETE FROM reviews WHERE at < ?", (now - options.retention,))
    catalog.swap([part for part, cutoff in due if part.newest < cutoff], [])
    for part, cutoff in due:
        if part.newest >= cutoff:
            table, alive = TABLES[part.table], f"archived_at >= make_timestamp({cutoff})"
            catalog.swap([part], files.write(table, part.day, files.scan(table, [part]), alive))


def compact(files: Files, now: float) -> None:
    """Merges files of about one size, so that a row is rewritten only a few times. A past day's all merge."""
    today = day_of(int(now * 1e6))
    tiers: defaultdict[tuple[str, str, int], list[Part]] = defaultdict(list)
    for part in files.catalog.parts():
        if part.size < LARGEST_MERGE // 2:
            tier = int(math.log(max(part.size / _SMALLEST_TIER, 1), MERGED_AT_ONCE))
            tiers[part.table, part.day, tier if part.day == today else 0].append(part)
    for (name, day, _), parts in tiers.items():
        chosen, size = [], 0
        for part in parts:
            if size < LARGEST_MERGE:
                chosen.append(part)
                size += part.size
        if size >= LARGEST_MERGE or len(chosen) >= (MERGED_AT_ONCE if day == today else 2):
            files.catalog.swap(chosen, files.write(TABLES[name], day, files.scan(TABLES[name], chosen)))
