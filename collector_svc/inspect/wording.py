"""Counts and times in words."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime

from collector_svc.record.batches import KINDS


def noun_of(payload: str) -> str:
    return KINDS[payload].noun.replace("_", " ")


def counted(count: float, plural: str) -> str:
    singular = plural[:-3] + "y" if plural.endswith("ies") else plural[:-1]
    return f"{count:,.0f} {singular if count == 1 else plural}"


def items(by_payload: Mapping[str, float]) -> str:
    return ", ".join(counted(count, noun_of(payload)) for payload, count in by_payload.items() if count)


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def with_age(line: str) -> str:
    def add_age(day: re.Match[str]) -> str:
        return f"{day[0]}, {(datetime.now(UTC).date() - date.fromisoformat(day[0])).days:,} days ago"

    return re.sub(r"(?<=as of )\d{4}-\d\d-\d\d", add_age, line)
