"""Service level objectives, and how much of each one's error budget is left."""

from typing import Any

from collector_svc.archive.interface import Session, picodollars
from collector_svc.exporters.archive import SloSettings
from collector_svc.reports.model import Amount, Chart, Section, Unit, Window


def slo(session: Session, window: Window, objectives: SloSettings) -> Section:
    call_seconds, run_seconds = objectives.call_latency, objectives.run_latency
    ((calls, slow_calls),) = session.tuples(
        f"SELECT count(*), count(*) FILTER (duration_ms > {call_seconds * 1e3}) FROM calls "
        f"WHERE is_call AND operation IS DISTINCT FROM 'embeddings' AND {window.sql}"
    )
    ((runs, slow_runs, failed_runs, priced_runs, cost),) = session.tuples(
        f"SELECT count(*), count(*) FILTER (duration_ms > {run_seconds * 1e3}), "
        f"count(*) FILTER (failed), count(cost), sum({picodollars('cost')}) / 1e12 "
        f"FROM runs WHERE genai AND {window.sql}"
    )
    ((evaluations, failed_evaluations),) = session.tuples(
        "SELECT count(passed), count(*) FILTER (NOT passed) "
        f"FROM evaluations JOIN runs USING (trace_id) WHERE {window.sql}"
    )
    rows = [
        _row("call latency", f"chat calls over {call_seconds:g} s", calls, slow_calls, objectives.slow),
        _row("run latency", f"runs over {run_seconds:g} s", runs, slow_runs, objectives.slow),
        _row("errors", "runs that end in an error", runs, failed_runs, objectives.errors),
        _row(
            "correctness",
            "failed evaluations",
            evaluations,
            failed_evaluations,
            objectives.failed_evaluations,
        ),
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
    note = "Budget left is 1 - actual / allowed, so below zero it is overspent."
    return Section("SLOs", columns, rows, [note], [Chart("Budget left", "share", left, full_scale=1)])


def _row(
    name: str, measures: str, events: int, bad: float, allowed: float, unit: Unit = "share"
) -> tuple[Any, ...]:
    if not events:
        return name, measures, 0, None, Amount(allowed, unit), None, "no data"
    actual = bad / events
    left = round(1 - actual / allowed, 9) if allowed else None
    return (
        name,
        measures,
        events,
        Amount(actual, unit),
        Amount(allowed, unit),
        left,
        "met" if actual <= allowed else "missed",
    )
