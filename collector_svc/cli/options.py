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
