"""One person's data: finding it, handing it over and erasing it."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from collector_svc.archive.erasure import Erasures
from collector_svc.archive.options import Options
from collector_svc.archive.parts import Files, Row, connect_for_writing, listed, opened
from collector_svc.archive.session import read
from collector_svc.archive.stored_run import load_runs
from collector_svc.archive.tables import CONTENT, LOGS, NO_TRACE, PASSES, SPANS
from collector_svc.processors.redaction.hashing import Hasher, canonical
from collector_svc.processors.redaction.tags import REDACTED
from collector_svc.settings.errors import UserError

MAX_ID_LENGTH = 1024
WAIT_FOR_READERS = 30.0


class Subject:
    def __init__(self, identity: str, options: Options) -> None:
        plain = canonical(identity)
        if plain in ("", REDACTED) or len(plain) > MAX_ID_LENGTH or not plain.isprintable():
            raise UserError(f"a subject's id is one line of up to {MAX_ID_LENGTH:,} characters")
        self.pseudonyms = list(dict.fromkeys(Hasher(key).identity(plain) for key in options.keys.all))
        # A policy may have retained it.
        self._spellings = listed([plain, *self.pseudonyms])

    def runs_query(self, stored: dict[str, str]) -> str:
        each = (
            f"SELECT trace_id FROM {stored[table.name]} WHERE list_has_any(identities, {self._spellings})"
            for table in (PASSES, SPANS, LOGS)
        )
        return " UNION ".join(each) + " ORDER BY 1"


@dataclass
class Receipt:
    """Of all the archives together."""

    dry_run: bool
    runs: int = 0
    spans: int = 0
    log_records: int = 0
    content_records: int = 0
    review_items: int = 0
    trace_ids: list[str] = field(default_factory=list)
    files_remain: bool = False  # a query still reads the old ones

    def __str__(self) -> str:
        counts = ("runs", "spans", "log_records", "content_records", "review_items")
        lines = [
            "Dry run; nothing was changed. Would erase:" if self.dry_run else "Erased:",
            *(f"  {name.replace('_', ' '):16}{getattr(self, name):>8,}" for name in counts),
            "Their cost stays in the totals, with no identity or trace id.",
        ]
        if self.trace_ids:
            lines += ["Delete these traces from your other backends:", *self.trace_ids]
        return "\n".join(lines)


def export(options: Options, identity: str) -> Iterator[Row]:
    """Each run with its spans, log records, content and verdict."""
    subject = Subject(identity, options)
    with read(options) as session:
        trace_ids = [row["trace_id"] for row in session.rows(subject.runs_query(session.stored))]
        for run in load_runs(session, trace_ids, whole=True):
            query = "SELECT verdict, key_id, sealed FROM reviews WHERE trace_id = ?"
            review = session.catalog.db.execute(query, (run.trace_id,)).fetchone()
            yield {
                "trace_id": None if run.trace_id.startswith(NO_TRACE) else run.trace_id,
                "run": run.summary or None,
                "spans": run.spans,
                "logs": run.logs,
                "review": review and {"verdict": review[0], **(session.sealer.open(*review[1:]) or {})},
                "content_missing": run.content_problem or None,
            }


def erase(archives: list[Options], identity: str, dry_run: bool) -> Receipt:
    receipt = Receipt(dry_run)
    for options in archives:
        subject = Subject(identity, options)
        with closing(connect_for_writing()) as duck, opened(options, duck) as files:
            with files.catalog.writing():
                stored = {table.name: files.scan(table) for table in (PASSES, SPANS, LOGS)}
                trace_ids = [id_ for (id_,) in duck.execute(subject.runs_query(stored)).fetchall()]
                _count(files, trace_ids, receipt)
                if not dry_run:
                    Erasures(files, options).erase(subject.pseudonyms, trace_ids)
            if not dry_run and not _delete_old_files(files):
                receipt.files_remain = True
    return receipt


def _count(files: Files, trace_ids: list[str], receipt: Receipt) -> None:
    files.duck.execute(f"CREATE TEMP TABLE theirs AS SELECT unnest({listed(trace_ids)}) AS trace_id")

    def rows(source: str) -> int:
        query = f"SELECT count(*) FROM {source} SEMI JOIN theirs USING (trace_id)"
        return int(files.duck.execute(query).fetchall()[0][0])

    receipt.spans += rows(files.scan(SPANS))
    receipt.log_records += rows(files.scan(LOGS))
    receipt.content_records += rows(files.scan(CONTENT))
    reviewed = listed(id_ for (id_,) in files.catalog.db.execute("SELECT trace_id FROM reviews"))
    queued = f"SELECT trace_id FROM {files.scan(PASSES)} WHERE len(review_reasons) > 0"
    receipt.review_items += rows(f"({queued} UNION SELECT unnest({reviewed}))")
    receipt.trace_ids = sorted(
        {*receipt.trace_ids, *(id_ for id_ in trace_ids if not id_.startswith(NO_TRACE))}
    )
    receipt.runs = len(receipt.trace_ids)


def _delete_old_files(files: Files) -> bool:
    deadline = time.monotonic() + WAIT_FOR_READERS
    while time.monotonic() < deadline:
        with files.catalog.writing():
            if files.catalog.sweep():
                return True
        time.sleep(0.2)
    return False
