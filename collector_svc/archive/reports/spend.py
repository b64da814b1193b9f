"""Spend by any grouping and period."""

import math

from collector_svc.archive.reading.session import Session
from collector_svc.archive.reading.views import exact_sum
from collector_svc.archive.reports.groupings import grouping_sql
from collector_svc.archive.reports.model import MAX_ROWS, NONE, PERIODS, Chart, Section, Unit, Window, show

_MEASURES: dict[str, tuple[Unit, str]] = {
    "runs": ("count", "count(DISTINCT trace_id)"),
    "calls": ("count", "count(*) FILTER (is_call)"),
    "unpriced_calls": ("count", "count(unpriced)"),
    "input_tokens": ("count", "coalesce(sum(input_tokens), 0)"),
    "output_tokens": ("count", "coalesce(sum(output_tokens), 0)"),
    "cost": ("usd", exact_sum("cost")),
    "estimated_calls": ("count", "count(estimated)"),
}


def spend(session: Session, window: Window, by: list[str], period: str | None) -> Section:
    period = period or next((name for name in by if name in PERIODS), None)
    by = [name for name in by if name != period]
    keys = [period, *by] if period else by
    groups = [f"coalesce({grouping_sql(session, 'calls', key)}, '{NONE}')" for key in keys]
    columns = [*groups, *(sql for _, sql in _MEASURES.values())]
    order = [
        *(["1"] if period else []),
        f"{len(columns) - 1} DESC NULLS LAST",
        *map(str, range(1, len(keys) + 1)),
    ]
    rows = session.tuples(
        f"SELECT {', '.join(columns)} FROM calls WHERE {window.sql} "
        f"GROUP BY ALL ORDER BY {', '.join(order)} LIMIT {MAX_ROWS + 1}"
    )
    total, unpriced = math.fsum(row[-2] or 0 for row in rows), sum(row[len(keys) + 2] for row in rows)
    note = f"Total {show(total, 'usd')}, sampled-out runs included."
    if unpriced:
        note += f" {unpriced:,} calls have no price and are not in it."
    ((guessed, share),) = session.tuples(
        f"SELECT count(*), {exact_sum('cost')} FROM calls WHERE estimated IS NOT NULL AND {window.sql}"
    )
    if guessed:
        note += f" {show(share, 'usd')} of it, for {guessed:,} calls, is estimated."
    values = [
        (row[0] if period else "", " · ".join(row[bool(period) : len(keys)]) or "spend", row[-2] or 0)
        for row in rows
    ]
    title = f"Spend by {' and '.join(keys)}"
    chart = Chart(
        title, "usd", values if period else [(name, "", cost) for _, name, cost in values], bool(period)
    )
    units: dict[str, Unit] = {f"{key} (attribute)" if key in _MEASURES else key: "text" for key in keys}
    return Section(
        title, units | {name: unit for name, (unit, _) in _MEASURES.items()}, rows, [note], [chart]
    )
