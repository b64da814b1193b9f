"""Adds up the calls of summaries that are about to expire, without anything that names a person."""

import math

from collector_svc.archive.interface import KEPT_IN_TOTALS, UNITS, json_member, listed, quoted
from collector_svc.archive.parquet.files import Files
from collector_svc.archive.parquet.merging import CALL_DIGEST, REPEATS, each, find_repeats
from collector_svc.archive.parquet.parts import Part
from collector_svc.archive.parquet.views import IN_TOTALS, UNTOTALLED
from collector_svc.archive.tables import PASSES, TOTALS
from collector_svc.record.pseudonyms import PSEUDONYM

_RUNS_AT_ONCE = 50_000  # which bounds the memory
_DAY = 86_400_000_000
# A long prompt can cost more a token, so long ones are added up in bands. The usual thresholds are among their edges.
_BAND, _SHORT_INPUT = 8000, 32_000


def write_totals(files: Files, parts: list[Part], cutoff: int) -> list[Part]:
    """For the runs with a summary in `parts` from before `cutoff`. The parts are of one day and lead.

    A run is added up whole, though some of its summaries may stay a little longer.
    """
    duck, first = files.duck, parts[0]
    due = f"FROM {files.scan_verified(PASSES, parts)} WHERE archived_at < make_timestamp({cutoff})"
    duck.execute(f"CREATE OR REPLACE TEMP TABLE due AS SELECT DISTINCT trace_id {due}")
    passes = files.scan_verified(PASSES, [*parts, *_with_the_same_runs(files, parts)])
    ((runs, newest),) = duck.execute(f"SELECT count(*), epoch_us(max(archived_at)) {due}").fetchall()
    named = duck.execute(f"SELECT DISTINCT unnest(group_by) FROM {passes}").fetchall()
    keys = sorted(files.options.impersonal_keys([key for (key,) in named]))
    duck.execute(f"CREATE OR REPLACE TEMP TABLE totals AS FROM {TOTALS.empty}")
    ids, at = (
        "'' AS trace_id, list_min(call_digests)::VARCHAR AS total_id",
        f"make_timestamp({newest}) AS archived_at",
    )
    find_repeats(duck, files.scan(PASSES), f"(FROM {passes} SEMI JOIN due USING (trace_id))")
    rounds = math.ceil(runs / _RUNS_AT_ONCE)
    for number in range(rounds):
        duck.execute(
            f"CREATE OR REPLACE TEMP TABLE expiring AS SELECT * FROM {passes} "
            f"WHERE trace_id IN (SELECT trace_id FROM due WHERE hash(trace_id) % {rounds} = {number})"
        )
        stored = {"runs": "expiring", "spend": files.scan(TOTALS), "to_merge": "true", "repeats": REPEATS}
        for rows in (_sums(UNTOTALLED.format_map(stored), keys), _repeats(IN_TOTALS.format_map(stored))):
            duck.execute(f"INSERT INTO totals BY NAME SELECT *, {ids}, {at} FROM ({rows})")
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


def _sums(calls: str, keys: list[str]) -> str:
    values = ", ".join(f"coalesce({json_member('attributes', key)}, '')" for key in keys)
    attributes = f"""map_from_entries(list_filter(map_entries(MAP({listed(keys)}, [{values}])),
        lambda entry: NOT regexp_matches(entry.value, {quoted(PSEUDONYM.pattern)})))"""
    units = f"""map_from_entries(list_filter(
        map_entries(MAP({listed(UNITS)}, [{", ".join(f"sum({name})::DOUBLE" for name in UNITS)}])),
        lambda entry: entry.value > 0))"""
    return f"""
        SELECT day AS start_time, is_call, {each("{}", KEPT_IN_TOTALS)}, kept AS attributes,
            min(input_tokens) AS shortest_input, max(input_tokens) AS longest_input,
            {each("sum({})", "records input_tokens output_tokens picodollars")},
            CASE WHEN has_units THEN {units} END AS units, flatten(list(call_digests)) AS call_digests,
            list_distinct(flatten(list(run_digests))) AS run_digests
        FROM (
            SELECT *, date_trunc('day', start_time) AS day, {attributes} AS kept,
                {UNITS[0]} IS NOT NULL AS has_units,
                CASE WHEN input_tokens > {_SHORT_INPUT} THEN (input_tokens - 1) // {_BAND}
                    ELSE 0 * input_tokens END AS band
            FROM ({calls}))
        GROUP BY day, is_call, {", ".join(KEPT_IN_TOTALS.split())}, kept, has_units, band"""


def _repeats(in_totals: str) -> str:
    """Records that were left out for another of the same call must stay out once that one has expired."""
    return f"""
        SELECT date_trunc('day', make_timestamp(start_us)) AS start_time, 0 AS records,
            list(DISTINCT digest) AS call_digests
        FROM (
            SELECT call.start_us, {CALL_DIGEST} AS digest FROM (SELECT trace_id, unnest(calls) AS call FROM expiring)
            UNION ALL SELECT start_us, digest FROM {REPEATS})
        ANTI JOIN (FROM {in_totals} UNION ALL SELECT unnest(call_digests) FROM totals) USING (digest)
        GROUP BY 1"""
