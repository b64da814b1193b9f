"""The review queue, one case of it, and the dataset that its verdicts make."""

from typing import cast, get_args

from collector_svc.console.run_pages import answer_of
from collector_svc.console.visit import Download, Page, Redirect, Visit
from collector_svc.reports.text_formats import as_json
from collector_svc.review.queue import PENDING, QUEUE_COLUMNS, Filter, Verdict, decide, golden_examples, queue
from collector_svc.settings.errors import UserError

MAX_LISTED = 200
_FILTERS = ("reason", "prompt_version")


def _filter(visit: Visit) -> Filter:
    return Filter(reason=visit.given.get("reason"), prompt_version=visit.given.get("prompt_version"))


def _narrowing(visit: Visit) -> dict[str, str | None]:
    return {key: visit.given.get(key) for key in _FILTERS}


def listing(visit: Visit) -> Page:
    with visit.read() as session:
        rows = [dict(zip(QUEUE_COLUMNS, row, strict=True)) for row in queue(session, _filter(visit))]
    pending = [row for row in rows if row["status"] == PENDING]
    decided = [row for row in reversed(rows) if row["status"] != PENDING]
    return Page(
        "queue.html",
        {"pending": pending, "decided": decided, "most": MAX_LISTED, "narrowing": _narrowing(visit)},
    )


def following(visit: Visit) -> Redirect:
    """To the first pending case after the given one."""
    with visit.read() as session:
        rows = queue(session, _filter(visit))
    start = next((at + 1 for at, row in enumerate(rows) if row[0] == visit.given.get("after")), 0)
    path = next((f"/review/{row[0]}" for row in rows[start:] if row[-2] == PENDING), "/review")
    return Redirect(visit.url(path, saved=visit.given.get("saved"), **_narrowing(visit)))


def case(visit: Visit) -> Page:
    with visit.read() as session:
        run = session.load_run(visit.trace)
        review = session.reviews().get(run.trace_id)
    return Page(
        "case.html", answer_of(visit, run) | {"run": run, "review": review, "narrowing": _narrowing(visit)}
    )


def give_verdict(visit: Visit) -> Redirect:
    given = visit.given
    if (verdict := given.get("verdict")) not in get_args(Verdict):
        raise UserError(f"a verdict is one of {', '.join(get_args(Verdict))}")
    answer = given.get("answer", "").replace("\r\n", "\n") or None
    if answer and verdict != "corrected":
        with visit.read() as session:
            earlier = session.reviews().get(session.find_trace(visit.trace))
        if answer != ((earlier and earlier.words) or {}).get("answer", "").strip():
            raise UserError("you wrote a right answer, so save it as the correction, or else empty the box")
        answer = None
    storage, name = visit.archive.storage, visit.person.name
    trace_id = decide(storage, visit.trace, cast(Verdict, verdict), name, answer, given.get("note", ""))
    return Redirect(visit.url("/review/next", after=trace_id, saved=trace_id, **_narrowing(visit)))


def dataset(visit: Visit) -> Download:
    with visit.read() as session:
        lines = [
            f"{as_json(each)}\n" for each in golden_examples(session, visit.archive.dialect, _filter(visit))
        ]
    visit.log_viewing(f"the {len(lines):,} runs of the golden dataset")
    return Download("golden.jsonl", "application/jsonl", "".join(lines))
