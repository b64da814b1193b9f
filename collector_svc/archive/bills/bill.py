"""A provider's export of costs, as a sum for each day and model."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from pathlib import Path

import charset_normalizer

from collector_svc.archive.bills.cells import BadCell, Cell, is_no_amount, read_amounts, read_days
from collector_svc.archive.bills.columns import Table, find_table, plain_name
from collector_svc.archive.bills.model_names import model_in, model_key
from collector_svc.settings.errors import UserError
from collector_svc.settings.types import MIB

MAX_BYTES = 256 * MIB
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_is_a_sum = re.compile(r"\b(?:(?:sub)?totals?|sum|summe|gesamt)\b", re.IGNORECASE).search
_has_digit = re.compile(r"\d").search
_names_a_currency = re.compile(r"[€£¥₹]|(?:^|_)(?:eur|gbp|jpy|inr|cad|aud|chf|cny|brl)(?:_|$)").search

_Record = dict[str, Cell]


@dataclass(frozen=True)
class Reading:
    """What the user has said of the file."""

    columns: dict[str, str] = field(default_factory=dict)
    date_order: str | None = None
    decimal_mark: str | None = None


@dataclass
class Charge:
    name: str = ""  # as the bill has it
    cost: Decimal = Decimal(0)
    rounding: Decimal = Decimal(0)  # how far its lines' rounding may have moved it
    requests: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Bill:
    first_day: date
    last_day: date
    charges: dict[tuple[date, str], Charge]  # by day and `model_key`

    @property
    def names_models(self) -> bool:
        return any(model for _, model in self.charges)


def read_bill(path: Path, reading: Reading) -> Bill:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // MIB} MiB; export it by day and model")
    text = str(charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best() or "\0")
    if data and ("\0" in text or data.startswith((b"PK\x03", b"%PDF"))):
        raise UserError(f"{path} is not a text file; save it as CSV")
    table = find_table(text if data else "", str(path), reading.columns)
    try:
        return _bill(table, reading, path)
    except BadCell as error:
        raise UserError(f"{path}:{error}") from None


def _bill(table: Table, reading: Reading, path: Path) -> Bill:
    heading = table.header[table.positions["cost"]]
    if _names_a_currency(heading) or _names_a_currency(plain_name(heading)):
        raise UserError(
            f"{path}: {heading} is not in US dollars, as the archive's costs are; convert the column"
        )
    records, undated = _records(table)
    if not records:
        raise UserError(f"{path} has a header, but no line with a date")
    days = read_days([each["date"] for each in records], reading.date_order)
    amounts = read_amounts([*(each["cost"] for each in records), *undated], reading.decimal_mark)
    # Spreadsheets drop trailing zeros, so the longest fraction tells how the column was rounded.
    places = max(2, *(-int(each.as_tuple().exponent) for each in amounts if each), 0)
    half_step = Decimal(5).scaleb(-places - 1)
    total = sum(amounts[: len(records)])
    for cell, amount in zip(undated, amounts[len(records) :], strict=True):
        if amount and abs(amount - total) > half_step * len(amounts):
            raise BadCell(
                cell, "has no date, and is not the bill's total; give the line a date, or remove it"
            )
    unit = Decimal("0.01") if "cents" in plain_name(heading).split("_") else 1
    charges: defaultdict[tuple[date, str], Charge] = defaultdict(Charge)
    items = {record["model"].text if "model" in record else "" for record in records}
    models = {item: (name := model_in(item), model_key(name)) for item in items}
    for record, day, amount in zip(records, days, amounts, strict=False):
        if not is_no_amount(record["cost"].text):
            item = record["model"].text if "model" in record else ""
            name, key = models[item]
            charge = charges[day, key]
            charge.name = charge.name or name
            charge.cost, charge.rounding = charge.cost + amount * unit, charge.rounding + half_step * unit
            _add_counts(charge, record, item)
    return Bill(min(days), max(days), dict(charges))


def _records(table: Table) -> tuple[list[_Record], list[Cell]]:
    """The lines with a date, and the amounts that have none. Sums, notes and repeated headers are left out."""
    records, undated = [], []
    width, cost_at = len(table.header), table.positions["cost"]
    for number, cells in table.lines:
        padded = cells + [""] * (width - len(cells))
        record = {role: Cell(number, padded[at]) for role, at in table.positions.items()}
        when, cost = record["date"].text, record["cost"].text
        labels = [each.text for role, each in record.items() if role in ("date", "model")] if when else cells
        if cells[:width] == table.header or any(map(_is_a_sum, labels)):
            continue
        # Such as a note, or a line of units. A day with no spend still shows how far the bill reaches.
        if not (_has_digit(cost) or (when[:1].isdigit() and len(cells) > 1) or (_has_digit(when) and cost)):
            continue
        if any(cells[width:]) or len(cells) <= cost_at:
            problem = f"starts a line of {len(cells)} cells, where the header has {width}"
            raise BadCell(Cell(number, cells[0]), problem)
        if "currency" in record and record["currency"].text.lower() not in ("", "usd", "$", "us$"):
            raise BadCell(
                record["currency"], "is not US dollars, as the archive's costs are; convert the column"
            )
        if when:
            records.append(record)
        else:
            undated.append(record["cost"])
    return records, undated


def _add_counts(charge: Charge, record: _Record, item: str) -> None:
    """They only help to name a gap's cause, so one that cannot be read is passed over."""
    # OpenAI has a line for each kind of token, as in `gpt-4o, output`.
    output = record.get("output_tokens") or (record.get("quantity") if item.endswith("output") else None)
    for name, cell in (("requests", record.get("requests")), ("output_tokens", output)):
        if cell:
            with suppress(ValueError):
                count = int(re.sub(r"[.,]0{1,2}$|[.,'\s](?=\d{3})", "", cell.text))
                setattr(charge, name, (getattr(charge, name) or 0) + count)
