"""One run as the archive holds it, with its content unsealed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from collector_svc.archive.reading.session import Session
from collector_svc.archive.storage.files import listed
from collector_svc.archive.storage.tables import LOGS, SPANS, Row
from collector_svc.archive.writing.rows import ENCRYPTED

MAX_SPANS = 20_000
_RUNS_AT_ONCE = 200


@dataclass
class StoredRun:
    """Stored rows. Content is back in its place, or stays `<ENCRYPTED>` if it is out of reach."""

    trace_id: str
    summary: Row
    spans: list[Row]  # by start time
    logs: list[Row]
    content_problem: str = ""  # why some content is out of reach
    scored_spans: list[str] = field(default_factory=list)  # their ids, the worst result first

    @property
    def model_calls(self) -> list[Row]:
        return [span for span in self.spans if span["kind"] == "model"]

    def records_of(self, span: Row) -> list[Row]:
        """Its events and its log records."""
        return [*(span["events"] or ()), *(log for log in self.logs if log["span_id"] == span["span_id"])]


def load_runs(session: Session, trace_ids: list[str], whole: bool = False) -> Iterator[StoredRun]:
    """Unless `whole`, a run has only its first MAX_SPANS spans and log records."""
    for start in range(0, len(trace_ids), _RUNS_AT_ONCE):
        yield from _load(session, trace_ids[start : start + _RUNS_AT_ONCE], whole)


def load_run(session: Session, given: str) -> StoredRun:
    return next(load_runs(session, [session.find_trace(given)]))


def latest_trace_ids(session: Session, limit: int, failed_only: bool) -> list[str]:
    failed = "error_category IS NOT NULL OR len(violations) > 0" if failed_only else "true"
    query = (
        f"SELECT trace_id FROM {session.stored['runs']} WHERE erased IS NOT TRUE AND ({failed}) "
        "GROUP BY 1 ORDER BY min(start_time) DESC, 1 LIMIT ?"
    )
    return [trace_id for (trace_id,) in session.tuples(query, [min(limit, 2**31)])]


def _load(session: Session, trace_ids: list[str], whole: bool) -> list[StoredRun]:
    runs = {id_: StoredRun(id_, {}, [], []) for id_ in trace_ids}
    chosen = f"trace_id IN (SELECT unnest({listed(trace_ids)}))"
    wanted = f"WHERE {chosen}"
    for summary in session.rows(f"SELECT * FROM {session.runs_where(chosen)}"):
        runs[summary["trace_id"]].summary = summary | {
            key: _decoded(summary[key]) for key in ("scores", "attributes")
        }
    results = f"SELECT trace_id, unnest(evaluations) AS result FROM {session.stored['runs']} {wanted}"
    for trace_id, span_id in session.tuples(
        f"SELECT trace_id, result.span_id FROM ({results}) ORDER BY result.passed IS NOT FALSE, result.score, 2"
    ):
        runs[trace_id].scored_spans.append(span_id)
    sealed = {
        (row["trace_id"], row["item_id"]): row
        for row in session.rows(f"SELECT * FROM {session.stored['content']} {wanted}")
    }
    for table, within_a_time in ((SPANS, "span_id"), (LOGS, "archived_at, position")):
        order = f"ORDER BY start_time, {within_a_time}"
        first = "" if whole else f"QUALIFY row_number() OVER (PARTITION BY trace_id {order}) <= {MAX_SPANS}"
        for row in session.rows(f"SELECT * FROM {session.stored[table.name]} {wanted} {first} {order}"):
            run, box = runs[row["trace_id"]], sealed.get((row["trace_id"], row[table.id]))
            content = session.sealer.open(box["key_id"], box["sealed"]) if box else None
            _restore(row, content or {})
            getattr(run, table.name).append(row)
            if box and content is None:
                run.content_problem = (
                    f"it was encrypted under another secret (key id {box['key_id']}); "
                    "list that one under service.previous_secrets"
                )
            elif ENCRYPTED in row["attributes"].values():
                run.content_problem = run.content_problem or "it has passed the archive's content_retention"
    return list(runs.values())


def _restore(row: Row, content: Row) -> None:
    for place in ("attributes", "resource"):
        row[place] = _decoded(row[place]) | content.get(place, {})
    row.update({place: content[place] for place in ("status_message", "body", "name") if place in content})
    for event, name in zip(row.get("events") or (), content.get("event_names", ()), strict=False):
        event["name"] = name
    for place in ("events", "links"):
        own = content.get(place, ())
        for position, item in enumerate(row.get(place) or ()):
            item["attributes"] = _decoded(item["attributes"]) | (own[position] if own else {})


def _decoded(text: str | None) -> dict[str, Any]:
    return msgspec.json.decode(text or "{}", type=dict[str, Any])
