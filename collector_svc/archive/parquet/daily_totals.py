"""Writes the daily totals of the summaries that are about to expire."""

import math

from collector_svc.archive.daily_totals import Totals
from collector_svc.archive.merging import find_repeats
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.tables import PASSES, TOTALS

_RUNS_AT_ONCE = 50_000  # which bounds the memory
_DAY = 86_400_000_000


def write_totals(files: Files, parts: list[Part], cutoff: int) -> list[Part]:
    """For the runs with a summary in `parts` from before `cutoff`. The parts are of one day and lead.

    A run is added up whole, though some of its summaries may stay a little longer.
    """
    duck, first = files.duck, parts[0]
    due = f"FROM {files.scan_verified(PASSES, parts)} WHERE archived_at < make_timestamp({cutoff})"
    duck.execute(f"CREATE OR REPLACE TEMP TABLE due AS SELECT DISTINCT trace_id {due}")
    passes = files.scan_verified(PASSES, [*parts, *_with_the_same_runs(files, parts)])
    ((runs, newest),) = duck.execute(f"SELECT count(*), epoch_us(max(archived_at)) {due}").fetchall()
    find_repeats(duck, files.scan(PASSES), f"(FROM {passes} SEMI JOIN due USING (trace_id))")
    totals, rounds = Totals(duck, files.options, passes, newest), math.ceil(runs / _RUNS_AT_ONCE)
    for number in range(rounds):
        chosen = f"SELECT trace_id FROM due WHERE hash(trace_id) % {rounds} = {number}"
        totals.add(f"(FROM {passes} WHERE trace_id IN ({chosen}))", files.scan(TOTALS))
    written = files.write(TOTALS, first.day, first.lead, "totals")
    duck.execute("DROP TABLE due; DROP TABLE totals; DROP TABLE IF EXISTS expiring")
    return written


def _with_the_same_runs(files: Files, parts: list[Part]) -> list[Part]:
    first, last = min(part.first_start for part in parts), max(part.last_start for part in parts)
    return [
        part
        for part in files.catalog.parts(PASSES.name)
        if part not in parts
        and part.first_start <= last + _DAY
        and part.last_start >= first - _DAY
        and files.duck.execute(
            f"SELECT 1 FROM {files.scan(PASSES, [part])} SEMI JOIN due USING (trace_id) LIMIT 1"
        ).fetchall()
    ]
