"""SQL that counts each call once.

It makes one row of each run's summaries: those of its passes, and of the instances that saw its parts. It also finds
the calls that repeat a response of another run, as a cached or a polled answer does.
"""

import math
from datetime import datetime
from functools import cached_property

from collector_svc.archive.counted_calls import (
    CALL_DIGEST,
    CALL_DIGESTS,
    CALL_ID,
    COUNTED_CALLS,
    COUNTED_RECORDS,
)
from collector_svc.archive.engine import Duck, fetch
from collector_svc.otlp.scores import WEAK_RESPONSE_ID

WRITER = "writer:"  # begins the sender of a summary that did not travel; in files it has none


def each(pattern: str, columns: str) -> str:
    return ", ".join(f"{pattern.format(name)} AS {name}" for name in columns.split())


def runs_to_merge(since: datetime | None = None, until: datetime | None = None) -> str:
    """Merging takes memory, and a query of one period can do without it for runs far outside that."""
    # An evaluator's calls can come long after the run's end.
    last = "greatest(end_time, make_timestamp(list_max(list_transform(calls, lambda call: call.start_us))))"
    ends_late = f"bool_or(end_time IS NULL OR {last} >= TIMESTAMP '{since}' - INTERVAL 1 DAY)"
    starts_early = f"min(start_time) < TIMESTAMP '{until}' + INTERVAL 1 DAY"
    return f"{ends_late if since else 'true'} AND {starts_early if until else 'true'}"


_OF_THE_TOP = "name service prompt_version attributes session"
_LATEST = "sampling_rule scores error_category error_reason error_recovered"
_LISTS = "identities tools violations review_reasons priced_later"
_COUNTS = "spans tool_calls"
_GREATEST = "end_time genai erased negative_feedback"

# This instance's summary of spans that were summed up upstream stands in only until the original has come.
_HAS_ORIGINAL = f"bool_or(second_hand IS NOT TRUE AND (sender NOT LIKE '{WRITER}%') IS TRUE) AS has_original"
_TABLES = """
    single AS NOT MATERIALIZED (FROM {runs} WHERE trace_id NOT IN (SELECT trace_id FROM {several})),
    passes AS NOT MATERIALIZED (FROM {runs} WHERE trace_id IN (SELECT trace_id FROM {several})),
    used AS NOT MATERIALIZED (
        FROM passes
        WHERE second_hand IS NOT TRUE OR trace_id IN (SELECT trace_id FROM {several} WHERE NOT has_original))"""

# Each pass repeats its part's counts so far.
# A pass with no end time is a part by itself: it brought a score, after its instance had forgotten the run.
_BY_PART = """
    FROM (SELECT *, left(part, 16) AS first_id FROM used)
    GROUP BY trace_id, sender, first_id, second_hand, CASE WHEN end_time IS NULL THEN pass_id END"""
# The part with the root, else the earliest, is the top one.
_PARTS = f"""
    SELECT trace_id, min(start_time) AS start_time, arg_min(actor, (name IS NULL, decided_us, items)) AS actor,
        {each("arg_max({}, (has_root IS TRUE, decided_us, items))", _OF_THE_TOP)},
        {each("arg_max({}, (decided_us, items))", _LATEST)}, {each("max({})", f"kept {_GREATEST}")},
        row_number() OVER (
            PARTITION BY trace_id
            ORDER BY bool_or(has_root) IS NOT TRUE, max(end_time) IS NULL, min(start_time), sender, first_id) AS depth
    {_BY_PART}"""

# A part is a copy, as when a run went to two sidecars, if larger parts have all its marks: its root and the ids of its
# calls' records, or else its first item. Of two parts of one size, neither is a copy unless their marks are the same.
_RECORD_IDS = "list_transform(calls, lambda call: call.span_id), left_out"
_ALL_ELSE = "hash(min(start_time), max(end_time), max(spans), max(name), max(service))::TEXT"
_MARKED_PARTS = f"""
    SELECT trace_id, {each("max({})", _COUNTS)}, sender, hash(list_sort(flatten(list({CALL_DIGESTS})))) AS digest,
        list_distinct(flatten(list(list_concat({_RECORD_IDS}, [CASE WHEN has_root THEN 'root' END])))) AS marks,
        'first ' || coalesce(first_id, {_ALL_ELSE}) AS first_mark
    {_BY_PART}"""
_MARKS = f"""
    SELECT trace_id, place, spans, tool_calls, first_mark, unnest(list_append(marks, first_mark)) AS mark FROM (
        SELECT *, row_number() OVER (
            PARTITION BY trace_id ORDER BY spans DESC, len(marks), tool_calls DESC, digest, sender, first_mark) AS place
        FROM ({_MARKED_PARTS}))"""
_RUN_COUNTS = f"""
    SELECT trace_id, {each("sum({})::BIGINT", _COUNTS)} FROM (
        SELECT trace_id, {each("max({})", _COUNTS)} FROM (
            SELECT *, (max(coalesce(tool_calls, 0)) OVER larger >= coalesce(tool_calls, 0)) IS TRUE AS is_repeated
            FROM ({_MARKS})
            WINDOW larger AS (PARTITION BY trace_id, mark ORDER BY place ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW))
        GROUP BY trace_id, place
        HAVING NOT coalesce(bool_and(is_repeated) FILTER (mark <> first_mark), bool_and(is_repeated)))
    GROUP BY 1"""

# The run is named after its earliest error, as on one instance. The top part knows best whether it recovered.
_WORST = "(error_recovered, error_category = 'content_error', end_time, depth)"
_RUNS = f"""
    SELECT trace_id, arg_min(start_time, (end_time IS NULL, start_time)) AS start_time,
        {each("arg_min({}, depth)", f"actor {_OF_THE_TOP}")},
        {each("arg_min({}, (end_time IS NULL, NOT kept, depth))", "kept sampling_rule")},
        list_reduce(list(scores ORDER BY depth DESC) FILTER (scores IS NOT NULL),
            lambda earlier, later: map_concat(earlier, later)) AS scores,
        {each(f"arg_min({{}}, {_WORST})", "error_category error_reason")},
        coalesce(bool_or(error_recovered) FILTER (depth = 1 AND error_recovered), bool_and(error_recovered))
            AS error_recovered,
        {each("max({})", _GREATEST)}
    FROM ({_PARTS}) GROUP BY 1"""

_UNITED = f"SELECT trace_id, {each('list_distinct(flatten(list({})))', _LISTS)} FROM passes GROUP BY 1"
_FOR_SUMS = "struct_pack({})".format(
    ", ".join(
        f"{name} := call.{name}"
        for name in "span_id is_call operation model input_tokens output_tokens cost unpriced estimated".split()  # noqa: SIM905
    )
)
_FOR_CALLS = "service, prompt_version, actor, session, attributes"

# By name: the columns of a run that has one summary, and the same rows for the runs that have several.
_MERGED = {
    "merged_runs": (
        f"""trace_id, start_time, actor, {each("{}", f"kept {_OF_THE_TOP} {_LATEST} {_LISTS} {_COUNTS} {_GREATEST}")},
            list_transform(calls, lambda call: {_FOR_SUMS}) AS calls""",
        f"""FROM ({_RUNS}) JOIN ({_RUN_COUNTS}) USING (trace_id) JOIN ({_UNITED}) USING (trace_id)
            LEFT JOIN (SELECT trace_id, list({_FOR_SUMS}) AS calls FROM ({COUNTED_CALLS}) GROUP BY 1)
                USING (trace_id)""",
    ),
    # Each call, beside what it may take from its run.
    "merged_calls": (
        f"trace_id, {_FOR_CALLS}, priced_later, unnest(calls) AS call",
        f"""SELECT trace_id, {_FOR_CALLS}, priced_later, call FROM ({COUNTED_CALLS})
            LEFT JOIN ({_RUNS}) USING (trace_id)
            LEFT JOIN (
                SELECT trace_id, flatten(list(priced_later)) AS priced_later FROM passes
                WHERE len(priced_later) > 0 GROUP BY 1) USING (trace_id)""",
    ),
    "merged_evaluations": (
        "trace_id, unnest(evaluations) AS result",
        "SELECT trace_id, unnest(evaluations) AS result FROM used",
    ),
}


class Merged:
    """Finds once which runs have several summaries, and which of their records count. All other runs stream through."""

    def __init__(
        self, duck: Duck, runs: str, name: str, to_merge: str = "true", may_grow: bool = False
    ) -> None:
        """Its SQL is right until another of the same `name` is made."""
        self._duck, self._runs, self._name, self._may_grow = duck, runs, f"derived.{name}", may_grow
        query = f"SELECT trace_id, {_HAS_ORIGINAL} FROM {runs} GROUP BY 1 HAVING count(*) > 1 AND {to_merge}"
        several, self._has_several = self._keep("runs", query)
        self._with = f"WITH {_TABLES.format(runs=runs, several=several)}"

    def sources(self, sql: str) -> dict[str, str]:
        """SQL for the summaries as `runs`, and for each name of `_MERGED` that stands in braces in `sql`."""
        return {"runs": self._runs} | {name: self._rows(name) for name in _MERGED if f"{{{name}}}" in sql}

    def _rows(self, name: str) -> str:
        columns, merged = _MERGED[name]
        if not self._has_several:
            return f"(SELECT {columns} FROM {self._runs})"
        counted = f", counted AS (FROM {self._counted})" if name != "merged_evaluations" else ""
        return f"({self._with}{counted} SELECT {columns} FROM single UNION ALL BY NAME {merged})"

    @cached_property
    def _counted(self) -> str:
        return self._keep("records", f"{self._with}, {COUNTED_RECORDS}")[0]

    def _keep(self, noun: str, query: str) -> tuple[str, int]:
        """The name of a table with its rows, and their number."""
        name = f"{self._name}_{noun}"
        statements = f"CREATE SCHEMA IF NOT EXISTS derived; CREATE OR REPLACE TABLE {name} AS {query}"
        return name, fetch(self._duck, statements, self._may_grow)[0][0]


# These bound the memory: one reading of the files holds 8 bytes for each call, and compares them in shares.
CALLS_AT_ONCE, _CALLS_A_SHARE = 24_000_000, 1_500_000
REPEATS = "derived.repeats"
NO_REPEATS = "(SELECT 0::UBIGINT AS run, 0::UBIGINT AS id LIMIT 0)"

# After its 32 digits, a run's id has its tenant.
_RESPONSES = """(
    SELECT trace_id, call,
        CASE WHEN erased THEN TRY_CAST(call.response_id AS UBIGINT)
            ELSE {digest}(call.response_id || substr(trace_id, 33)) END AS response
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


def find_repeats(duck: Duck, runs: str, sought: str | None = None) -> None:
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
    shares = math.ceil(min(calls, CALLS_AT_ONCE) / _CALLS_A_SHARE)
    for number in range(rounds):
        duck.execute(
            "CREATE OR REPLACE TABLE derived.repeated_ids (response UBIGINT); "
            "CREATE OR REPLACE TABLE derived.ids AS SELECT response "
            f"FROM {_RESPONSES.format(runs=sought or runs, **form)} WHERE response % {rounds} = {number}"
        )
        for share in range(shares):
            duck.execute(
                f"INSERT INTO derived.repeated_ids FROM derived.ids WHERE response // {rounds} % {shares} = {share} "
                f"GROUP BY response HAVING count(*) > {0 if sought else 1}"
            )
        if duck.execute("DROP TABLE derived.ids; FROM derived.repeated_ids LIMIT 1").fetchall():
            duck.execute(f"INSERT INTO {REPEATS} {_LATER.format(_RESPONSES.format(runs=runs, **form))}")
        duck.execute("DROP TABLE derived.repeated_ids")
