"""The review queue as a conversation."""

import typer

from collector_svc.archive.reading.session import read
from collector_svc.cli.views.stored_run import show_case
from collector_svc.cli.views.terminal import console, text
from collector_svc.inspect.archives import Archive
from collector_svc.review.queue import Filter, Verdict, decide, open_case, queue
from collector_svc.settings.errors import UserError

_VERDICTS: dict[str, Verdict] = {"c": "confirmed", "e": "corrected", "r": "rejected"}
_SKIP, _QUIT = "s", "q"


def go_through_queue(archive: Archive, wanted: Filter, reviewer: str) -> None:
    """The archive is not held open while a person thinks."""
    options = archive.options
    with read(options) as session:
        trace_ids = [row[0] for row in queue(session, wanted)]
    screen, decided = console(), 0
    for number, trace_id in enumerate(trace_ids, 1):
        try:
            show_case(screen, open_case(options, archive.dialect, trace_id))
            choice = _ask(
                f"{number} of {len(trace_ids)}: [c]onfirm, [e]dit the answer, [r]eject, [s]kip, [q]uit"
            )
            if choice == _QUIT:
                break
            if verdict := _VERDICTS.get(choice):
                decide(
                    options,
                    trace_id,
                    verdict,
                    reviewer,
                    typer.prompt("The right answer") if verdict == "corrected" else None,
                )
                decided += 1
        except UserError as error:  # it may have expired or been erased meanwhile
            screen.print(text(error, "red"))
    screen.print(f"{decided:,} reviewed, {len(trace_ids) - decided:,} left.")


def _ask(question: str) -> str:
    while True:
        answer = str(typer.prompt(question)).strip().lower()
        choice = "e" if answer == "correct" else answer[:1]
        if choice in (*_VERDICTS, _SKIP, _QUIT):
            return choice
