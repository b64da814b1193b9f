"""When each service began to use a new version of its prompt."""

from datetime import datetime
from typing import NamedTuple

from collector_svc.archive.interface import Session
from collector_svc.reports.model import Window, period_sql

MAX_DEPLOYMENTS = 20


class Deployment(NamedTuple):
    service: str | None
    version: str
    previous: str
    first_seen: datetime
    period: str


def deployments(session: Session, window: Window, period: str) -> list[Deployment]:
    """The latest, in order. A service's first version is none, since the archive may only begin there."""
    found = session.tuples(
        f"""SELECT service, prompt_version, previous, start_time, {period_sql(period)} FROM (
                SELECT *, lag(prompt_version) OVER (PARTITION BY service ORDER BY start_time, prompt_version)
                    AS previous
                FROM (SELECT service, prompt_version, min(start_time) AS start_time FROM stored_passes
                      WHERE prompt_version IS NOT NULL GROUP BY ALL))
            WHERE previous IS NOT NULL AND {window.sql} ORDER BY start_time DESC LIMIT {MAX_DEPLOYMENTS}"""
    )
    return [Deployment(*row) for row in reversed(found)]
