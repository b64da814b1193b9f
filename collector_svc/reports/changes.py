"""Why spend differs from the period before.

The earlier period is changed into the later one cause by cause, so the steps add up to the difference.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from typing import Any

from collector_svc.archive.session import Session
from collector_svc.genai.facts import Facts
from collector_svc.genai.units import COUNTED, UNITS
from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.processors.cost.rates import make_rates
from collector_svc.record.stored_run import Row
from collector_svc.reports.coverage import warn_if_spend_is_cut
from collector_svc.reports.groupings import spend_for, spend_grouping_sql
from collector_svc.reports.model import Amount, Chart, Section, Unit, Window, now, show
from collector_svc.settings.errors import UserError

# Each cause, in the order of the steps, with the figure that is shown for it.
_CAUSES: dict[str, tuple[str, Unit]] = {
    "volume": ("calls", "count"),
    "model mix": ("share of calls", "share"),
    "prompt length": ("input tokens a call", "count"),
    "cache hits": ("share of input from the cache", "share"),
    "output length": ("output tokens a call", "count"),
    "other usage": ("", "count"),
    "price": ("", "count"),
}
_COLUMNS: dict[str, Unit] = {
    "cause": "text",
    "change": "usd",
    "mostly": "text",
    "measure": "text",
    "before": "count",
    "after": "count",
}
# For a model that no list has. Only the proportions matter.
_USUAL_RATES = make_rates(0, {"input": 1, "output": 4, "cache_read": 0.1}).extra
_INPUT = {name for name, unit in UNITS.items() if "input" in (name, *unit.wholes)}
_CACHE = {name for name in _INPUT if name.startswith("cache")}
_TOKENS = {name for name, unit in UNITS.items() if unit.is_tokens}


def changes(session: Session, window: Window, by: list[str], prices: PriceBook) -> Section:
    since, until = window.since, window.until or now()
    if since is None or since >= until or until - since > since - datetime(1970, 1, 1):
        raise UserError("changes compares a period with the one before it; give one, as in --since 1d")
    is_a_month = window == Window.of_month(since)
    start = (since - timedelta(days=1)).replace(day=1) if is_a_month else since - (until - since)
    session.warn_of_lost_rows(start, until)
    for period in (Window(start, since), window):
        warn_if_spend_is_cut(session, period)
    found = session.rows(
        f"""SELECT [{", ".join(spend_grouping_sql(session, key) for key in by)}] AS keys,
                coalesce(provider, '') AS provider, {spend_grouping_sql(session, "model")} AS model,
                start_time >= TIMESTAMP '{since}' AS is_later, sum(records) AS calls,
                coalesce(sum(picodollars), 0)::DOUBLE / 1e12 AS cost,
                coalesce(sum(records) FILTER (picodollars IS NULL), 0) AS unpriced,
                {", ".join(f"coalesce(sum({column}), 0)::DOUBLE AS {name}" for column, name in COUNTED.items())}
            FROM {spend_for(session, Window(start, until), by if since.time() == time() else ["hour"])}
            WHERE {Window(start, until).sql} AND coalesce(input_tokens, picodollars) IS NOT NULL
            GROUP BY ALL ORDER BY ALL"""
    )
    groups: defaultdict[tuple[str, ...], dict[tuple[str, str], list[Row]]] = defaultdict(dict)
    for row in found:
        groups[tuple(row["keys"])].setdefault((row["provider"], row["model"]), []).append(row)
    moment = since.replace(tzinfo=UTC).timestamp() - 1
    rows: list[tuple[Any, ...]] = [
        (*keys, *row) for keys, models in groups.items() for row in _split(models, prices, moment)
    ]
    before, after = (sum(row["cost"] for row in found if row["is_later"] == each) for each in (False, True))
    notes = [
        f"Spend was {show(after, 'usd')} {Window(since, until)}, and {show(before, 'usd')} in the period before, "
        f"{Window(start)}. The changes add up to the difference, {show(after - before, 'usd')}."
    ]
    if unpriced := sum(row["unpriced"] for row in found):
        notes.append(f"{unpriced:,} calls have no price, and count as free.")
    columns: dict[str, Unit] = {f"{key} (attribute)" if key in _COLUMNS else key: "text" for key in by}
    bars = [(" · ".join(row[: len(by) + 1]), "", row[len(by) + 1]) for row in rows]
    title = "Why spend changed"
    chart = Chart(title, "usd", sorted(bars, key=lambda bar: -abs(bar[2])))
    return Section(title, columns | _COLUMNS, rows, notes, [chart], needs_its_notes=True)


def _split(
    models: dict[tuple[str, str], list[Row]], prices: PriceBook, moment: float
) -> Iterator[tuple[Any, ...]]:
    """`models` has each one's sums for the periods in which it was called, the earlier first."""
    calls, costs = Counter[bool](), Counter[bool]()
    for row in (row for rows in models.values() for row in rows):
        calls[row["is_later"]] += row["calls"]
        costs[row["is_later"]] += row["cost"]
    mean = costs[False] / (calls[False] or 1)
    effects: list[list[tuple[float, str, float, float]]] = []
    for (provider, model), rows in models.items():
        old, new = rows[0], rows[-1]
        had, has = 0 if old["is_later"] else old["calls"], new["calls"] if new["is_later"] else 0
        _, price = prices.find(Facts(b"", b"", 0, 0, provider=provider, response_model=model), moment)
        levels = _costs_of_a_call(old, new, price.tiers[0].extra if price else _USUAL_RATES)
        shares = had / (calls[False] or 1), has / (calls[True] or 1)
        # Against the mean, so that the mix is put down to a model that is dearer or cheaper than the rest.
        mix = (has - shares[0] * calls[True]) * (levels[0] - mean)
        steps = [(has - had) * mean, mix] if calls[False] else [has * levels[0], 0]
        steps += [has * (later - earlier) for earlier, later in pairwise(levels)]
        figures = [(had, has), shares, *zip(_figures(old), _figures(new), strict=True)]
        effects.append([(step, model, *pair) for step, pair in zip(steps, figures, strict=True)])
    causes = list(zip(*effects, strict=True))
    # The largest takes what rounding leaves, so that the amounts also add up as they are shown.
    amounts = [round(sum(step for step, *_ in cause), 6) + 0.0 for cause in causes]
    largest = amounts.index(max(amounts, key=abs))
    amounts[largest] = round(amounts[largest] + costs[True] - costs[False] - sum(amounts), 12) + 0.0
    for (name, (figure, unit)), amount, cause in zip(_CAUSES.items(), amounts, causes, strict=True):
        _, model, *pair = max(cause, key=lambda each: each[0] * amount)
        details = (figure, *(Amount(each, unit) for each in pair)) if amount and figure else (None,) * 3
        yield name, amount, model if amount else None, *details


def _costs_of_a_call(old: Row, new: Row, rates: dict[str, float]) -> list[float]:
    """The earlier mean cost, and what it becomes with each cause from prompt length on."""
    was, now_is = ({name: row[name] / row["calls"] for name in UNITS} for row in (old, new))
    # A longer prompt is taken to be cached in the same proportion.
    growth = now_is["input"] / was["input"] if was["input"] else 0
    usages = [was, was | {name: was[name] * growth if name in _CACHE else now_is[name] for name in _INPUT}]
    usages += [was | {name: now_is[name] for name in names} for names in (_INPUT, _TOKENS, UNITS)]
    listed = [sum(count * rates.get(name, 0) for name, count in usage.items()) for usage in usages]
    first, last = old["cost"] / old["calls"], new["cost"] / new["calls"]
    # Scaled to what was paid, so that a standing discount is no change of price.
    return [*(first * each / listed[0] if listed[0] else first for each in listed), last]


def _figures(row: Row) -> tuple[float, ...]:
    calls = row["calls"]
    return row["input"] / calls, row["cache_read"] / (row["input"] or 1), row["output"] / calls, 0, 0
