"""Finds the calls that repeat a response of another run, as a cached or a polled answer does."""

import math

import duckdb

from collector_svc.archive.parquet.merging import CALL_DIGEST, CALL_ID
from collector_svc.record.summary import WEAK_RESPONSE_ID

# These bound the memory: one reading of the files holds 8 bytes for each call, and compares them in shares.
CALLS_AT_ONCE, _SHARES = 24_000_000, 16
REPEATS = "derived.repeats"
NO_REPEATS = "(SELECT 0::UBIGINT AS run, 0::UBIGINT AS id LIMIT 0)"

_RESPONSES = """(
    SELECT trace_id, call,
        CASE WHEN erased THEN TRY_CAST(call.response_id AS UBIGINT) ELSE {digest}(call.response_id) END AS response
    FROM (SELECT trace_id, erased, unnest(calls) AS call FROM {runs})
    WHERE NOT regexp_full_match(call.response_id, '{weak}') AND call.input_tokens + call.output_tokens > 0)"""
# The earliest run that has a price counts. An id that comes with other counts too is given to every response.
_LATER = f"""
    SELECT run, id, digest, start_us FROM (
        SELECT response, hash(trace_id) AS run, {CALL_ID} AS id, {CALL_DIGEST} AS digest, call.start_us,
            call.cost IS NULL AS is_unpriced, hash(call.input_tokens, call.output_tokens) AS counts
        FROM {{}} SEMI JOIN derived.repeated_ids USING (response))
    WINDOW alike AS (PARTITION BY response)
    QUALIFY min(counts) OVER alike = max(counts) OVER alike
        AND run <> arg_min(run, (is_unpriced, start_us, digest)) OVER alike"""


def find_repeats(duck: duckdb.DuckDBPyConnection, runs: str, sought: str | None = None) -> None:
    """Fills `REPEATS` from the summaries `runs`: for every response, or for those of the summaries `sought`."""
    duck.execute(
        "CREATE SCHEMA IF NOT EXISTS derived; "
        f"CREATE OR REPLACE TABLE {REPEATS} (run UBIGINT, id UBIGINT, digest UBIGINT, start_us BIGINT)"
    )
    ((calls, has_erased),) = duck.execute(
        f"SELECT coalesce(sum(len(calls)), 0), (SELECT bool_or(erased) FROM {runs}) FROM {sought or runs}"
    ).fetchall()
    # An erased call has only the MD5 of its id, which takes longer than reading the files.
    form = {"digest": "md5_number_lower" if has_erased else "hash", "weak": WEAK_RESPONSE_ID}
    rounds = math.ceil(calls / CALLS_AT_ONCE)
    for number in range(rounds):
        duck.execute(
            "CREATE OR REPLACE TABLE derived.repeated_ids (response UBIGINT); "
            "CREATE OR REPLACE TABLE derived.ids AS SELECT response "
            f"FROM {_RESPONSES.format(runs=sought or runs, **form)} WHERE response % {rounds} = {number}"
        )
        for share in range(_SHARES):
            duck.execute(
                f"INSERT INTO derived.repeated_ids FROM derived.ids WHERE response // {rounds} % {_SHARES} = {share} "
                f"GROUP BY response HAVING count(*) > {0 if sought else 1}"
            )
        if duck.execute("DROP TABLE derived.ids; FROM derived.repeated_ids LIMIT 1").fetchall():
            duck.execute(f"INSERT INTO {REPEATS} {_LATER.format(_RESPONSES.format(runs=runs, **form))}")
        duck.execute("DROP TABLE derived.repeated_ids")
