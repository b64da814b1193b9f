"""Each monthly budget beside its month's spend, and where that is heading."""

from datetime import datetime, time, timedelta
from typing import Any

from collector_svc.archive.session import Session
from collector_svc.processors.cost.settings import Budget
from collector_svc.record.pseudonyms import Hasher
from collector_svc.reports.coverage import DAY, extent_of_spend, warn_if_spend_is_cut
from collector_svc.reports.groupings import spend_for, spend_grouping_sql
from collector_svc.reports.model import EXPIRED, Chart, Section, Unit, Window, now, show
from collector_svc.reports.spend import calls_where, cost_where

_COLUMNS: dict[str, Unit] = {
    "month": "text",
    "key": "text",
    "value": "text",
    "budget": "usd",
    "spent": "usd",
    "used": "share",
    "projected": "usd",
    "unpriced_calls": "count",
    "status": "text",
}
_RECENT = timedelta(days=7)  # a whole week, so that weekends weigh what they will


def budgets(session: Session, window: Window, given: list[Budget]) -> Section:
    """For the month in which the period ends."""
    present = now()
    month = Window.of_month(min(window.until - timedelta.resolution, present) if window.until else present)
    assert month.since
    assert month.until
    warn_if_spend_is_cut(session, month)
    first, _ = extent_of_spend(session) or (present, present)
    start = max(datetime.combine(present - _RECENT, time()), first)
    recent = Window(datetime.combine(start, time()))  # a day's sums are dated at its midnight
    # How many times the recent stretch fits into the rest of the month.
    ahead = max(month.until - present, timedelta()) / max(present - start, DAY)
    rows: list[tuple[Any, ...]] = []
    notes = ["Projected is what has been spent, and the rest of the month at the pace of the last 7 days."]
    for key in dict.fromkeys(budget.key for budget in given):
        spent = _by_value(session, key, month, recent)
        for budget in (each for each in given if each.key == key):
            # The label is a pseudonym if the key is hashed, under whichever secret was then in use.
            names = {budget.name, *(Hasher(each).identity(budget.name) for each in session.options.keys.all)}
            own = [spent.pop(name) for name in names if name in spent]
            usd, lately, unpriced = (sum(column) for column in zip((0, 0, 0), *own, strict=True))
            projected = round(usd + lately * ahead, 6)
            status = "over" if usd > budget.usd else "heading over" if projected > budget.usd else "within"
            amounts = budget.usd, usd, usd / budget.usd, projected
            rows.append((f"{month.since:%Y-%m}", key, budget.name, *amounts, unpriced, status))
        if lost := spent.pop(EXPIRED, (0,))[0]:
            session.warn(
                f"{show(lost, 'usd')} of the month has expired without its {key}, and is in no budget."
            )
        if rest := sum(each[0] for each in spent.values()):
            notes.append(f"{show(rest, 'usd')} has no budget by {key}.")
    chart = Chart("Budget used", "share", [(row[2], "", row[5]) for row in rows], full_scale=1)
    return Section(f"Budgets for {month.since:%Y-%m}", _COLUMNS, rows, notes, [chart])


def _by_value(session: Session, key: str, month: Window, recent: Window) -> dict[str, tuple[float, ...]]:
    """The month's spend, the recent spend, and the month's unpriced calls."""
    both = min(filter(None, (month.since, recent.since))), month.until
    found = session.tuples(
        f"SELECT {spend_grouping_sql(session, key)}, {cost_where(month.sql)}, {cost_where(recent.sql)}, "
        f"{calls_where(f'unpriced IS NOT NULL AND {month.sql}')} "
        f"FROM {spend_for(session, Window(*both), [key])} WHERE {Window(*both).sql} GROUP BY 1"
    )
    return {row[0]: row[1:] for row in found}
