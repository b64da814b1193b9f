from typing import Annotated, Literal

import typer

from collector_svc.cli.archive_options import ArchiveOption, OutputOption
from collector_svc.cli.options import ConfigOption

_WHEN = "A time ago, such as 7d, or a date in UTC, such as 2026-03-01."


def report(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[spend|errors|slo|compare A B]", help="By default the first three."),
    ] = None,
    config: ConfigOption = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            "--by",
            "--group-by",
            metavar="KEY",
            help="Group by model, provider, service, prompt_version, actor or an attribute. May be repeated.",
        ),
    ] = None,
    period: Annotated[str | None, typer.Option(metavar="UNIT", help="hour, day, week or month.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to this time, and without it.")
    ] = None,
    format_: Annotated[
        Literal["table", "csv", "json", "html"] | None,
        typer.Option(
            "--format",
            "-f",
            case_sensitive=False,
            help="By default as --output ends, else table. csv and json hold one report: spend, unless one is named.",
        ),
    ] = None,
    output: OutputOption = None,
    exporter: ArchiveOption = None,
) -> None:
    """Report spend, errors and SLOs from the archive, or compare two prompt versions or models."""
    from collector_svc.archive.reading.session import read
    from collector_svc.archive.reports.choose import Request
    from collector_svc.archive.reports.model import Window
    from collector_svc.archive.reports.slo import Objectives
    from collector_svc.cli.views.report import write_report
    from collector_svc.service.archives import find_archive

    request = Request.parse(words or [], by or [], period, Window.parse(since, until))
    archive = find_archive(config, exporter)
    with read(archive.options, request.window.since, request.window.until) as session:
        sections = request.sections(session, Objectives(**dict(archive.settings.slo)))
    write_report(sections, request.window, session.warnings, format_, output)
