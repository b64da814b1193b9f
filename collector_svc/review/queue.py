"""The review queue: the runs whose summaries give a reason, less those that have a verdict."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from collector_svc.archive.options import Options
from collector_svc.archive.people.erasure import Erasures
from collector_svc.archive.reading.session import Session, read
from collector_svc.archive.reading.stored_run import StoredRun, load_run, load_runs
from collector_svc.archive.repair.damage import check_catalog, repairing
from collector_svc.archive.storage.encryption import Sealer
from collector_svc.archive.storage.files import connect_for_writing, listed, quoted
from collector_svc.archive.storage.tables import Row
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_data
from collector_svc.reports.model import Window
from collector_svc.review.exchanges import Exchange
from collector_svc.review.judged import judged_exchange
from collector_svc.settings.errors import UserError

Verdict = Literal["confirmed", "corrected", "rejected"]
PENDING = "pending"
QUEUE_COLUMNS = ("trace_id", "start_time", "name", "reasons", "scores", "status", "reviewer")
MAX_TEXT_LENGTH = 100_000


@dataclass(frozen=True)
class Case:
    run: StoredRun
    exchange: Exchange | None
    status: str


@dataclass(frozen=True)
class Filter:
    """A run must meet every part that is given."""

    window: Window = field(default_factory=Window)
    statuses: tuple[str, ...] = ()
    reason: str | None = None
    evaluation: str | None = None
    service: str | None = None
    prompt_version: str | None = None
    reviewer: str | None = None

    @property
    def sql(self) -> str:
        """Over `runs`."""
        given = {
            "list_contains(review_reasons, {})": self.reason,
            "list_contains(json_keys(scores), {})": self.evaluation,
            "service = {}": self.service,
            "prompt_version = {}": self.prompt_version,
        }
        parts = (pattern.format(quoted(value)) for pattern, value in given.items() if value is not None)
        return " AND ".join([self.window.sql, *parts])

    def takes(self, status: str, reviewer: str | None) -> bool:
        return status in (self.statuses or (status,)) and self.reviewer in (None, reviewer)


def queue(session: Session, wanted: Filter) -> list[tuple[Any, ...]]:
    """Rows of QUEUE_COLUMNS. Oldest first, since their content is the first to expire."""
    session.warn_of_lost_verdicts()
    verdicts = {
        trace_id: (verdict, (session.sealer.open(key_id, sealed) or {}).get("reviewer"))
        for trace_id, verdict, _, key_id, sealed in session.catalog.db.execute("SELECT * FROM reviews")
    }
    runs = session.tuples(
        "SELECT trace_id, date_trunc('second', start_time), name, review_reasons, scores "
        f"FROM {session.runs_where('len(review_reasons) > 0')} WHERE {wanted.sql} ORDER BY start_time, trace_id"
    )
    rows = ((*run, as_data(scores), *verdicts.get(run[0], (PENDING, None))) for *run, scores in runs)
    return [row for row in rows if wanted.takes(str(row[-2]), row[-1])]


def open_case(options: Options, dialect: Dialect, trace: str) -> Case:
    with read(options) as session:
        run = load_run(session, trace)
        query = "SELECT verdict FROM reviews WHERE trace_id = ?"
        (status,) = session.catalog.db.execute(query, (run.trace_id,)).fetchone() or (PENDING,)
    return Case(run, judged_exchange(run, dialect), status)


def decide(
    options: Options, trace: str, verdict: Verdict, reviewer: str, answer: str | None = None, note: str = ""
) -> str:
    """Replaces any earlier verdict. Returns the whole trace id."""
    if verdict == "corrected" and not (answer or "").strip():
        raise UserError("a correction needs the right answer")
    if max(len(answer or ""), len(note), len(reviewer)) > MAX_TEXT_LENGTH:
        raise UserError(f"an answer or a note may have {MAX_TEXT_LENGTH:,} characters")
    with read(options) as session:
        trace_id = session.find_trace(trace)
    check_catalog(options, migrate=True)
    sealer = Sealer(options.keys)
    words = {"answer": answer, "note": note, "reviewer": reviewer}
    sealed = sealer.seal({key: text.encode(errors="replace").decode() for key, text in words.items() if text})
    with closing(connect_for_writing()) as duck, repairing(options, duck) as files, files.catalog.writing():
        if Erasures(files, options).has_erased(trace_id):
            raise UserError(f"the run {trace_id} has just been erased")
        with files.catalog.db as db:
            db.execute(
                "REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)",
                (trace_id, verdict, files.catalog.clock.now, sealer.key_id, sealed),
            )
            db.execute("REPLACE INTO review_eras VALUES (?, ?)", (trace_id, files.catalog.clock.current))
    return trace_id


def golden_examples(session: Session, dialect: Dialect, wanted: Filter) -> Iterator[Row]:
    """One for each verdict whose run is still archived. `input` is None where its content is not."""
    session.warn_of_lost_verdicts()
    reviews = {row[0]: row[1:] for row in session.catalog.db.execute("SELECT * FROM reviews ORDER BY at")}
    trace_ids = list(reviews)
    if wanted.sql != Filter().sql:
        runs = session.runs_where(f"trace_id IN (SELECT unnest({listed(trace_ids)}))")
        fitting = {id_ for (id_,) in session.tuples(f"SELECT trace_id FROM {runs} WHERE {wanted.sql}")}
        trace_ids = [each for each in trace_ids if each in fitting]
    for run in load_runs(session, trace_ids):
        if not run.summary and not run.spans:
            continue
        verdict, at, key_id, sealed = reviews[run.trace_id]
        said = session.sealer.open(key_id, sealed)
        if said is None:
            raise UserError(
                f"a verdict was encrypted under another secret (key id {key_id}); "
                "list that one under service.previous_secrets"
            )
        if not wanted.takes(verdict, said.get("reviewer")):
            continue
        exchange = judged_exchange(run, dialect)
        answer = exchange and exchange.answer
        yield {
            "trace_id": run.trace_id,
            "verdict": verdict,
            "question": exchange and exchange.question,
            "input": exchange and exchange.messages,
            "answer": answer,
            "expected": {"confirmed": answer, "corrected": said.get("answer")}.get(verdict),
            "note": said.get("note"),
            "masked": bool(exchange and exchange.masks),
            "model": exchange and exchange.span["model"],
            "prompt_version": run.summary.get("prompt_version"),
            "scores": run.summary.get("scores", {}),
            "reasons": run.summary.get("review_reasons", []),
            "reviewed_at": datetime.fromtimestamp(int(at), UTC),
            "reviewer": said.get("reviewer"),
            "span_id": exchange and exchange.span["span_id"],
            "request_model": exchange and exchange.span["request_model"],
            "tools": exchange and exchange.tools,
        }
