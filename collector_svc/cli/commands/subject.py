import shlex
import sys
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from collector_svc.cli.options import ConfigOption, OutputOption
from collector_svc.settings.errors import UserError
from collector_svc.settings.text import printable

app = typer.Typer(no_args_is_help=True, help="Export or erase what the archives hold on one person.")

Identities = Annotated[
    list[str],
    typer.Argument(
        metavar="ID...",
        help="As the application sent them, or their pseudonyms. - reads one from standard input.",
    ),
]


def _given(identities: list[str]) -> list[str]:
    return [sys.stdin.readline(4096) if each == "-" else each for each in identities]


def _warn(warning: str | None) -> None:
    if warning:
        print(f"warning: {warning}", file=sys.stderr)


@app.command()
def export(identities: Identities, config: ConfigOption = None, output: OutputOption = None) -> None:
    """Write the person's runs as JSON Lines, with their content decrypted."""
    from collector_svc.archive.people import subject
    from collector_svc.cli.views.tabular import as_json, destination
    from collector_svc.inspect.archives import find_archives

    archives, count = find_archives(config), 0
    person = subject.Subject(_given(identities), [archive.options for archive in archives])
    _warn(person.warning)
    with destination(output) as out:
        for archive in archives:
            for run in subject.export(archive.options, person):
                print(as_json({"archive": archive.name} | run), file=out)
                count += 1
    print(f"{count:,} runs", file=sys.stderr)


@app.command()
def erase(
    identities: Identities,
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
    from collector_svc.cli.views.receipt import receipt_lines
    from collector_svc.cli.views.tabular import as_json
    from collector_svc.inspect.archives import find_archives
    from collector_svc.inspect.copies import Copies, Place

    found = find_archives(config)
    archives = [archive.options for archive in found]
    person = subject.Subject(_given(identities), archives, to_erase=not dry_run)
    receipt = subject.erase(archives, person, dry_run)
    holds = "was set aside, and cannot be searched or rewritten"
    places = [Place("damaged_file", path, holds, shlex.join(["rm", path])) for path in receipt.damaged_files]
    places += Copies(found[0].config, person.identities, receipt.trace_ids).places(config)
    _warn(receipt.warning)
    if person.not_found and person.trace_ids:
        _warn(f"of the ids given, nobody has number {', '.join(map(str, person.not_found))}")
    if format_ == "json":
        print(as_json(asdict(receipt) | {"still_held": list(map(asdict, places))}))
    else:
        print(*map(printable, receipt_lines(receipt, places, config)), sep="\n")
    if receipt.files_remain:
        raise UserError("a running query still holds the old files; run this again when it has ended")
    if receipt.damaged_files and not dry_run:
        raise UserError("the erasure is not complete: damaged files may hold the person. Delete those listed")
