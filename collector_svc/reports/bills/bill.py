"""A provider's export of costs, as a sum for each day and model."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from operator import add
from pathlib import Path

import charset_normalizer

from collector_svc.reports.bills.cells import (
    BadCell,
    Cell,
    has_local_days,
    is_no_amount,
    read_amounts,
    read_days,
)
from collector_svc.reports.bills.columns import Table, find_table, plain_name
from collector_svc.reports.bills.model_names import model_in, model_key, sells_models
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB
from collector_svc.settings.yaml_file import read_within

MAX_BYTES = 256 * MIB
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HALF_A_CENT = Decimal("0.005")
_MOST_LINES = 10  # that a warning names
# The word stands first or last, as in `Total for May` and `gpt-4o Total`.
_is_a_sum = re.compile(
    r"^(?:{0})(?:$|[ :(])|(?:^| )(?:{0}):?$".format("(?:sub-?)?totals?|sum|summe|gesamt"), re.IGNORECASE
).search
_has_digit = re.compile(r"\d").search
_names_a_currency = re.compile(r"[€£¥₹]|(?:^|_)(?:eur|gbp|jpy|inr|cad|aud|chf|cny|brl)(?:_|$)").search

_Record = dict[str, Cell]


@dataclass(frozen=True)
class BillOptions:
    """What the user has said of the file."""

    columns: dict[str, str] = field(default_factory=dict)
    date_order: str | None = None
    decimal_mark: str | None = None
    cost_unit: str | None = None


@dataclass
class Charge:
    name: str = ""  # as the bill has it
    cost: Decimal = Decimal(0)
    half_step: Decimal = Decimal(0)  # how far rounding may have moved each of its lines
    lines: int = 0
    requests: int | None = None
    output_tokens: int | None = None
    service: str = ""  # of a cloud, which sells more than models
    empty_line: int | None = None  # the first whose cost is empty

    def add(self, other: "Charge", join_counts: Callable[[int, int], int]) -> None:
        self.cost, self.lines = self.cost + other.cost, self.lines + other.lines
        self.half_step = other.half_step
        self.empty_line = self.empty_line or other.empty_line
        if other.requests is not None:
            self.requests = join_counts(self.requests or 0, other.requests)
        if other.output_tokens is not None:
            self.output_tokens = join_counts(self.output_tokens or 0, other.output_tokens)


@dataclass(frozen=True)
class Bill:
    first_day: date
    last_day: date
    charges: dict[tuple[date, str], Charge]  # by day, and by service and `model_key`
    warnings: list[str]


def read_bill(path: Path, reading: BillOptions) -> Bill:
    data = read_within(path, MAX_BYTES, "export it by day and model")
    text = str(charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best() or "\0")
    if data and ("\0" in text or data.startswith((b"PK\x03", b"%PDF"))):
        raise UserError(f"{path} is not a text file; save it as CSV")
    table = find_table(text if data else "", str(path), reading.columns)
    try:
        return _bill(table, reading, path)
    except BadCell as error:
        raise UserError(f"{path}:{error}") from None


def _bill(table: Table, reading: BillOptions, path: Path) -> Bill:
    heading = table.header[table.positions["cost"]]
    for text in (heading, table.title):
        if _names_a_currency(text) or _names_a_currency(plain_name(text)):
            raise UserError(
                f'{path}: "{text.strip()[:80]}" is not in US dollars, as the archive is; convert the bill'
            )
    records, undated, sums = _records(table)
    if not records:
        raise UserError(f"{path} has a header, but no line with a date")
    dates = [each["date"] for each in records]
    days = read_days(dates, reading.date_order)
    _check_is_by_day(records, days, reading)
    amounts = read_amounts([*(each["cost"] for each in records), *undated], reading.decimal_mark)
    # Spreadsheets drop trailing zeros, so the longest fraction tells how the column was rounded.
    places = max([2, *(-int(each.as_tuple().exponent) for each in amounts if each)])
    warnings = []
    in_cents = (
        reading.cost_unit == "cents" if reading.cost_unit else "cents" in plain_name(heading).split("_")
    )
    is_anthropics = heading.endswith("amount") and "starting_at" in map(plain_name, table.header)
    if is_anthropics and not reading.cost_unit:
        in_cents = True
        warnings.append(f"As in Anthropic's cost API, {heading} is read as cents; --cost-unit chooses.")
    unit = Decimal("0.01") if in_cents else Decimal(1)
    half_step = Decimal(5).scaleb(-places - 1) * unit
    charges = _charges(zip(records, days, (amount * unit for amount in amounts), strict=False), half_step)
    total = sum((each.cost for each in charges.values()), Decimal(0))
    slack = max(half_step * len(amounts), _HALF_A_CENT)
    for cell, amount in zip(undated, amounts[len(records) :], strict=True):
        if amount and abs(amount * unit - total) > slack:
            raise BadCell(
                cell, "has no date, and is not the bill's total; give the line a date, or remove it"
            )
    if empty := [str(each["cost"].line) for each in records if _lacks_its_cost(each)]:
        more = f" and {len(empty) - _MOST_LINES:,} more" if len(empty) > _MOST_LINES else ""
        warnings.append(
            f"The bill's cost is empty, and counts as $0, on line {', '.join(empty[:_MOST_LINES])}{more}."
        )
    if has_local_days(dates):
        warnings.append("The bill's days are not UTC days, so calls near midnight fall on other days in it.")
    with suppress(BadCell):
        stated = [each * unit for each in read_amounts(sums, reading.decimal_mark)]
        if stated and all(abs(each - total) > slack for each in [*stated, sum(stated, Decimal(0))]):
            warnings.append(
                f"The bill's lines add up to {total:,f}, but its total on line {sums[-1].line} differs."
            )
    return Bill(min(days), max(days), charges, warnings)


def _records(table: Table) -> tuple[list[_Record], list[Cell], list[Cell]]:
    """The lines with a date, the amounts that have none, and those that are called totals."""
    records, undated, sums = [], [], []
    width, cost_at = len(table.header), table.positions["cost"]
    for number, cells in table.lines:
        padded = cells + [""] * (width - len(cells))
        record = {role: Cell(number, padded[at]) for role, at in table.positions.items()}
        when, cost = record["date"].text, record["cost"].text
        if any(map(_is_a_sum, (when, _text(record, "model") or _text(record, "service")) if when else cells)):
            sums += [record["cost"]] if _has_digit(cost) else []
            continue
        # Such as a note, or a line of units. A day with no spend still shows how far the bill reaches.
        is_dated = _has_digit(when) and (cost or _text(record, "model"))
        is_a_charge = _has_digit(cost) or (when[:1].isdigit() and len(cells) > 1) or is_dated
        if cells[:width] == table.header or not is_a_charge:
            continue
        if any(cells[width:]) or len(cells) <= cost_at:
            problem = f"starts a line of {len(cells)} cells, where the header has {width}"
            raise BadCell(Cell(number, cells[0]), problem)
        for currency in (padded[at] for at in table.currencies):
            if currency.lower() not in ("", "usd", "$", "us$"):
                raise BadCell(
                    Cell(number, currency), "is not US dollars, as the archive's costs are; convert the bill"
                )
        if when:
            records.append(record)
        else:
            undated.append(record["cost"])
    return records, undated, sums


def _text(record: _Record, role: str) -> str:
    return record[role].text if role in record else ""


def _lacks_its_cost(record: _Record) -> bool:
    """A line with only a date is a day with no spend."""
    return not record["cost"].text and ("model" not in record or bool(record["model"].text))


def _check_is_by_day(records: list[_Record], days: list[date], reading: BillOptions) -> None:
    ended = [
        (each["end"], day)
        for each, day in zip(records, days, strict=True)
        if "end" in each and each["end"].text
    ]
    try:
        ends = read_days([cell for cell, _ in ended], reading.date_order)
    except BadCell:
        return
    for (cell, start), end in zip(ended, ends, strict=True):
        if (end - start).days > 1:
            raise BadCell(cell, f"ends a line that starts on {start}; the bill must be by day")


def _charges(
    lines: Iterable[tuple[_Record, date, Decimal]], half_step: Decimal
) -> dict[tuple[date, str], Charge]:
    by_item: defaultdict[tuple[date, str, str], Charge] = defaultdict(Charge)
    for record, day, amount in lines:
        empty_line = record["cost"].line if _lacks_its_cost(record) else None
        if empty_line or not is_no_amount(record["cost"].text):
            item, kind = _text(record, "model"), _text(record, "kind")
            service = f"{_text(record, 'service')} {_text(record, 'family')}".strip()
            if kind.lower() in ("tax", "credit", "refund") and (item or service):
                item, service = kind, "" if sells_models(f"{service} {item}") else service
            # OpenAI has a line for each kind of token, as in `gpt-4o, output`.
            output = record.get("output_tokens") or (
                record.get("quantity") if item.endswith("output") else None
            )
            counts = _count(record.get("requests")), _count(output)
            by_item[day, service, item].add(Charge("", amount, half_step, 1, *counts, "", empty_line), add)
    charges: defaultdict[tuple[date, str], Charge] = defaultdict(Charge)
    for (day, service, item), part in by_item.items():
        name = model_in(item)
        charge = charges[day, f"{service}: {name}" if service else model_key(name)]
        # The lines for a model's input and for its output tell of the same requests.
        charge.add(part, max if name == charge.name else add)
        charge.name, charge.service = charge.name or name, service
    named: defaultdict[date, Decimal] = defaultdict(Decimal)
    for (day, model), charge in charges.items():
        named[day] += charge.cost if model else 0
    # A line with a date and no model may be that day's subtotal.
    return {
        key: each for key, each in charges.items() if key[1] or not each.cost or each.cost != named[key[0]]
    }


def _count(cell: Cell | None) -> int | None:
    """Counts only help to name a gap's cause, so one that cannot be read is passed over."""
    try:
        return int(re.sub(r"[.,]0{1,2}$|[.,'\s](?=\d{3})", "", cell.text)) if cell else None
    except ValueError:
        return None
