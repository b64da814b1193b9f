import sys
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.settings.errors import UserError


def phrases(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIRECTORY...", help="An application's source.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
) -> None:
    """Write the templates of the log and error messages in Python, JavaScript, TypeScript, Go, Java and C# source."""
    from collector_svc.redaction.source_phrases import phrases_in, source_files
    from collector_svc.settings.text import printable

    if missing := next((each for each in directories if not each.is_dir()), None):
        raise UserError(f"{missing} is not a directory")
    files = [path for each in directories for path in source_files(each)]
    if not files:
        raise UserError("no source files were found, apart from tests and dependencies")
    found = sorted({phrase for path in files for phrase in phrases_in(path) if printable(phrase) == phrase})
    lines = "".join(f"{phrase}\n" for phrase in found)
    output.write_text(lines, "utf-8") if output else sys.stdout.write(lines)
    print(
        f"{len(found):,} templates from {len(files):,} files. Read them, since their words will leave as they are, "
        "and name the file under processors.redaction.phrases.",
        file=sys.stderr,
    )
