"""When each service began to use a new version of its prompt."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from collector_svc.archive.interface import listed
from collector_svc.archive.session import Session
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
    firsts = [
        msgspec.json.encode([*msgspec.json.decode(name), at]).decode()
        for name, at in session.seen("versions").items()
    ]
    found = session.tuples(
        f"""SELECT service, prompt_version, previous, start_time, {period_sql(period)} FROM (
                SELECT *, lag(prompt_version) OVER (PARTITION BY service ORDER BY start_time, prompt_version)
                    AS previous
                FROM (SELECT seen->>0 AS service, seen->>1 AS prompt_version, (seen->>2)::TIMESTAMP AS start_time
                      FROM unnest({listed(firsts)}) AS firsts(seen)))
            WHERE previous IS NOT NULL AND {window.sql} ORDER BY start_time DESC LIMIT {MAX_DEPLOYMENTS}"""
    )
    return [Deployment(*row) for row in reversed(found)]
