"""Errors by category over time, and how much of each objective's error budget is left."""

from typing import Any

from collector_svc.archive.interface import picodollars
from collector_svc.archive.session import Session
from collector_svc.exporters.archive import SloSettings
from collector_svc.processors.errors.signatures import CATEGORIES
from collector_svc.record.summary import EVALUATE
from collector_svc.reports.groupings import grouping_sql
from collector_svc.reports.intervals import Sample, rate
from collector_svc.reports.model import (
    MAX_ROWS,
    NONE,
    PERIODS,
    Amount,
    Chart,
    Section,
    Unit,
    Window,
    period_sql,
)

# A bug in the application has the category `provider_error`, but is no provider's fault.
_KINDS = (*CATEGORIES, "application_error")
_KIND = "if((error_category, error_reason) = ('provider_error', 'application'), 'application_error', error_category)"


def errors(session: Session, window: Window, by: list[str], period: str | None) -> Section:
    """Of runs with a GenAI span: health checks would water the rates down."""
    period = period or next((name for name in by if name in PERIODS), "day")
    by = [name for name in by if name != period]
    groups = [
        period_sql(period),
        *(f"coalesce({grouping_sql(session, 'runs', key)}, '{NONE}')" for key in by),
    ]
    counts = [f"count(*) FILTER ({_KIND} = '{kind}')" for kind in _KINDS]
    rows = session.tuples(
        f"SELECT {', '.join(groups)}, count(*), {', '.join(counts)}, count(*) FILTER (error_recovered), "
        f"count(*) FILTER (failed) / count(*) "
        f"FROM runs WHERE genai AND {window.sql} GROUP BY ALL ORDER BY ALL LIMIT {MAX_ROWS + 1}"
    )
    values = [
        (row[0], category, count)
        for row in rows
        for category, count in zip(_KINDS, row[len(groups) + 1 :], strict=False)
    ]
    columns: dict[str, Unit] = {
        **dict.fromkeys([period, *by], "text"),
        **dict.fromkeys(["runs", *_KINDS, "recovered"], "count"),
        "error_rate": "share",
    }
    title = f"Errors by {' and '.join([period, *by])}"
    note = "A run counts once, under its first error. The rate leaves out recovered errors and failed evaluations."
    return Section(title, columns, rows, [note], [Chart(title, "count", values, over_time=True)])


def slo(session: Session, window: Window, objectives: SloSettings) -> Section:
    call_seconds, run_seconds = objectives.call_latency, objectives.run_latency
    ((calls, slow_calls),) = session.tuples(
        f"SELECT count(*), count(*) FILTER (duration_ms > {call_seconds * 1e3}) FROM calls "
        f"WHERE is_call AND coalesce(operation, '') NOT IN ('embeddings', '{EVALUATE}') AND {window.sql}"
    )
    ((runs, slow_runs, failed_runs, priced_runs, cost),) = session.tuples(
        f"SELECT count(*), count(*) FILTER (duration_ms > {run_seconds * 1e3}), "
        f"count(*) FILTER (failed), count(cost), sum({picodollars('cost')}) / 1e12 "
        f"FROM runs WHERE genai AND {window.sql}"
    )
    # The judge's share is unbiased, so it alone counts if there is one: its correctness, or else all its results.
    sources = session.tuples(
        "SELECT by_judge, by_judge AND result.name = 'correctness', count(passed), count(*) FILTER (NOT passed) "
        f"FROM evaluations AS result JOIN runs USING (trace_id) WHERE {window.sql} "
        "GROUP BY 1, 2 ORDER BY 1 DESC, 2 DESC"
    )
    is_judged, _, evaluations, failed_evaluations = sources[0] if sources else (False, False, 0, 0)
    wrong = "answers that the judge failed" if is_judged else "failed evaluations"
    rows = [
        _row("call latency", f"chat calls over {call_seconds:g} s", calls, slow_calls, objectives.slow),
        _row("run latency", f"runs over {run_seconds:g} s", runs, slow_runs, objectives.slow),
        _row("errors", "runs that end in an error", runs, failed_runs, objectives.errors),
        _row("correctness", wrong, evaluations, failed_evaluations, objectives.failed_evaluations),
        _row("cost", "mean cost of a priced run", priced_runs, cost, objectives.cost_per_run, "usd"),
    ]
    columns: dict[str, Unit] = {
        "slo": "text",
        "measures": "text",
        "events": "count",
        "actual": "share",
        "allowed": "share",
        "budget_left": "share",
        "status": "text",
    }
    left = [(row[0], "", row[5]) for row in rows if row[5] is not None]
    notes = ["Budget left is 1 - actual / allowed, so below zero it is overspent."]
    if is_judged and evaluations:
        _, low, high = rate(Sample(evaluations, failed_evaluations / evaluations, 0))
        notes.append(
            f"Correctness is estimated from the judge's share: {low:.1%} to {high:.1%} fail, with 95% confidence."
        )
    return Section("SLOs", columns, rows, notes, [Chart("Budget left", "share", left, full_scale=1)])


def _row(
    name: str, measures: str, events: int, bad: float, allowed: float, unit: Unit = "share"
) -> tuple[Any, ...]:
    if not events:
        return name, measures, 0, None, Amount(allowed, unit), None, "no data"
    actual = bad / events
    left = round(1 - actual / allowed, 9) if allowed else None
    status = "met" if actual <= allowed else "missed"
    return name, measures, events, Amount(actual, unit), Amount(allowed, unit), left, status
