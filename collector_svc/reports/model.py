"""A report's tables, apart from how they are shown."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from collector_svc.archive.interface import within
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import parse_duration

MAX_ROWS = 100_000
NONE = "(none)"
EXPIRED = "(expired)"  # in place of a value that daily totals do not keep
EVALUATION = "(evaluation)"  # marks the spend of evaluators, which is not the application's
PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m"}

Unit = Literal["text", "count", "usd", "share", "score", "ms"]


@dataclass(frozen=True)
class Amount:
    """A cell in a column whose rows have different units."""

    value: float
    unit: Unit


@dataclass(frozen=True)
class Chart:
    """A bar for each label, made of a segment for each series."""

    title: str
    unit: Unit
    values: list[tuple[str, str, float]]  # label, series and value
    over_time: bool = False
    full_scale: float = 0.0  # a bar as wide as the chart stands for at least this


@dataclass
class Section:
    title: str
    columns: dict[str, Unit]
    rows: list[tuple[Any, ...]]
    notes: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    needs_its_notes: bool = False  # its rows alone could mislead

    def __post_init__(self) -> None:
        if len(self.rows) > MAX_ROWS:
            raise UserError(f"the report has over {MAX_ROWS:,} rows; narrow it with --since, or use `query`")

    def shown(self) -> list[list[str]]:
        return [list(map(show, row, self.columns.values())) for row in self.rows]

    def plain(self) -> list[tuple[Any, ...]]:
        return [tuple(cell.value if isinstance(cell, Amount) else cell for cell in row) for row in self.rows]


def show(value: Any, unit: Unit) -> str:
    if isinstance(value, Amount):
        value, unit = value.value, value.unit
    if value is None or unit == "text":
        return "" if value is None else str(value)
    pattern = {
        "count": "{:,.0f}",
        "usd": "${:,.6f}",
        "share": "{:,.1%}",
        "score": "{:.3f}",
        "ms": "{:,.0f} ms",
    }[unit]
    shown = pattern.format(abs(value))
    return f"-{shown}" if value < 0 and shown != pattern.format(0) else shown


@dataclass(frozen=True)
class Window:
    """In UTC. `since` is inside it, and `until` is not."""

    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of_month(cls, inside: datetime) -> "Window":
        first = datetime(inside.year, inside.month, 1)
        return cls(first, (first + timedelta(days=31)).replace(day=1))

    @classmethod
    def parse(cls, since: str | None, until: str | None, month: str | None = None) -> "Window":
        if month is not None:
            if since or until or not re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", month.strip()):
                raise UserError("--month takes a month such as 2026-03, in place of --since and --until")
            return cls.of_month(datetime.fromisoformat(f"{month.strip()}-01"))
        window = cls(_moment("--since", since), _moment("--until", until))
        if window.since and window.until and window.since >= window.until:
            raise UserError("--since must be before --until")
        return window

    @property
    def sql(self) -> str:
        return within(self.since, self.until)

    def __str__(self) -> str:
        bounds = (("from", self.since), ("until", self.until))
        return " ".join(f"{word} {at:%Y-%m-%d %H:%M}" for word, at in bounds if at) or "the whole archive"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _moment(option: str, given: str | None) -> datetime | None:
    if given is None:
        return None
    try:
        if re.match(r"\s*\d{4}-", given):
            text = given.strip()
            moment = datetime.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return now() - timedelta(seconds=parse_duration(given))
    except (ValueError, OverflowError):
        raise UserError(
            f"{option} takes a time ago, such as 24h or 7d, or a date, such as 2026-03-01"
        ) from None


def period_sql(period: str) -> str:
    return f"strftime(date_trunc('{period}', start_time), '{PERIODS[period]}')"
