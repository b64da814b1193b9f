"""Errors by category over time."""

from collector_svc.archive.interface import Session
from collector_svc.processors.errors.signatures import CATEGORIES
from collector_svc.reports.groupings import grouping_sql
from collector_svc.reports.model import (
    MAX_ROWS,
    NONE,
    PERIODS,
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
