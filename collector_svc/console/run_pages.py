"""Finding runs, and showing one."""

import re
from collections.abc import Iterator
from typing import Any

from collector_svc.answers.evidence import MAX_EVIDENCE, evidence_of, explanations
from collector_svc.answers.exchanges import exchange_of, why_no_content
from collector_svc.answers.judged import judged_exchange
from collector_svc.archive.interface import is_among, listed, quoted
from collector_svc.archive.session import Session
from collector_svc.archive.tables import PASSES
from collector_svc.console.visit import Page, Redirect, Visit
from collector_svc.genai.coerce import as_data, as_number
from collector_svc.inspect.archives import view_of
from collector_svc.inspect.run_view import in_tree_order
from collector_svc.processors.errors.signatures import CATEGORIES
from collector_svc.record.pseudonyms import PSEUDONYM, Hasher, canonical
from collector_svc.record.stored_run import Row, StoredRun
from collector_svc.reports.groupings import spend_grouping_sql
from collector_svc.settings.errors import UserError

RUNS_A_PAGE, MAX_PAGES = 50, 200
MAX_SPANS, MAX_CALLS = 2000, 50  # that a run's page shows

_CONDITIONS = {
    "tool": "list_contains(tools, {})",
    "error": "{} IN (error_category, error_reason)",
    "violation": "list_contains(violations, {})",
    "prompt_version": "prompt_version = {}",
}
ONLY = {
    "failed": ("Failed", "failed"),
    "disliked": ("With negative feedback", "negative_feedback"),
    "violating": ("With a violation", "len(violations) > 0"),
    "unpriced": ("With an unpriced call", "unpriced_calls > 0"),
    "estimated": ("With an estimated cost", "estimated_calls > 0"),
}
_KEYS = (*_CONDITIONS, "person", "only", "min_cost", "order", "by", "value")


def search(visit: Visit) -> Redirect:
    """The form is posted, so that a user's id is in no URL until it is a pseudonym."""
    given = visit.given
    if visit.trace:
        with visit.read() as session:
            return Redirect(f"/runs/{session.find_trace(visit.trace)}")
    query = {key: given.get(key) for key in _KEYS}
    if user := given.get("user"):
        keys = visit.archive.config.service.keys.all
        query["person"] = " ".join(dict.fromkeys(Hasher(key).identity(canonical(user)) for key in keys))
    return Redirect(visit.url("/runs", **query))


def runs(visit: Visit) -> Page:
    page = int(min(max(as_number(visit.given.get("page")) or 1, 1), MAX_PAGES))
    order = "cost DESC NULLS LAST" if visit.given.get("order") == "cost" else "start_time DESC"
    with visit.read(visit.window) as session:
        found = session.rows(
            "SELECT trace_id, start_time, name, prompt_version, duration_ms, cost, error_category, violations, scores, "
            f"negative_feedback FROM runs WHERE NOT erased AND {' AND '.join(_conditions(visit, session))} "
            f"ORDER BY {order}, trace_id LIMIT {RUNS_A_PAGE + 1} OFFSET {(page - 1) * RUNS_A_PAGE}"
        )
    shown = [row | {"scores": as_data(row["scores"]) or {}} for row in found[:RUNS_A_PAGE]]
    values = {"runs": shown, "page": page, "has_more": len(found) > RUNS_A_PAGE and page < MAX_PAGES}
    return Page("runs.html", values | {"only": ONLY, "categories": CATEGORIES})


def _conditions(visit: Visit, session: Session) -> Iterator[str]:
    given = visit.given
    yield from (sql.format(quoted(given[key])) for key, sql in _CONDITIONS.items() if key in given)
    if given.get("only") in ONLY:
        yield ONLY[given["only"]][1]
    if "min_cost" in given:
        if not re.fullmatch(r"\$?\s*\d*\.?\d+", given["min_cost"], re.ASCII):
            raise UserError("the least cost is a number of dollars, such as 0.05")
        yield f"cost >= {given['min_cost'].lstrip('$')}"
    if "person" in given:
        yield f"list_has_any(identities, {listed(_spellings(session, given['person'].split()))})"
    # A row of the report on spend goes by the time of each call.
    if "by" in given and "value" in given:
        group, values = spend_grouping_sql(session, given["by"]), [given["value"]]
        values = _spellings(session, values) if given["by"] == "actor" else values
        calls = f"(SELECT *, false AS is_total FROM calls WHERE {visit.window.sql})"
        yield f"trace_id IN (SELECT trace_id FROM {calls} WHERE {is_among(f'trim({group})', values)})"
    else:  # as in the reports, other traffic is left out
        yield visit.window.sql if "person" in given else f"genai AND {visit.window.sql}"


def _spellings(session: Session, pseudonyms: list[str]) -> list[str]:
    """With the id itself, where a policy has retained it."""
    hasher = Hasher(session.options.keys.current)
    retained = session.tuples(
        f"SELECT DISTINCT id FROM (SELECT unnest(identities) AS id FROM {session.stored(PASSES, session.period)}) "
        f"WHERE NOT regexp_full_match(id, {quoted(PSEUDONYM.pattern)})"
    )
    return pseudonyms + [id_ for (id_,) in retained if hasher.identity(id_) in pseudonyms]


def run(visit: Visit) -> Page:
    with visit.read() as session:
        stored = session.load_run(visit.trace)
    values = {"run": stored, "waterfall": list(_waterfall(stored)), "most_spans": MAX_SPANS}
    if visit.person.is_reviewer:
        found = (exchange_of(stored, call, visit.archive.dialect) for call in stored.model_calls[:MAX_CALLS])
        values |= answer_of(visit, stored) | {"exchanges": list(filter(None, found))}
    return Page("run.html", values)


def answer_of(visit: Visit, stored: StoredRun) -> dict[str, Any]:
    visit.log_viewing(f"the run {stored.trace_id}")
    exchange = judged_exchange(stored, dialect := visit.archive.dialect)
    return {
        "exchange": exchange,
        "why_none": why_no_content(stored),
        "explanations": explanations(stored, dialect),
        "evidence": evidence_of(stored, exchange, dialect)[:MAX_EVIDENCE],
    }


def _waterfall(stored: StoredRun) -> Iterator[Row]:
    """Each span with its depth, and with its start and length in percent of the whole."""
    by_id, lines = {span["span_id"]: span for span in stored.spans}, view_of(stored).spans
    starts = {each.span_id: (each.start_time - lines[0].start_time).total_seconds() * 1e3 for each in lines}
    whole = max((starts[each.span_id] + each.duration_ms for each in lines), default=0) or 1
    for _, (depth, line) in zip(range(MAX_SPANS), in_tree_order(lines), strict=False):
        width = max(100 * line.duration_ms / whole, 0.6)
        left = min(100 * starts[line.span_id] / whole, 100 - width)
        yield by_id[line.span_id] | {"depth": min(depth, 12), "left": left, "width": width}
