"""How good the answers are, by the judge's unbiased share and by users' feedback, and how good the judge is."""

from collections import Counter, defaultdict
from typing import Any

from collector_svc.archive.interface import Among
from collector_svc.archive.session import Session
from collector_svc.reports.groupings import grouping_sql
from collector_svc.reports.intervals import Sample, rate
from collector_svc.reports.model import MAX_ROWS, NONE, Chart, Section, Unit, Window, period_sql

_SHARE: dict[str, Unit] = {"rate": "share", "low": "share", "high": "share"}
_INTERVAL = "Low to high is the 95% interval."
# For each run and name, whether it failed. Where the judge has a name, other evaluators' results do not count.
_RESULTS = """(
    SELECT trace_id, name, by_judge, bool_or(NOT passed) AS has_failed, avg(score) AS score FROM {evaluations}
    WHERE trace_id IN (SELECT trace_id FROM {runs}) GROUP BY 1, 2, 3
    QUALIFY by_judge = bool_or(by_judge) OVER (PARTITION BY name))"""


def _with_interval(count: int, size: int) -> tuple[float, ...]:
    return tuple(rate(Sample(size, count / size, 0)))


def results_of(runs: str, evaluations: str = "evaluations") -> str:
    return _RESULTS.format(runs=runs, evaluations=evaluations)


def quality(session: Session, window: Window, by: list[str], period: str | None) -> Section:
    keys = list(dict.fromkeys([period, *by])) if period else by
    groups = [
        f"coalesce({period_sql(key) if key == period else grouping_sql(session, 'runs', key)}, '{NONE}')"
        for key in keys
    ]
    found = session.tuples(
        f"""WITH chosen AS MATERIALIZED (
                SELECT trace_id, [{", ".join(groups)}]::VARCHAR[] AS keys, genai, negative_feedback
                FROM runs WHERE {window.sql})
            SELECT keys, 'failed ' || coalesce(name, '{NONE}'), if(by_judge, 'the judge', 'the application'), count(*),
                count(*) FILTER (has_failed)
            FROM {results_of("chosen")} JOIN chosen USING (trace_id) GROUP BY ALL
            UNION ALL
            SELECT keys, 'negative feedback', 'users', count(*), count(*) FILTER (negative_feedback)
            FROM chosen WHERE genai OR negative_feedback GROUP BY ALL
            ORDER BY ALL LIMIT {MAX_ROWS + 1}"""
    )
    rows = [
        (*values, *what, size, count, *_with_interval(count, size)) for values, *what, size, count in found
    ]
    columns: dict[str, Unit] = dict.fromkeys([*keys, "measure", "source"], "text")
    columns |= {"runs": "count", "count": "count"} | _SHARE  # type: ignore[arg-type]
    notes = [
        f"{_INTERVAL} The judge's runs are chosen by chance, so its rates estimate those of all runs. "
        "The application's hold only for the runs that it scored."
    ]
    disliked = [
        (str(row[0]), "negative feedback", row[-4]) for row in rows if row[len(keys)] == "negative feedback"
    ]
    charts = [Chart("Runs with negative feedback", "count", disliked, over_time=True)] if period else []
    return Section(f"Quality by {' and '.join(keys)}" if keys else "Quality", columns, rows, notes, charts)


def judge_agreement(session: Session, window: Window) -> Section:
    is_right = {id_: review.verdict == "confirmed" for id_, review in session.reviews().items()}
    runs, evaluations = (session.view(name, Among(frozenset(is_right))) for name in ("runs", "evaluations"))
    results = results_of(f"(FROM {runs} WHERE {window.sql})", evaluations)
    outcomes: defaultdict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for trace_id, name, has_failed in session.tuples(
        f"SELECT trace_id, name, has_failed FROM {results} WHERE by_judge ORDER BY name"
    ):
        outcomes[name][not has_failed, is_right[trace_id]] += 1
    rows: list[tuple[Any, ...]] = []
    for name, counts in outcomes.items():
        cells = counts[True, True], counts[False, False], counts[False, True], counts[True, False]
        rows.append((name, counts.total(), *cells, *_with_interval(cells[0] + cells[1], counts.total())))
    columns: dict[str, Unit] = {"evaluation": "text"}
    columns |= dict.fromkeys(("reviewed", "both_right", "both_wrong", "false_alarms", "missed"), "count")
    columns |= {"agreement": "share", "low": "share", "high": "share"}
    notes = [
        "A false alarm is an answer that the judge failed and a reviewer confirmed. A missed one passed, and was "
        f"corrected or rejected. {_INTERVAL}",
        "The queue holds mostly what the judge failed, so review some runs that it passed to learn what it misses.",
    ]
    return Section("The judge beside reviewers", columns, rows, notes, needs_its_notes=True)
