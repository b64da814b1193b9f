"""Reads a column of dates or amounts. One cell that can be read only one way settles the others."""

import re
import warnings
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from dateutil import parser

LARGEST_AMOUNT = Decimal(10) ** 15

_NO_AMOUNT = re.compile(r"|\$?\s*[-–—]+")
_DOLLARS = re.compile(r"US\$|USD|\$|\s|['’]", re.IGNORECASE)
_OTHER_CURRENCY = re.compile(r"[€£¥₹₩]|\b[A-Z]{1,2}(?<!US)\$|(?<![A-Za-z#])(?!USD)[A-Z]{3}(?![A-Za-z])")
_NUMBERS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}})(?:[{mark}]\d*)?(?<=[\d{mark}])(?:[eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])\s?(\d\d?)\2\s?(\d{4}|\d\d)(?!\d)(.*)", re.ASCII)
_LOCAL_MIDNIGHT = re.compile(r"[T ]00:00(?::00(?:\.0+)?)? ?[+-](?!00:?00)\d\d:?\d\d$")
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)
_LONGEST_DATE = 64


class Cell(NamedTuple):
    line: int
    text: str


class BadCell(Exception):
    def __init__(self, cell: Cell, problem: str) -> None:
        super().__init__(f'{cell.line}: "{cell.text[:40]}" {problem}')


def is_no_amount(text: str) -> bool:
    return bool(_NO_AMOUNT.fullmatch(text))


def read_amounts(cells: list[Cell], mark: str | None) -> list[Decimal]:
    """`mark` is the decimal mark, if the user has named it. An empty cell is zero."""
    readings = [_amounts(cell, mark or ".,") for cell in cells]
    settled = {next(iter(each)): cell for each, cell in zip(readings, cells, strict=True) if len(each) == 1}
    if len(settled) > 1:
        other = settled["."]
        raise BadCell(settled[","], f'has another decimal mark than "{other.text[:40]}" on line {other.line}')
    if not settled:
        for each, cell in zip(readings, cells, strict=True):
            if each["."] != each[","]:
                raise BadCell(
                    cell, f"may be {each['.']} or {each[',']}; give --decimal-mark . or --decimal-mark ,"
                )
    return [each[next(iter(settled), ".")] for each in readings]


def _amounts(cell: Cell, marks: str) -> dict[str, Decimal]:
    """What it is under each decimal mark that fits."""
    if is_no_amount(cell.text):
        return dict.fromkeys(".,", Decimal(0))
    if _OTHER_CURRENCY.search(cell.text):
        raise BadCell(cell, "is not in US dollars, as the archive's costs are; convert the column")
    text = _DOLLARS.sub("", cell.text).replace("−", "-").removeprefix("+")
    digits = next(
        filter(None, (re.fullmatch(form, text) for form in ("-(.*)", "(.*)-", r"\((.*)\)", "(.*)")))
    )[1]
    found = {
        mark: Decimal(digits.replace(",."[mark == ","], "").replace(",", ".")) * (1 if digits == text else -1)
        for mark in marks
        if _NUMBERS[mark].fullmatch(digits) and digits.strip(mark)[:1].isdigit()
    }
    if not found or max(map(abs, found.values())) > LARGEST_AMOUNT:
        raise BadCell(
            cell, "is not a number" + (f" with the decimal mark {marks}" if len(marks) == 1 else "")
        )
    return found


def has_local_days(cells: list[Cell]) -> bool:
    """Whether each line is a whole day of some other zone than UTC."""
    return all(_LOCAL_MIDNIGHT.search(cell.text) for cell in cells)


def read_days(cells: list[Cell], order: str | None) -> list[date]:
    """`order` is `dmy`, `mdy` or `ymd`, if the user has named it. A time with a zone gives its day in UTC."""
    if has_local_days(cells):
        cells = [Cell(cell.line, _LOCAL_MIDNIGHT.sub("", cell.text)) for cell in cells]
    distinct = {cell.text: cell for cell in reversed(cells)}
    readings = {text: _days(cell, [order] if order else ["dmy", "mdy"]) for text, cell in distinct.items()}
    settled = {next(iter(each)): distinct[text] for text, each in readings.items() if len(each) == 1}
    if len(settled) > 1:
        other = settled["mdy"]
        raise BadCell(
            settled["dmy"], f'has the day first, but "{other.text}" on line {other.line} has the month'
        )
    if not settled:
        for cell in cells:
            one, other_day = readings[cell.text].values()
            if one != other_day:
                raise BadCell(
                    cell,
                    f"may be {one:%-d %B} or {other_day:%-d %B}; give --date-order dmy or --date-order mdy",
                )
    return [readings[cell.text][next(iter(settled), "dmy")] for cell in cells]


def _days(cell: Cell, orders: list[str]) -> dict[str, date]:
    """What it is under each order of day and month that fits."""
    if parts := _DAY_AND_MONTH.fullmatch(cell.text):
        first, separator, second, year, rest = parts.groups()
        if len(year) == 2 and orders == ["ymd"]:
            return _days(Cell(cell.line, f"20{first}-{second}-{year}{rest}"), orders)
        if orders == ["ymd"] or (len(year) == 2 and separator == "-" and len(orders) > 1):
            raise BadCell(cell, "does not show the order of its parts; give --date-order dmy, mdy or ymd")
        # Nobody writes the month first with dots.
        orders = ["dmy"] if separator == "." and len(orders) > 1 else orders
        pairs = {"dmy": (second, first), "mdy": (first, second)}
        texts = {each: "{}-{:0>2}-{:0>2}{}".format(f"20{year}"[-4:], *pairs[each], rest) for each in orders}
        found = {
            each: day for each, text in texts.items() if int(pairs[each][0]) <= 12 and (day := _day(text))
        }
    else:
        found = dict.fromkeys(("dmy", "mdy"), day) if (day := _day(cell.text)) else {}
    if not found:
        raise BadCell(cell, "is not a whole date, such as 2026-03-31; the bill must be by day")
    return found


def _day(text: str) -> date | None:
    try:
        moment = _moment(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError, OSError, parser.UnknownTimezoneWarning):
        return None
    return moment.date() if 2000 <= moment.year < 2200 else None


def _moment(text: str) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _SPREADSHEET_DAY_ZERO + timedelta(days=int(text[:5]))
    if re.fullmatch(r"\d{10}(\d{3})?(\.\d+)?", text):
        return datetime.fromtimestamp(int(text[:10]), UTC)
    if len(text) > _LONGEST_DATE or not re.search(r"\d{4}|[A-Za-z]{3}", text):
        raise ValueError
    with warnings.catch_warnings(action="error"):
        # What is missing comes from the default, so two defaults show whether anything is.
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n)) for n in (1, 3))
    if one != other:
        raise ValueError
    return one
