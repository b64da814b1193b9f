"""Spend by any grouping and period."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from collector_svc.archive.interface import TOTAL_COST, UNITS
from collector_svc.archive.session import Session
from collector_svc.genai.facts import Usage
from collector_svc.genai.units import COMPACTION, COUNTED
from collector_svc.processors.cost.price_book import PriceBook, spellings
from collector_svc.processors.cost.price_file import Multiplier, OwnPrices, PriceFile
from collector_svc.processors.cost.rates import round_usd
from collector_svc.record.stored_run import Row
from collector_svc.record.summary import EVALUATE
from collector_svc.reports.groupings import spend_for, spend_grouping_sql
from collector_svc.reports.model import (
    EXPIRED,
    MAX_ROWS,
    PERIODS,
    Chart,
    Section,
    Unit,
    Window,
    show,
)

_COUNTS = ("input_tokens", "output_tokens", *UNITS)
_is_list_price = re.compile(r"genai-prices:[^+]*").fullmatch  # after a + stands the file that scaled it


def add_other_prices(
    section: Section, session: Session, window: Window, groups: list[str], file: PriceFile
) -> None:
    """Adds two columns to a section of spend, whose rows start with the values of `groups`."""
    PriceBook(file)  # it refuses a multiplier that could never fit
    prices, costs = OwnPrices(file), defaultdict[tuple[str, ...], list[float]](list)
    calls = Counter[str]()
    for row in _usage(session, window, groups, file):
        cost, doubt = _priced(row, prices, file.multipliers or [])
        calls[doubt] += row["records"]
        if cost is not None:
            costs[tuple(row["keys"])].append(cost)
    recorded = list(section.columns).index("cost")
    others = [
        round_usd(math.fsum(each)) if (each := costs.get(row[: len(groups)])) else None
        for row in section.rows
    ]
    section.columns |= {"repriced_cost": "usd", "difference": "usd"}
    section.rows = [
        (*row, other, None if other is None else round(other - (row[recorded] or 0), 12))
        for row, other in zip(section.rows, others, strict=True)
    ]
    section.needs_its_notes = True
    total = math.fsum(filter(None, others))
    section.notes.append(f"At the prices of {prices.version} it would be {show(total, 'usd')}.")
    section.notes += [f"{count:,} calls {doubt}." for doubt, count in calls.items() if doubt]


def _usage(session: Session, window: Window, groups: list[str], file: PriceFile) -> Iterator[Row]:
    """Sums of calls that the file gives one price."""
    edges = sorted({0, *(tier.above for entry in file.models for tier in entry.tiers)})

    def edge_below(length: str) -> str:
        return f"coalesce(list_max(list_filter({edges}, lambda edge: edge < {length})), 0)"

    yield from session.rows(
        f"""SELECT [{", ".join(groups)}] AS keys, start_time::DATE AS day, provider, model, request_model,
                service_tier, price_version, is_call, input_tokens IS NOT NULL AS has_usage,
                {UNITS[0]} IS NOT NULL AS has_units,
                {edge_below("shortest_input")} AS above, {edge_below("longest_input")} AS longest_above,
                sum(records) AS records, {TOTAL_COST} AS cost,
                [{", ".join(f"coalesce(sum({name}), 0)::DOUBLE" for name in _COUNTS)}] AS counts
            FROM {session.spend_within(window.since, window.until)} WHERE {window.sql} GROUP BY ALL"""
    )


def _priced(row: Row, prices: OwnPrices, multipliers: list[Multiplier]) -> tuple[float | None, str]:
    """The cost, and what is to be said of it."""
    if not row["has_usage"]:
        return row["cost"], "" if row["cost"] is None else "have no usage, and keep their recorded cost"
    provider, names = row["provider"] or "", spellings(row["model"], row["request_model"])
    price = prices.find((provider, provider), names, row["service_tier"] or "", row["day"])
    counts = {COUNTED[name]: count for name, count in zip(_COUNTS, row["counts"], strict=True)}
    for part, whole in COMPACTION.items():  # the archive's input and output include it
        counts[whole] -= counts[part]
    if price:
        first, last = (
            next(tier for tier in reversed(price.tiers) if tier.above <= (row[edge] if row["is_call"] else 0))
            for edge in ("above", "longest_above")
        )
        flat = replace(price, tiers=(first,), per_call=price.per_call * row["records"])
        if (cost := flat.of(Usage.of(counts), one_call=False)) is not None:
            if not row["has_units"]:
                return cost, "were archived without their cached tokens, and are priced as if they had none"
            return (
                cost,
                "" if first is last else "are in totals that span a tier, and are priced at the lower one",
            )
    fitting = [each for each in multipliers if each.fits(provider, names, None)]
    if price or not fitting or row["cost"] is None:
        return row["cost"], "have no price in the file, and keep their recorded cost"
    if not _is_list_price(row["price_version"] or ""):
        return row["cost"], "were not recorded at the plain list price, and keep their recorded cost"
    cost = row["cost"] * math.prod(each.factor for each in fitting if not each.address)
    lacks_address = any(each.address for each in fitting)
    return cost, "are priced without the multipliers that need their address" if lacks_address else ""


def cost_where(condition: str) -> str:
    return f"coalesce(sum(picodollars) FILTER ({condition}), 0)::DOUBLE / 1e12"


def calls_where(condition: str) -> str:
    return f"coalesce(sum(records) FILTER ({condition}), 0)"


ESTIMATED_COST = cost_where("estimated IS NOT NULL")
_EVALUATION_COST = cost_where(f"operation = '{EVALUATE}' AND nth = 1")
_MEASURES: dict[str, tuple[Unit, str]] = {
    # Each digest counts once, for the number of runs that it stands for. That number is in the low bits.
    "runs": ("count", f"(sum(DISTINCT run::HUGEINT * {2**32} + runs) % {2**32})::BIGINT"),
    "calls": ("count", calls_where("is_call AND nth = 1")),
    "unpriced_calls": ("count", calls_where("unpriced IS NOT NULL AND nth = 1")),
    "input_tokens": ("count", "coalesce(sum(input_tokens) FILTER (nth = 1), 0)"),
    "output_tokens": ("count", "coalesce(sum(output_tokens) FILTER (nth = 1), 0)"),
    "cost": ("usd", "(sum(picodollars) FILTER (nth = 1))::DOUBLE / 1e12"),
    "estimated_calls": ("count", calls_where("estimated IS NOT NULL AND nth = 1")),
}
# A row for each run of a daily total, since DuckDB can count those on disk but gathers a list in memory.
_BY_RUN = "(SELECT *, unnest(run_digests) AS run, generate_subscripts(run_digests, 1) AS nth FROM {})"


def spend(
    session: Session, window: Window, by: list[str], period: str | None, prices: PriceFile | None = None
) -> Section:
    period = period or next((name for name in by if name in PERIODS), None)
    by = [name for name in by if name != period]
    keys = [period, *by] if period else by
    groups = [spend_grouping_sql(session, key) for key in keys]
    columns = [*groups, *(sql for _, sql in _MEASURES.values())]
    order = [
        *(["1"] if period else []),
        f"{len(columns) - 1} DESC NULLS LAST",
        *map(str, range(1, len(keys) + 1)),
    ]
    found = session.tuples(
        f"SELECT {', '.join(columns)}, {_EVALUATION_COST}, {cost_where('estimated IS NOT NULL AND nth = 1')} "
        f"FROM {_BY_RUN.format(spend_for(session, window, keys))} WHERE {window.sql} "
        f"GROUP BY ALL ORDER BY {', '.join(order)} LIMIT {MAX_ROWS + 1}"
    )
    rows = [row[:-2] for row in found]
    total, unpriced = math.fsum(row[-2] or 0 for row in rows), sum(row[len(keys) + 2] for row in rows)
    notes = [f"Total {show(total, 'usd')}, sampled-out runs included."]
    if unpriced:
        notes[0] += f" {unpriced:,} calls have no price and are not in it."
    if guessed := sum(row[-1] for row in rows):
        share = math.fsum(row[-1] for row in found)
        notes[0] += f" {show(share, 'usd')} of it, for {guessed:,} calls, is estimated."
    if judging := math.fsum(row[-2] for row in found):
        notes[0] += f" {show(judging, 'usd')} of it went on evaluation, and not on the application."
    if any(EXPIRED in row[: len(keys)] for row in rows):
        notes.append(
            f"{EXPIRED} is spend past the archive's retention, whose daily totals lack that grouping."
        )
    values = [
        (row[0] if period else "", " · ".join(row[bool(period) : len(keys)]) or "spend", row[-2] or 0)
        for row in rows
    ]
    title = f"Spend by {' and '.join(keys)}"
    chart = Chart(
        title, "usd", values if period else [(name, "", cost) for _, name, cost in values], bool(period)
    )
    units: dict[str, Unit] = {f"{key} (attribute)" if key in _MEASURES else key: "text" for key in keys}
    section = Section(
        title, units | {name: unit for name, (unit, _) in _MEASURES.items()}, rows, notes, [chart]
    )
    if prices:
        add_other_prices(section, session, window, groups, prices)
    return section
