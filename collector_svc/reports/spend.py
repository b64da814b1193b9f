"""Spend by any grouping and period."""

import math

from collector_svc.archive.reading.session import Session
from collector_svc.archive.reading.views import TOTAL_COST
from collector_svc.processors.cost.price_file import PriceFile
from collector_svc.reports.groupings import spend_grouping_sql
from collector_svc.reports.model import EXPIRED, MAX_ROWS, PERIODS, Chart, Section, Unit, Window, show
from collector_svc.reports.repricing import add_other_prices


def cost_where(condition: str) -> str:
    return f"coalesce(sum(picodollars) FILTER ({condition}), 0)::DOUBLE / 1e12"


def calls_where(condition: str) -> str:
    return f"coalesce(sum(records) FILTER ({condition}), 0)"


ESTIMATED_COST = cost_where("estimated IS NOT NULL")
_MEASURES: dict[str, tuple[Unit, str]] = {
    "runs": ("count", "list_unique(flatten(list(run_digests)))"),
    "calls": ("count", calls_where("is_call")),
    "unpriced_calls": ("count", calls_where("unpriced IS NOT NULL")),
    "input_tokens": ("count", "coalesce(sum(input_tokens), 0)"),
    "output_tokens": ("count", "coalesce(sum(output_tokens), 0)"),
    "cost": ("usd", TOTAL_COST),
    "estimated_calls": ("count", calls_where("estimated IS NOT NULL")),
}


def spend(
    session: Session, window: Window, by: list[str], period: str | None, prices: PriceFile | None = None
) -> Section:
    period = period or next((name for name in by if name in PERIODS), None)
    by = [name for name in by if name != period]
    keys = [period, *by] if period else by
    groups = [spend_grouping_sql(session, key) for key in keys]
    columns = [*groups, *(sql for _, sql in _MEASURES.values())]
    order = [
        *(["1"] if period else []),
        f"{len(columns) - 1} DESC NULLS LAST",
        *map(str, range(1, len(keys) + 1)),
    ]
    found = session.tuples(
        f"SELECT {', '.join(columns)}, {ESTIMATED_COST} "
        f"FROM {session.spend_within(window.since, window.until)} WHERE {window.sql} "
        f"GROUP BY ALL ORDER BY {', '.join(order)} LIMIT {MAX_ROWS + 1}"
    )
    rows = [row[:-1] for row in found]
    total, unpriced = math.fsum(row[-2] or 0 for row in rows), sum(row[len(keys) + 2] for row in rows)
    notes = [f"Total {show(total, 'usd')}, sampled-out runs included."]
    if unpriced:
        notes[0] += f" {unpriced:,} calls have no price and are not in it."
    if guessed := sum(row[-1] for row in rows):
        share = math.fsum(row[-1] for row in found)
        notes[0] += f" {show(share, 'usd')} of it, for {guessed:,} calls, is estimated."
    if any(EXPIRED in row[: len(keys)] for row in rows):
        notes.append(
            f"{EXPIRED} is spend past the archive's retention, whose daily totals lack that grouping."
        )
    values = [
        (row[0] if period else "", " · ".join(row[bool(period) : len(keys)]) or "spend", row[-2] or 0)
        for row in rows
    ]
    title = f"Spend by {' and '.join(keys)}"
    chart = Chart(
        title, "usd", values if period else [(name, "", cost) for _, name, cost in values], bool(period)
    )
    units: dict[str, Unit] = {f"{key} (attribute)" if key in _MEASURES else key: "text" for key in keys}
    section = Section(
        title, units | {name: unit for name, (unit, _) in _MEASURES.items()}, rows, notes, [chart]
    )
    if prices:
        add_other_prices(section, session, window, groups, prices)
    return section
