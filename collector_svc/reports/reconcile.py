"""Recorded spend beside a provider's bill, by day and model."""

import math
from collections import defaultdict
from datetime import date, datetime, time
from operator import add
from typing import Any

from collector_svc.archive.interface import TOTAL_COST
from collector_svc.archive.session import Session
from collector_svc.record.stored_run import Row
from collector_svc.reports.bills.bill import Bill, Charge
from collector_svc.reports.bills.causes import Pair, Recorded, cause_of
from collector_svc.reports.bills.model_names import ModelFinder, model_key, sells_models
from collector_svc.reports.coverage import DAY, extent_of_spend, warn_if_spend_is_cut
from collector_svc.reports.groupings import spend_for
from collector_svc.reports.model import NONE, Section, Unit, Window, show
from collector_svc.reports.spend import ESTIMATED_COST, calls_where
from collector_svc.settings.errors import UserError

_MOST_SERVICES = 10  # that a note names
_COLUMNS: dict[str, Unit] = {
    "day": "text",
    "model": "text",
    "calls": "count",
    "recorded": "usd",
    "billed": "usd",
    "gap": "usd",
    "cause": "text",
}


def period_of(bill: Bill, asked: Window) -> Window:
    """The bill's days, unless others were asked for."""
    if any(each and each.time() != time() for each in (asked.since, asked.until)):
        raise UserError("a bill is by day, so give --since and --until as dates")
    first, last = (datetime.combine(day, time()) for day in (bill.first_day, bill.last_day))
    window = Window(asked.since or first, asked.until or last + DAY)
    if (asked.since and asked.since > last) or (asked.until and asked.until <= first):
        raise UserError(f"the bill runs from {bill.first_day} to {bill.last_day}, outside that period")
    return window


def reconcile(
    session: Session, window: Window, bill: Bill, providers: list[str], tolerance: float
) -> tuple[Section, bool]:
    """Also says whether the gaps are within the tolerance. Gaps of opposite sign do not cancel out."""
    warn_if_spend_is_cut(session, window)
    for warning in bill.warnings:
        session.warn(warning)
    calls = _calls(session, window)
    charges, left_out = _by_model(bill, window, calls)
    recorded, notes = _recorded(calls, charges, providers)
    if left_out:
        names = ", ".join(sorted(left_out)[:_MOST_SERVICES]) + ", and more" * (len(left_out) > _MOST_SERVICES)
        notes.append(f"{show(math.fsum(left_out.values()), 'usd')} for other services is left out: {names}.")
    unnamed = NONE if any(model for _, model in charges) else "(all)"
    by_model: defaultdict[str, dict[date, Pair]] = defaultdict(dict)
    for day, model in charges.keys() | recorded.keys():
        by_model[model][day] = Pair(day, recorded.get((day, model)), charges.get((day, model)))
    extent = extent_of_spend(session)
    rows: list[tuple[Any, ...]] = []
    for days in by_model.values():
        for pair in days.values():
            ours, billed = pair.ours or Recorded(), pair.billed
            name = (billed and billed.name) or ours.name or unnamed
            is_covered = extent is not None and extent[0].date() <= pair.day <= extent[1].date()
            amounts = (
                round(ours.cost, 12),
                float(billed.cost) if billed else 0.0,
                0.0 if pair.agrees else pair.gap,
            )
            rows.append((str(pair.day), name, ours.calls, *amounts, cause_of(pair, days, is_covered)))
    rows.sort()
    ours_total, billed_total = (math.fsum(row[at] for row in rows) for at in (3, 4))
    gaps = math.fsum(abs(row[5]) for row in rows)
    is_within = gaps <= tolerance * abs(billed_total) + 1e-9
    share = f", or {gaps / abs(billed_total):.2%} of the bill" if billed_total else ""
    verdict = (
        f"The gaps add up to {show(gaps, 'usd')}{share}, which is {'within' if is_within else 'past'} "
        f"the tolerance of {tolerance * 100:g}%."
        if gaps
        else "Every line agrees, to within the bill's own rounding."
    )
    summary = f"Recorded {show(ours_total, 'usd')}, billed {show(billed_total, 'usd')}. {verdict}"
    return Section(
        "Recorded spend and the bill", _COLUMNS, rows, [summary, *notes], needs_its_notes=True
    ), is_within


def _calls(session: Session, window: Window) -> list[Row]:
    return session.rows(
        f"""SELECT start_time::DATE AS day, coalesce(provider, '{NONE}') AS provider, coalesce(model, '') AS model,
                coalesce(request_model, '') AS request_model, coalesce({TOTAL_COST}, 0) AS cost,
                {calls_where("is_call")} AS calls, {calls_where("unpriced IS NOT NULL")} AS unpriced_calls,
                {calls_where("estimated IS NOT NULL")} AS estimated_calls, {ESTIMATED_COST} AS estimated_cost,
                coalesce(sum(input_tokens), 0) AS input, coalesce(sum(cache_read_tokens), 0) AS cached,
                coalesce(sum(output_tokens), 0) AS output
            FROM {spend_for(session, window, ())} WHERE {window.sql} GROUP BY ALL ORDER BY ALL"""
    )


def _by_model(
    bill: Bill, window: Window, calls: list[Row]
) -> tuple[dict[tuple[date, str], Charge], dict[str, float]]:
    """The period's charges by day and model, and the cost of each service that sells no model."""
    assert window.since
    assert window.until
    names = {model_key(row[name]): row[name] for name in ("request_model", "model") for row in calls}
    finder = ModelFinder(names)
    found = {
        line: finder.find(*line) for line in {(each.name, each.service) for each in bill.charges.values()}
    }
    # One word of a model's name may stand in any line by chance, as `v3` does in a machine's.
    sellers = {
        service
        for (name, service), key in found.items()
        if " " in (key or "") or sells_models(f"{service} {name}")
    }
    charges: dict[tuple[date, str], Charge] = {}
    left_out: defaultdict[str, float] = defaultdict(float)
    for (day, own_key), line in bill.charges.items():
        if not window.since.date() <= day < window.until.date():
            continue
        if line.service and line.service not in sellers:
            left_out[line.service] += float(line.cost)
            continue
        key = found[line.name, line.service]
        if key in names:
            name = line.name if key == own_key else names[key]
        elif line.name or any(map(str.isdigit, line.service)):  # a version is a model's
            key, name = own_key, ": ".join(filter(None, (line.service, line.name)))
        else:
            key, name = "", line.service
        # The lines for a model's input and for its output tell of the same requests.
        charges.setdefault((day, key), Charge(name)).add(line, add if key == own_key else max)
    return charges, left_out


def _recorded(
    rows: list[Row], charges: dict[tuple[date, str], Charge], providers: list[str]
) -> tuple[dict[tuple[date, str], Recorded], list[str]]:
    billed = {model for _, model in charges if model}
    # A line that names only a service stands for the calls that have no line of their own.
    has_rest = not billed or any(each.name for (_, model), each in charges.items() if not model)
    for row in rows:
        keys = [model_key(row[name]) for name in ("model", "request_model")]
        row["key"] = next((key for key in keys if key in billed), "" if has_rest else keys[0])
    chosen = _providers_on_the_bill(rows, billed, providers)
    recorded: defaultdict[tuple[date, str], Recorded] = defaultdict(Recorded)
    for row in (row for row in rows if row["provider"] in chosen):
        own = recorded[row["day"], row["key"]]
        own.name = own.name or (row["model"] if billed else "")
        for name in ("cost", "calls", "unpriced_calls", "estimated_calls", "estimated_cost"):
            setattr(own, name, getattr(own, name) + row[name])
        added = row["input"] - row["cached"], row["cached"], row["output"]
        own.tokens = [count + more for count, more in zip(own.tokens, added, strict=True)]
    notes = [f"The bill is compared with calls to {', '.join(sorted(chosen))}."] if chosen else []
    if others := sorted({row["provider"] for row in rows} - chosen):
        left_out = math.fsum(row["cost"] for row in rows if row["provider"] in others)
        notes.append(f"{show(left_out, 'usd')} with {', '.join(others)} is left out; --provider chooses.")
    return dict(recorded), notes


def _providers_on_the_bill(rows: list[Row], billed: set[str], named: list[str]) -> set[str]:
    known = {row["provider"] for row in rows}
    if named:
        chosen = {
            each for each in known for name in named if f"{each}.".startswith(f"{name.strip().lower()}.")
        }
        if known and not chosen:
            raise UserError(
                f"--provider: the period has calls to {', '.join(sorted(known))}, and to no other"
            )
        return chosen
    sellers: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row["key"] in billed or not billed:
            sellers[row["key"]].add(row["provider"])
    for key, rivals in sellers.items():
        # `gcp.gemini` and `gcp.vertex_ai` may be two libraries' names for one seller.
        if len({each.partition(".")[0] for each in rivals - {NONE}}) > 1:
            what = (
                next(row["model"] for row in rows if row["key"] == key) if billed else "The period's traffic"
            )
            raise UserError(
                f"{what} was served by {' and '.join(sorted(rivals))}; say whose bill this is with --provider"
            )
    # With no model in common, all that was recorded is shown beside the bill.
    return set().union(*sellers.values()) or known
