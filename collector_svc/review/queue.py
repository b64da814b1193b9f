"""The review queue: the runs whose summaries give a reason, less those that have a verdict."""

import getpass
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from collector_svc.answers.exchanges import Exchange
from collector_svc.answers.judged import judged_exchange
from collector_svc.archive.interface import Among, Mark, Storage, quoted
from collector_svc.archive.session import Session
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_data
from collector_svc.record.stored_run import Row, StoredRun
from collector_svc.reports.model import Window
from collector_svc.settings.errors import UserError

Verdict = Literal["confirmed", "corrected", "rejected"]
PENDING = "pending"
QUEUE_COLUMNS = ("trace_id", "start_time", "name", "reasons", "scores", "status", "reviewer")
MAX_TEXT_LENGTH = 100_000
REVIEWER_VARIABLE = "COLLECTOR_REVIEWER"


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
    verdicts = {
        id_: (each.verdict, (each.words or {}).get("reviewer")) for id_, each in session.reviews().items()
    }
    runs = session.tuples(
        "SELECT trace_id, date_trunc('second', start_time), name, review_reasons, scores "
        f"FROM {session.view('runs', Among(mark=Mark.REVIEW))} WHERE {wanted.sql} ORDER BY start_time, trace_id"
    )
    rows = ((*run, as_data(scores), *verdicts.get(run[0], (PENDING, None))) for *run, scores in runs)
    return [row for row in rows if wanted.takes(str(row[-2]), row[-1])]


def open_case(archive: Storage, dialect: Dialect, trace: str) -> Case:
    with archive.read() as session:
        run = session.load_run(trace)
        review = session.reviews().get(run.trace_id)
    return Case(run, judged_exchange(run, dialect), review.verdict if review else PENDING)


def default_reviewer() -> str:
    try:
        return os.environ.get(REVIEWER_VARIABLE, "").strip() or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def decide(
    archive: Storage, trace: str, verdict: Verdict, reviewer: str, answer: str | None = None, note: str = ""
) -> str:
    """Replaces any earlier verdict. Returns the whole trace id."""
    if verdict == "corrected" and not (answer or "").strip():
        raise UserError("a correction needs the right answer")
    if max(len(answer or ""), len(note), len(reviewer)) > MAX_TEXT_LENGTH:
        raise UserError(f"an answer or a note may have {MAX_TEXT_LENGTH:,} characters")
    with archive.read() as session:
        trace_id = session.find_trace(trace)
    given = {"answer": answer, "note": note, "reviewer": reviewer}
    words = {key: text.encode(errors="replace").decode() for key, text in given.items() if text}
    archive.set_review(trace_id, verdict, words)
    return trace_id


def golden_examples(session: Session, dialect: Dialect, wanted: Filter) -> Iterator[Row]:
    """One for each verdict whose run is still archived. `input` is None where its content is not."""
    reviews = session.reviews()
    trace_ids = list(reviews)
    if wanted.sql != Filter().sql:
        runs = session.view("runs", Among(frozenset(trace_ids)))
        fitting = {id_ for (id_,) in session.tuples(f"SELECT trace_id FROM {runs} WHERE {wanted.sql}")}
        trace_ids = [each for each in trace_ids if each in fitting]
    for run in session.load_runs(trace_ids):
        if not run.summary and not run.spans:
            continue
        verdict, at, key_id, said = reviews[run.trace_id]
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
            "response_format": exchange and exchange.response_format,
        }
