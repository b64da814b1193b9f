"""Finds a bill's header, and the columns that it has for each thing."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from collector_svc.settings.errors import UserError

MAX_TITLE_LINES = 50

# Each line is a rank. The first rank that a header has is taken, and two columns of one rank are a question.
_NAMES = {
    "date": (
        "date day usage_date usage_day charge_period_start",
        "start_time_iso usage_start_time usage_start_date line_item_usage_start_date starting_at start_date",
        "start_time timestamp time created_at created period",
    ),
    "model": (
        "model model_name model_id",
        "model_version model_permaslug snapshot_id slug",
        "line_item",
        "sku_description meter meter_name description item",
        "usage_type line_item_usage_type charge_description",
    ),
    "service": (
        "service service_name service_description meter_category product_name product_product_name",
        "line_item_product_code",
    ),
    "family": ("meter_sub_category meter_subcategory",),
    "kind": ("charge_type charge_category line_item_line_item_type cost_type",),
    "cost": (
        "cost costs total_cost cost_total billed_cost amount amount_value spend charge charges usd",
        "total total_amount unblended_cost line_item_unblended_cost cost_in_billing_currency pre_tax_cost price",
        "cost_in unrounded_subtotal",
        "subtotal",
        "usage",
    ),
    "end": (
        "end_time_iso end_date usage_end_date usage_end_time ending_at charge_period_end period_end",
        "end_time end",
    ),
    "requests": ("requests calls num_model_requests request_count n_requests",),
    "output_tokens": ("output_tokens completion_tokens usage_output_tokens tokens_completion",),
    "quantity": ("quantity",),
}
REQUIRED = ("date", "model", "cost")

_is_in_dollars = re.compile(r"usd|\$", re.IGNORECASE).search
_DOLLARS = "($)"

_is_a_currency = re.compile(r"(?:amount_|billing_|line_item_)?currency(?:_code)?").fullmatch
Line = tuple[int, list[str]]  # its number, and its cells


@dataclass(frozen=True)
class Table:
    header: list[str]
    positions: dict[str, int]  # by the keys of `_NAMES`
    currencies: list[int]  # the columns that may say what the cost is in
    title: str  # what stands above the header
    lines: Iterator[Line]


def plain_name(name: str) -> str:
    """`Usage Date (UTC)`, `UsageDate` and `usage_date` are one name."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return "_".join([word for word in words if word not in ("utc", "usd", "data", "results")] or words)


def find_table(text: str, name: str, chosen: dict[str, str]) -> Table:
    """`chosen` has the columns that the user named."""
    best: tuple[tuple[int, int], list[str]] = (-1, 0), []
    for delimiter in ",;\t|":
        lines = _lines(text, delimiter, name)
        title = ""
        for _, cells in islice(lines, MAX_TITLE_LINES):
            if _has_a_column_for_each_item(cells) and not chosen:
                role = "service" if _candidates("service", cells, None) else "model"
                positions = {"date": 0, role: 1, "cost": 2}
                return Table(list(positions), positions, [], "", _unfolded(cells, lines))
            found = {role: _candidates(role, cells, chosen.get(role)) for role in _NAMES}
            if found["date"] and found["cost"] and (found["model"] or "model" not in chosen):
                # Beside a column of models, a service is one of the user's own.
                if any("model" in plain_name(cells[at]) for at in found["model"]):
                    found["service"] = []
                positions = _one_of_each(found, cells, name)
                currencies = [at for at, each in enumerate(cells) if _is_a_currency(plain_name(each))]
                if _is_in_dollars(cells[positions["cost"]]):
                    currencies, title = [], ""
                return Table(cells, positions, currencies, title, lines)
            title += f" {' '.join(cells)}"
            score = sum(bool(found[role]) for role in REQUIRED), len(cells)
            best = max(best, (score, cells), key=lambda each: each[0])
    cells = best[1]
    if not cells:
        raise UserError(f"{name} is empty")
    role = next(
        role
        for role in ("date", "cost", "model")
        if not _candidates(role, cells, chosen.get(role)) and (role != "model" or role in chosen)
    )
    lacking = f"no column named {chosen[role]}" if role in chosen else f"no {role} column that is known"
    known = ", ".join(each[:40] for each in cells[:40] if each)
    raise UserError(f"{name} has {lacking}; name one with --{role}-column. It has: {known}")


def _has_a_column_for_each_item(cells: list[str]) -> bool:
    """As in AWS Cost Explorer, whose first heading says what the others are, though dates stand below it."""
    are_amounts = len(cells) > 2 and all(each.endswith(_DOLLARS) for each in cells[1:])
    return are_amounts and not _candidates("date", cells, None)


def _unfolded(header: list[str], lines: Iterator[Line]) -> Iterator[Line]:
    for number, (day, *amounts) in lines:
        for item, amount in zip(header[1:], amounts, strict=False):
            if amount:
                yield number, [day, item.removesuffix(_DOLLARS).strip(), amount]


def _lines(text: str, delimiter: str, name: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            # A spreadsheet keeps a cell as text with a leading apostrophe, or by making it a formula.
            cells = [re.sub(r"""^'|^="(.*)"$""", r"\1", each.strip("\ufeff\u200b").strip()) for each in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{name}:{reader.line_num}: not CSV ({error}); is a quote left open?") from None


def _candidates(role: str, cells: list[str], chosen: str | None) -> list[int]:
    if chosen in cells:
        return [at for at, cell in enumerate(cells) if cell == chosen]
    names = list(map(plain_name, cells))
    ranks = [[plain_name(chosen)]] if chosen else map(str.split, _NAMES[role])
    return next(filter(None, ([at for at, name in enumerate(names) if name in rank] for rank in ranks)), [])


def _one_of_each(found: dict[str, list[int]], cells: list[str], name: str) -> dict[str, int]:
    # Beside a cost in the account's own currency, some bills have it in dollars.
    in_dollars = [at for at in found["cost"] if _is_in_dollars(cells[at])]
    if len(in_dollars) == 1 and len({plain_name(cells[at]) for at in found["cost"]}) == 1:
        found = found | {"cost": in_dollars}
    for role in REQUIRED:
        if len(found[role]) > 1:
            rivals = " and ".join(cells[at] for at in found[role])
            raise UserError(f"{name}: the {role} could be in {rivals}; name one with --{role}-column")
    return {role: positions[0] for role, positions in found.items() if len(positions) == 1}
