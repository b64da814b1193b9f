"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The YAML config file.")
]
ExporterOption = Annotated[
    str | None,
    typer.Option("--exporter", metavar="NAME", help="Use this exporter's policy. By default the first's."),
]
FILES_HELP = "OTLP files: JSON, JSON Lines or protobuf, gzipped or not. - is standard input."


ArchiveOption = Annotated[
    str | None,
    typer.Option("--exporter", metavar="NAME", help="Which archive, if the config has several."),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
]
SinceOption = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help="A time ago, such as 7d, or a date in UTC, such as 2026-03-01."),
]
UntilOption = Annotated[str | None, typer.Option(metavar="WHEN", help="Up to this time, and without it.")]
TraceArgument = Annotated[str, typer.Argument(metavar="TRACE", help="A trace id, or its start.")]
