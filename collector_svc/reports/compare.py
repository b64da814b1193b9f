"""Two prompt versions, models or other groups, side by side. The unit is the run."""

from collections.abc import Container
from typing import Any

from collector_svc.archive.interface import listed, quoted
from collector_svc.archive.session import Session
from collector_svc.archive.tables import PASSES
from collector_svc.record.summary import EVALUATE
from collector_svc.reports.groupings import COLUMNS, grouping_sql
from collector_svc.reports.intervals import Interval, Sample, mean, mean_difference, rate, rate_difference
from collector_svc.reports.model import Amount, Chart, Section, Unit, Window
from collector_svc.reports.quality import results_of
from collector_svc.settings.errors import UserError

FEWEST_RUNS = 30
MAX_EVALUATIONS = 20
MAX_VALUES = 100
NOT_ENOUGH = "not enough data"
TOLERATED_RISE = 0.2  # of cost and latency, where enough runs make the smallest change clear
_SCORE, _FAILED = "score: ", "failed: "
_ROUNDING = 1e-12
_OWN_CALLS = f"(FROM calls WHERE operation IS DISTINCT FROM '{EVALUATE}')"
_OF_A_RUN: dict[str, tuple[Unit, str]] = {
    "error rate": ("share", "failed::DOUBLE"),
    "negative feedback": ("share", "negative_feedback::DOUBLE"),
    "cost per run": ("usd", "CASE WHEN unpriced_calls = 0 THEN cost END"),
    "latency": ("ms", "duration_ms"),
}


_NOTHING = Sample(0, 0.0, 0.0)


def compare(session: Session, window: Window, by: str | None, first: str, second: str) -> Section:
    by = by or _likely_grouping(session, first, second)
    members = _members(session, by)
    a, b = quoted(first), quoted(second)
    session.tuples(
        "CREATE TEMP TABLE sides AS SELECT trace_id, in_first, in_second, failed, unpriced_calls, cost, "
        "negative_feedback, duration_ms FROM runs JOIN ("
        f"SELECT trace_id, bool_or(member = {a}) AS in_first, bool_or(member = {b}) AS in_second "
        f"FROM ({members}) WHERE member IN ({a}, {b}) GROUP BY 1) USING (trace_id) WHERE genai AND {window.sql}"
    )
    measured = " UNION ALL ".join(
        [
            *(
                f"SELECT '{name}' AS measure, in_first, in_second, {sql} AS x FROM sides"
                for name, (_, sql) in _OF_A_RUN.items()
            ),
            f"SELECT unnest(['{_SCORE}' || name, '{_FAILED}' || name]), in_first, in_second, "
            f"unnest([score, has_failed::DOUBLE]) FROM {results_of('sides')} JOIN sides USING (trace_id)",
        ]
    )
    samples = {
        (measure, in_second): Sample(size, mean, variance or 0.0)
        for measure, in_second, size, mean, variance in session.tuples(
            f"SELECT measure, in_second, count(x), avg(x), var_samp(x) FROM ({measured}) "
            "WHERE in_first <> in_second AND measure IS NOT NULL AND abs(x) < 1e18 GROUP BY 1, 2"
        )
    }
    names = sorted({measure.partition(": ")[2] for measure, _ in samples} - {""})[:MAX_EVALUATIONS]
    scores = [
        kind + name
        for name in names
        for kind in (_SCORE, _FAILED)
        if {(kind + name, False), (kind + name, True)} & samples.keys()
    ]
    rows, charts = [], []
    for measure in ["error rate", "negative feedback", *(scores or ["score"]), "cost per run", "latency"]:
        unit: Unit = "share" if measure.startswith(_FAILED) else "score"
        unit = _OF_A_RUN[measure][0] if measure in _OF_A_RUN else unit
        pair = samples.get((measure, False), _NOTHING), samples.get((measure, True), _NOTHING)
        rows += _rows(measure, unit, (first, second), pair)
        values = [
            (name, "", side.mean) for name, side in zip((first, second), pair, strict=True) if side.size
        ]
        charts.append(Chart(measure, unit, values))
    columns: dict[str, Unit] = {"measure": "text", "of": "text", "runs": "count"}
    columns |= {"value": "score", "low": "score", "high": "score", "verdict": "text"}
    title = f"Compared by {by}: {first} and {second}"
    return Section(title, columns, rows, _notes(session, members, first, second), charts)


def worse_measures(section: Section, lower_is_better: Container[str]) -> list[str]:
    """Those in which the second is clearly worse. `lower_is_better` has evaluations' names, in lower case."""
    worse, rows = [], section.plain()
    if rows[2][-1] == NOT_ENOUGH:
        raise UserError(f"cannot tell which is worse: each side needs {FEWEST_RUNS} runs")
    for (measure, _, _, before, *_), (*_, low, _, verdict) in zip(rows[::3], rows[2::3], strict=True):
        rises_when_worse = (
            not measure.startswith(_SCORE) or measure.removeprefix(_SCORE).lower() in lower_is_better
        )
        if verdict == ("higher" if rises_when_worse else "lower") and (
            measure not in ("cost per run", "latency") or low > TOLERATED_RISE * before
        ):
            worse.append(measure)
    return worse


def common_values(session: Session, window: Window, by: str) -> list[str]:
    """Of a grouping, in the order in which they first appeared."""
    found = session.tuples(
        f"SELECT {grouping_sql(session, 'calls', by)} AS value, min(start_time) FROM {_OWN_CALLS} "
        f"WHERE {window.sql} AND value <> '' GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {MAX_VALUES}"
    )
    return [value for value, _ in sorted(found, key=lambda row: row[1])]


def _members(session: Session, by: str) -> str:
    """Each run with each value that it has for the grouping."""
    if by == "model":
        return f"SELECT trace_id, unnest([model, request_model]) AS member FROM {_OWN_CALLS}"
    of_calls = grouping_sql(session, "calls", by)
    members = f"SELECT trace_id, {of_calls} AS member FROM {_OWN_CALLS}"
    if of_calls in COLUMNS["calls"] and of_calls not in COLUMNS["runs"]:
        return members
    return f"{members} UNION ALL SELECT trace_id, {of_calls} FROM runs"


def _likely_grouping(session: Session, *values: str) -> str:
    query = (
        f"SELECT 1 FROM (SELECT unnest(calls) AS call FROM {session.stored(PASSES, session.period)}) "
        f"WHERE list_has_any([call.model, call.request_model], {listed(values)}) "
        f"AND call.operation IS DISTINCT FROM '{EVALUATE}' LIMIT 1"
    )
    return "model" if session.tuples(query) else "prompt_version"


def _rows(
    measure: str, unit: Unit, names: tuple[str, str], pair: tuple[Sample, Sample]
) -> list[tuple[Any, ...]]:
    """One for each side, and one for the second less the first."""
    is_rate = unit == "share"

    def cells(interval: Interval) -> list[Amount]:
        return [Amount(number, unit) for number in interval]

    rows: list[tuple[Any, ...]] = []
    for name, sample in zip(names, pair, strict=True):
        if sample.size >= FEWEST_RUNS:
            rows.append((measure, name, sample.size, *cells((rate if is_rate else mean)(sample)), None))
        else:
            value = Amount(sample.mean, unit) if sample.size else None
            rows.append((measure, name, sample.size, value, None, None, None))
    if min(sample.size for sample in pair) < FEWEST_RUNS:
        return [*rows, (measure, "change", None, None, None, None, NOT_ENOUGH)]
    change = (rate_difference if is_rate else mean_difference)(*pair)
    verdict = (
        "higher" if change.low > _ROUNDING else "lower" if change.high < -_ROUNDING else "no clear difference"
    )
    return [*rows, (measure, "change", None, *cells(change), verdict)]


def _notes(session: Session, members: str, first: str, second: str) -> list[str]:
    notes = [
        f"Change is from {first} to {second}. Low to high is the 95% interval. "
        f"A verdict needs {FEWEST_RUNS} runs a side."
    ]
    ((in_first, in_second, in_both),) = session.tuples(
        "SELECT count(*) FILTER (in_first), count(*) FILTER (in_second), "
        "count(*) FILTER (in_first AND in_second) FROM sides"
    )
    if in_both:
        notes.append(f"{in_both:,} runs used both, and are left out.")
    if absent := [name for name, runs in ((first, in_first), (second, in_second)) if not runs]:
        query = f"SELECT member FROM ({members}) WHERE member IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 10"
        known = ", ".join(member for (member,) in session.tuples(query)) or "none"
        notes.append(f"No run in this period has {' or '.join(absent)}. The commonest values: {known}.")
    return notes
