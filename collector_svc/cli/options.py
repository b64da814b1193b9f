"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, help_: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_)


def argument(metavar: str, help_: str) -> Any:
    return typer.Argument(metavar=metavar, help=help_)


def flag(name: str, help_: str) -> Any:
    return typer.Option(name, help=help_)


FORMAT_OPTION = typer.Option("--format", "-f", case_sensitive=False)
ConfigOption = Annotated[Path | None, option("FILE", "The YAML config file.", "--config", "-c")]
ExporterOption = Annotated[
    str | None, option("NAME", "Use this exporter's policy. By default the first's.", "--exporter")
]
FILES_HELP = "OTLP files: JSON, JSON Lines or protobuf, gzipped or not. - is standard input."


ArchiveOption = Annotated[
    str | None, option("NAME", "Which archive, if the config has several.", "--exporter")
]
OutputOption = Annotated[Path | None, option("FILE", "Write here, not to standard output.", "--output", "-o")]
SinceOption = Annotated[
    str | None, option("WHEN", "A time ago, such as 7d, or a date in UTC, such as 2026-03-01.")
]
UntilOption = Annotated[str | None, option("WHEN", "Up to this time, and without it.")]
TraceArgument = Annotated[str, argument("TRACE", "A trace id, or its start.")]
