import sys
from typing import Annotated, Literal

import typer

from collector_svc.cli.options import ArchiveOption, ConfigOption


def query(
    sql: Annotated[
        str, typer.Argument(metavar="SQL", help="One DuckDB SELECT. - reads it from standard input.")
    ],
    config: ConfigOption = None,
    format_: Annotated[
        Literal["table", "json", "csv"], typer.Option("--format", "-f", case_sensitive=False)
    ] = "table",
    exporter: ArchiveOption = None,
) -> None:
    """Run read-only SQL on the archive's views: spans, runs, calls, spend, evaluations, events, logs and content."""
    from collector_svc.archive.reading.session import read
    from collector_svc.archive.reading.sql import MAX_SQL_LENGTH, Answer
    from collector_svc.cli.views.tabular import write_rows
    from collector_svc.inspect.archives import find_archive

    statement = sys.stdin.read(MAX_SQL_LENGTH + 1) if sql == "-" else sql
    with read(find_archive(config, exporter).options) as session:
        answer = Answer(session, statement)
        write_rows(format_, answer.columns, answer)
