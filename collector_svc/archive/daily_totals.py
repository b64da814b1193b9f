"""Adds up calls by day, without anything that names a person."""

from collector_svc.archive.counted_calls import CALL_DIGEST
from collector_svc.archive.engine import Duck
from collector_svc.archive.interface import KEPT_IN_TOTALS, UNITS, Options, json_member, listed, quoted
from collector_svc.archive.merging import REPEATS, Merged, each
from collector_svc.archive.tables import TOTALS
from collector_svc.archive.views import IN_TOTALS, UNTOTALLED
from collector_svc.record.pseudonyms import PSEUDONYM

# A long prompt can cost more a token, so long ones are added up in bands. The usual thresholds are among their edges.
_BAND, _SHORT_INPUT = 8000, 32_000
# Calls that agree in these are added up, as `SUMS` says.
KEY = f"day, is_call, {', '.join(KEPT_IN_TOTALS.split())}, kept, has_units"
SUMS = f"""day AS start_time, is_call, {each("{}", KEPT_IN_TOTALS)}, kept AS attributes,
    {each("sum({})", "records input_tokens output_tokens picodollars")},
    CASE WHEN has_units THEN map_from_entries(list_filter(
        map_entries(MAP({listed(UNITS)}, [{", ".join(f"sum({name})::DOUBLE" for name in UNITS)}])),
        lambda entry: entry.value <> 0)) END AS units"""


class Totals:
    """Fills the temporary table `totals`. `find_repeats` has been through the summaries `passes`."""

    def __init__(self, duck: Duck, options: Options, passes: str, archived_at: int) -> None:
        self._duck, self._keys = duck, kept_keys(duck, options, passes)
        self._own = f"""'' AS trace_id, list_min(call_digests)::VARCHAR AS total_id,
            make_timestamp({archived_at}) AS archived_at"""
        duck.execute(f"CREATE OR REPLACE TEMP TABLE totals AS FROM {TOTALS.empty}")

    def add(self, passes: str, earlier_totals: str) -> None:
        """`passes` are all the summaries of some runs."""
        self._duck.execute(f"CREATE OR REPLACE TEMP TABLE expiring AS FROM {passes}")
        stored = {"spend": earlier_totals, "repeats": REPEATS}
        stored |= Merged(self._duck, "expiring", "expiring").sources(UNTOTALLED)
        sums = f"""
            SELECT {SUMS}, min(input_tokens) AS shortest_input, max(input_tokens) AS longest_input,
                flatten(list(call_digests)) AS call_digests, list_distinct(flatten(list(run_digests))) AS run_digests
            FROM ({with_keys(UNTOTALLED.format_map(stored), self._keys)})
            GROUP BY {KEY},
                CASE WHEN input_tokens > {_SHORT_INPUT} THEN (input_tokens - 1) // {_BAND} ELSE 0 * input_tokens END"""
        for rows in (sums, _repeats(IN_TOTALS.format_map(stored))):
            self._duck.execute(f"INSERT INTO totals BY NAME SELECT *, {self._own} FROM ({rows})")


def kept_keys(duck: Duck, options: Options, passes: str) -> list[str]:
    named = duck.execute(f"SELECT DISTINCT unnest(group_by) FROM {passes}").fetchall()
    return sorted(options.impersonal_keys([key for (key,) in named]))


def with_keys(calls: str, keys: list[str]) -> str:
    """With the columns of `KEY`. `keys` are the attributes to keep."""
    values = ", ".join(f"coalesce({json_member('attributes', key)}, '')" for key in keys)
    attributes = f"""map_from_entries(list_filter(map_entries(MAP({listed(keys)}, [{values}])),
        lambda entry: NOT regexp_matches(entry.value, {quoted(PSEUDONYM.pattern)})))"""
    return f"""SELECT *, date_trunc('day', start_time) AS day, {attributes} AS kept, {UNITS[0]} IS NOT NULL AS has_units
               FROM ({calls})"""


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
