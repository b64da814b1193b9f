"""Says when a report's period reaches past what the archive holds."""

from datetime import datetime, time, timedelta

from collector_svc.archive.session import Session
from collector_svc.archive.tables import PASSES, TOTALS, Table
from collector_svc.reports.model import Window, now

DAY = timedelta(days=1)


def _extent(session: Session, *tables: Table) -> tuple[datetime, datetime] | None:
    starts = [start for table in tables for start in session.extent(table) if start]
    return (min(starts), max(starts)) if starts else None


def extent_of_spend(session: Session) -> tuple[datetime, datetime] | None:
    return _extent(session, PASSES, TOTALS)


def warn_if_spend_is_cut(session: Session, window: Window) -> None:
    _warn_of_ends(session, window, "spend", extent_of_spend(session))
    for bound, outcome in ((window.since, "left out"), (window.until, "counted whole")):
        midnight = bound and datetime.combine(bound, time())
        if midnight and midnight != bound and _last_expired_day(session, Window(midnight, midnight + DAY)):
            session.warn(f"Calls of {bound:%Y-%m-%d} have expired into daily totals, which are {outcome}.")


def warn_if_runs_are_cut(session: Session, window: Window) -> None:
    since = window.since and datetime.combine(window.since, time())
    if day := _last_expired_day(session, Window(since, window.until)):
        session.warn(
            f"Runs of {day:%Y-%m-%d} or earlier have passed the archive's retention. "
            "They count towards spend, but not towards errors, SLOs or comparisons."
        )
    else:
        _warn_of_ends(session, window, "runs", _extent(session, PASSES))


def _last_expired_day(session: Session, window: Window) -> datetime | None:
    day: datetime | None = session.extent(TOTALS, window.since, window.until)[1]
    return day


def _warn_of_ends(
    session: Session, window: Window, what: str, extent: tuple[datetime, datetime] | None
) -> None:
    if extent is None:
        if window.since or window.until:
            session.warn(f"The period reaches past the archive's data: it holds no {what}.")
        return
    first, last = extent
    if window.since and window.since.date() < first.date():
        session.warn(
            f"The period reaches past the archive's data, which begins at {first:%Y-%m-%d %H:%M} UTC."
        )
    if window.until and min(window.until, now()) > last + DAY:
        session.warn(f"The period reaches past the archive's data, which ends on {last:%Y-%m-%d}.")
