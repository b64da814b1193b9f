"""The pages that are made of reports: the overview, spend, a comparison and the policy."""

import io
import math
from typing import Any

from collector_svc.archive.interface import Among
from collector_svc.archive.session import Session
from collector_svc.archive.tables import SPANS
from collector_svc.console.visit import Download, Page, Visit
from collector_svc.inspect.schema_report import outcomes_by_policy
from collector_svc.reports.compare import NOT_ENOUGH, common_values, worse_measures
from collector_svc.reports.deployments import deployments
from collector_svc.reports.groupings import spend_groupings
from collector_svc.reports.model import Section, now
from collector_svc.reports.text_formats import write_csv

_SPANS_FOR_KEYS = 20_000
# Whoever signs must see these, even before the application has sent them.
_ALWAYS_LISTED = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.tool.call.arguments", "user.id")


def _column(section: Section, name: str) -> list[Any]:
    at = list(section.columns).index(name)
    return [row[at] or 0 for row in section.plain()]


def overview(visit: Visit) -> Page:
    with visit.read(visit.window) as session:
        spend = visit.report(session, "spend", by="model", period=visit.period)
        errors = visit.report(session, "errors", period=visit.period)
        slo = visit.report(session, "slo")
        feedback = visit.report(session, "quality", period=visit.period)
        versions = visit.report(session, "quality", by="prompt_version")
        deployed = deployments(session, visit.window, visit.period)
    actual = {row[0]: row[list(slo.columns).index("actual")] for row in slo.plain()}
    runs, disliked = sum(_column(errors, "runs")), sum(value for *_, value in feedback.charts[0].values)
    tiles = [
        ("Spend", math.fsum(_column(spend, "cost")), "usd", visit.url("/spend")),
        ("Runs", runs, "count", visit.url("/runs")),
        ("Runs that failed", actual["errors"], "share", visit.url("/runs", only="failed")),
        ("Wrong answers", actual["correctness"], "share", visit.url("/runs", error="content_error")),
        ("Negative feedback", disliked / (runs or 1), "share", visit.url("/runs", only="disliked")),
    ]
    marks: dict[str, str] = {}
    for each in deployed:
        marks[each.period] = f"{marks[each.period]}, {each.version}" if each.period in marks else each.version
    sections = {"spend": spend, "errors": errors, "slo": slo, "feedback": feedback}
    return Page(
        "overview.html",
        sections | {"versions": versions, "tiles": tiles, "deployed": deployed, "marks": marks},
    )


def spend(visit: Visit) -> Page | Download:
    by = visit.given.get("by", "model")
    with visit.read(visit.window) as session:
        total = visit.report(session, "spend", by=by)
        if visit.given.get("format") == "csv":
            write_csv(out := io.StringIO(), list(total.columns), total.plain())
            return Download("spend.csv", "text/csv", out.getvalue())
        wanted = {"changes": visit.window.since, "budgets": visit.archive.config.budgets()}
        others = [visit.report(session, kind) for kind in wanted if wanted[kind] and total.rows]
        groupings = spend_groupings(session.options)
    doubts = {name: sum(_column(total, f"{name}_calls")) for name in ("unpriced", "estimated")}
    values = {"by": by, "total": total, "others": others, "groupings": groupings, "doubts": doubts}
    return Page("spend.html", values)


def compare(visit: Visit) -> Page:
    by, values = visit.given.get("by", "prompt_version"), dict[str, Any]()
    with visit.read(visit.window) as session:
        known = common_values(session, visit.window, by)
        first, second = (visit.given.get(key) for key in "ab")
        if not (first and second and {first, second} & set(known)) and len(known) > 1:
            first, second = known[-2:]
        if first and second and first != second:
            section = visit.report(session, "compare", first, second, by=by)
            values = {"comparison": section, "worse": _worse(visit, section), "extra": _extra_cost(section)}
        groupings = spend_groupings(session.options)
    return Page(
        "compare.html", values | {"by": by, "a": first, "b": second, "known": known, "groupings": groupings}
    )


def _worse(visit: Visit, section: Section) -> list[str] | None:
    if section.rows[2][-1] == NOT_ENOUGH:
        return None
    return worse_measures(section, visit.archive.config.errors.lower_is_better)


def _extra_cost(section: Section) -> float | None:
    _, (_, _, runs, *_), (_, _, _, change, *_) = (row for row in section.plain() if row[0] == "cost per run")
    return None if change is None else float(runs * change)


def policy(visit: Visit) -> Page:
    with visit.read() as session:
        keys = _recent_keys(session)
    config = visit.archive.config
    own = (key for each in config.redactions.values() for key in each.own_fields)
    policies = list(outcomes_by_policy(config, config.exporters, [*_ALWAYS_LISTED, *keys, *own]))
    return Page("policy.html", {"policies": policies, "today": now()})


def _recent_keys(session: Session) -> list[str]:
    """They have passed redaction, so none was built from data."""
    spans = session.stored(SPANS, Among(most=_SPANS_FOR_KEYS))
    recent = f"SELECT attributes, resource FROM {spans} ORDER BY start_time DESC LIMIT {_SPANS_FOR_KEYS}"
    keys = "unnest(json_keys(attributes) || json_keys(resource))"
    found = session.tuples(
        f"SELECT DISTINCT regexp_replace({keys}, '\\.\\d+\\b', '.*', 'g') FROM ({recent}) LIMIT 2000"
    )
    return [key for (key,) in found if not key.startswith("collector.")]
