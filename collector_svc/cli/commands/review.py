"""The review queue, as subcommands and as a conversation."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from collector_svc.answers.evidence import MAX_EVIDENCE, evidence_of, explanations
from collector_svc.answers.exchanges import why_no_content
from collector_svc.cli.options import (
    FORMAT_OPTION,
    ArchiveOption,
    ConfigOption,
    OutputOption,
    SinceOption,
    TraceArgument,
    UntilOption,
    flag,
    option,
)
from collector_svc.cli.views.output import console, destination, text, write_rows
from collector_svc.cli.views.run import show_run, show_text
from collector_svc.inspect.archives import Archive, find_archive, view_of
from collector_svc.reports.model import Window
from collector_svc.reports.text_formats import as_json
from collector_svc.review.queue import (
    MAX_TEXT_LENGTH,
    QUEUE_COLUMNS,
    REVIEWER_VARIABLE,
    Filter,
    Verdict,
    decide,
    default_reviewer,
    golden_examples,
    open_case,
    queue,
)
from collector_svc.settings.errors import UserError

app = typer.Typer()

_VERDICTS: dict[str, Verdict] = {"c": "confirmed", "e": "corrected", "r": "rejected"}
_SKIP, _QUIT = "s", "q"


NoteOption = Annotated[str, option("TEXT", "Goes into the golden dataset.")]
ReviewerOption = Annotated[
    str | None, option("NAME", f"Who gives the verdict. By default ${REVIEWER_VARIABLE}, else your login.")
]
ReasonOption = Annotated[str | None, option("NAME", "Only runs that were queued for this reason.")]
EvaluationOption = Annotated[str | None, option("NAME", "Only runs that have a score of this name.")]
ServiceOption = Annotated[str | None, option("NAME", "Only runs of this service.")]
VersionOption = Annotated[str | None, option("NAME", "Only runs of this prompt version.")]
ReviewedByOption = Annotated[str | None, option("NAME", "Only runs whose verdict this reviewer gave.")]
StatusOption = Annotated[
    Literal["pending", "confirmed", "corrected", "rejected"] | None,
    typer.Option(case_sensitive=False, help="Only runs with this status."),
]


@dataclass(frozen=True)
class _Given:
    """A command's options. Those that `review` has too may stand before the subcommand or after it."""

    context: typer.Context

    def __getitem__(self, name: str) -> Any:
        outer = self.context.parent.params if self.context.parent else {}
        return self.context.params.get(name) or outer.get(name)

    def archive(self) -> Archive:
        return find_archive(self["config"] and Path(self["config"]), self["exporter"])

    def filter(self, *usual_statuses: str) -> Filter:
        statuses = (self["status"],) if self["status"] else () if self["reviewed_by"] else usual_statuses
        names = ("reason", "evaluation", "service", "prompt_version", "reviewed_by")
        return Filter(Window.parse(self["since"], self["until"]), statuses, *(self[name] for name in names))

    def reviewer(self) -> str:
        return (self["reviewer"] or "").strip() or default_reviewer()

    def decide(self, trace: str, verdict: Verdict, note: str, answer: str | None = None) -> None:
        print(f"{decide(self.archive().storage, trace, verdict, self.reviewer(), answer, note)}: {verdict}")


@app.callback(invoke_without_command=True)
def review(
    context: typer.Context,
    config: ConfigOption = None,
    reason: ReasonOption = None,
    evaluation: EvaluationOption = None,
    service: ServiceOption = None,
    prompt_version: VersionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    reviewer: ReviewerOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """Go through the runs that need a person's eye. Without a terminal, list them."""
    if context.invoked_subcommand is None and sys.stdin.isatty() and sys.stdout.isatty():
        given = _Given(context)
        _go_through_queue(given.archive(), given.filter("pending"), given.reviewer())
    elif context.invoked_subcommand is None:
        list_(context)


@app.command("list")
def list_(
    context: typer.Context,
    config: ConfigOption = None,
    every: Annotated[bool, flag("--all", "Those with a verdict too.")] = False,
    status: StatusOption = None,
    reason: ReasonOption = None,
    evaluation: EvaluationOption = None,
    service: ServiceOption = None,
    prompt_version: VersionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    reviewed_by: ReviewedByOption = None,
    format_: Annotated[Literal["table", "json", "csv"], FORMAT_OPTION] = "table",
    exporter: ArchiveOption = None,
) -> None:
    """List the queue, oldest first."""
    given = _Given(context)
    wanted = given.filter() if every else given.filter("pending")
    with given.archive().storage.read() as session:
        rows = queue(session, wanted)
    write_rows(format_, QUEUE_COLUMNS, rows)


@app.command()
def show(
    context: typer.Context, trace: TraceArgument, config: ConfigOption = None, exporter: ArchiveOption = None
) -> None:
    """Show a run's scores, span tree, question and answer, with any explanations and evidence."""
    _show_case(_Given(context).archive(), trace)


@app.command("confirm", help="The run's answer is right.")
@app.command("reject", help="The run's answer is wrong, and there is no right one to give.")
def judge(
    context: typer.Context,
    trace: TraceArgument,
    note: NoteOption = "",
    reviewer: ReviewerOption = None,
    config: ConfigOption = None,
    exporter: ArchiveOption = None,
) -> None:
    _Given(context).decide(trace, "confirmed" if context.info_name == "confirm" else "rejected", note)


@app.command()
def correct(
    context: typer.Context,
    trace: TraceArgument,
    answer: Annotated[str, option("TEXT", "The right answer. - reads standard input.")],
    note: NoteOption = "",
    reviewer: ReviewerOption = None,
    config: ConfigOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """The run's answer is wrong, and this one is right."""
    answer = sys.stdin.read(MAX_TEXT_LENGTH + 2).removesuffix("\n") if answer == "-" else answer
    _Given(context).decide(trace, "corrected", note, answer)


@app.command()
def export(
    context: typer.Context,
    config: ConfigOption = None,
    output: OutputOption = None,
    status: StatusOption = None,
    reason: ReasonOption = None,
    evaluation: EvaluationOption = None,
    service: ServiceOption = None,
    prompt_version: VersionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    reviewed_by: ReviewedByOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """Write the reviewed runs as a golden dataset, in JSON Lines."""
    given, written, without_content = _Given(context), 0, 0
    wanted = given.filter()
    archive = given.archive()
    with archive.storage.read() as session, destination(output) as out:
        for example in golden_examples(session, archive.dialect, wanted):
            print(as_json(example), file=out)
            written, without_content = written + 1, without_content + (example["input"] is None)
    lacking = (
        f"; {without_content:,} have no input, which was not stored or has expired" if without_content else ""
    )
    print(f"{written:,} examples{lacking}", file=sys.stderr)


def _show_case(archive: Archive, trace: str) -> None:
    case, screen = open_case(archive.storage, archive.dialect, trace), console()
    view, reasons = view_of(case.run), ", ".join(case.run.summary.get("review_reasons") or ["not queued"])
    view.remarks = [("review", f"{case.status} ({reasons})")]
    show_run(screen, view)
    if case.exchange:
        show_text(screen, "Question", case.exchange.question)
        show_text(screen, "Answer", case.exchange.answer)
    else:
        screen.print(text(f"No question or answer: {why_no_content(case.run)}."))
    for name, explanation in explanations(case.run, archive.dialect):
        show_text(screen, f"Explanation ({name})" if name else "Explanation", explanation)
    evidence = evidence_of(case.run, case.exchange, archive.dialect)
    for number, each in enumerate(evidence[:MAX_EVIDENCE], 1):
        show_text(screen, f"Evidence {number} of {len(evidence)}", each)


def _go_through_queue(archive: Archive, wanted: Filter, reviewer: str) -> None:
    """The archive is not held open while a person thinks."""
    with archive.storage.read() as session:
        trace_ids = [row[0] for row in queue(session, wanted)]
    screen, decided = console(), 0
    for number, trace_id in enumerate(trace_ids, 1):
        try:
            _show_case(archive, trace_id)
            choice = _ask(
                f"{number} of {len(trace_ids)}: [c]onfirm, [e]dit the answer, [r]eject, [s]kip, [q]uit"
            )
            if choice == _QUIT:
                break
            if verdict := _VERDICTS.get(choice):
                answer = typer.prompt("The right answer") if verdict == "corrected" else None
                decide(archive.storage, trace_id, verdict, reviewer, answer)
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
