import sys
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from collector_svc.cli.archive_options import OutputOption
from collector_svc.cli.options import ConfigOption
from collector_svc.settings.errors import UserError

app = typer.Typer(no_args_is_help=True, help="Export or erase what the archives hold on one person.")

Identity = Annotated[
    str,
    typer.Argument(
        metavar="ID", help="As the application sent it, or its pseudonym. - reads it from standard input."
    ),
]


def _given(identity: str) -> str:
    return sys.stdin.readline(4096) if identity == "-" else identity


def _warn(warning: str | None) -> None:
    if warning:
        print(f"warning: {warning}", file=sys.stderr)


@app.command()
def export(identity: Identity, config: ConfigOption = None, output: OutputOption = None) -> None:
    """Write the person's runs as JSON Lines, with their content decrypted."""
    from collector_svc.archive.people import subject
    from collector_svc.cli.views.tabular import as_json, destination
    from collector_svc.service.archives import find_archives

    archives, count = find_archives(config), 0
    person = subject.Subject(_given(identity), [archive.options for archive in archives])
    _warn(person.warning)
    with destination(output) as out:
        for archive in archives:
            for run in subject.export(archive.options, person):
                print(as_json({"archive": archive.name} | run), file=out)
                count += 1
    print(f"{count:,} runs", file=sys.stderr)


@app.command()
def erase(
    identity: Identity,
    config: ConfigOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the receipt, and change nothing.")
    ] = False,
    format_: Annotated[
        Literal["text", "json"], typer.Option("--format", "-f", case_sensitive=False)
    ] = "text",
) -> None:
    """Erase the person's runs, and turn away those still on their way. Their cost stays, anonymously."""
    from collector_svc.archive.people import subject
    from collector_svc.cli.views.tabular import as_json
    from collector_svc.service.archives import find_archives

    archives = [archive.options for archive in find_archives(config)]
    receipt = subject.erase(archives, subject.Subject(_given(identity), archives), dry_run)
    _warn(receipt.warning)
    print(as_json(asdict(receipt)) if format_ == "json" else receipt)
    if receipt.files_remain:
        raise UserError("a running query still holds the old files; run this again when it has ended")
