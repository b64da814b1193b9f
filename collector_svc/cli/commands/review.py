import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from collector_svc.cli.archive_options import ArchiveOption, OutputOption, TraceArgument
from collector_svc.cli.options import ConfigOption

if TYPE_CHECKING:
    from collector_svc.archive.options import Options
    from collector_svc.archive.review.queue import Verdict

app = typer.Typer()

NoteOption = Annotated[str, typer.Option(metavar="TEXT", help="Goes into the golden dataset.")]


def _options(context: typer.Context, config: Path | None, exporter: str | None) -> "Options":
    """They may stand before the subcommand or after it."""
    from collector_svc.service.archives import find_archive

    outer_config, outer_exporter = context.obj
    return find_archive(config or outer_config, exporter or outer_exporter).options


def _decide(options: "Options", trace: str, verdict: "Verdict", note: str, answer: str | None = None) -> None:
    from collector_svc.archive.review.queue import decide

    print(f"{decide(options, trace, verdict, answer, note)}: {verdict}")


@app.callback(invoke_without_command=True)
def review(context: typer.Context, config: ConfigOption = None, exporter: ArchiveOption = None) -> None:
    """Go through the runs that need a person's eye. Without a terminal, list them."""
    context.obj = (config, exporter)
    if context.invoked_subcommand is None and sys.stdin.isatty() and sys.stdout.isatty():
        from collector_svc.cli.commands.review_loop import go_through_queue

        go_through_queue(_options(context, config, exporter))
    elif context.invoked_subcommand is None:
        list_(context)


@app.command("list")
def list_(
    context: typer.Context,
    config: ConfigOption = None,
    every: Annotated[bool, typer.Option("--all", help="Those with a verdict too.")] = False,
    format_: Annotated[
        Literal["table", "json", "csv"], typer.Option("--format", "-f", case_sensitive=False)
    ] = "table",
    exporter: ArchiveOption = None,
) -> None:
    """List the queue, oldest first."""
    from collector_svc.archive.reading.session import read
    from collector_svc.archive.review.queue import QUEUE_COLUMNS, queue
    from collector_svc.cli.views.tabular import write_rows

    with read(_options(context, config, exporter)) as session:
        rows = queue(session, every)
    write_rows(format_, QUEUE_COLUMNS, rows)


@app.command()
def show(
    context: typer.Context, trace: TraceArgument, config: ConfigOption = None, exporter: ArchiveOption = None
) -> None:
    """Show a run's scores, span tree, question and answer."""
    from collector_svc.archive.review.queue import open_case
    from collector_svc.cli.views.stored_run import show_case
    from collector_svc.cli.views.terminal import console

    show_case(console(), open_case(_options(context, config, exporter), trace))


@app.command("confirm", help="The run's answer is right.")
@app.command("reject", help="The run's answer is wrong, and there is no right one to give.")
def judge(
    context: typer.Context,
    trace: TraceArgument,
    note: NoteOption = "",
    config: ConfigOption = None,
    exporter: ArchiveOption = None,
) -> None:
    verdict: Verdict = "confirmed" if context.info_name == "confirm" else "rejected"
    _decide(_options(context, config, exporter), trace, verdict, note)


@app.command()
def correct(
    context: typer.Context,
    trace: TraceArgument,
    answer: Annotated[str, typer.Option(metavar="TEXT", help="The right answer. - reads standard input.")],
    note: NoteOption = "",
    config: ConfigOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """The run's answer is wrong, and this one is right."""
    from collector_svc.archive.review.queue import MAX_TEXT_LENGTH

    answer = sys.stdin.read(MAX_TEXT_LENGTH + 2).removesuffix("\n") if answer == "-" else answer
    _decide(_options(context, config, exporter), trace, "corrected", note, answer)


@app.command()
def export(
    context: typer.Context,
    config: ConfigOption = None,
    output: OutputOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """Write the reviewed runs as a golden dataset, in JSON Lines."""
    from collector_svc.archive.reading.session import read
    from collector_svc.archive.review.queue import golden_examples
    from collector_svc.cli.views.tabular import as_json, destination

    written = without_content = 0
    with read(_options(context, config, exporter)) as session, destination(output) as out:
        for example in golden_examples(session):
            print(as_json(example), file=out)
            written, without_content = written + 1, without_content + (example["input"] is None)
    lacking = (
        f"; {without_content:,} have no input, which was not stored or has expired" if without_content else ""
    )
    print(f"{written:,} examples{lacking}", file=sys.stderr)
