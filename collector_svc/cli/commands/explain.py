import re
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import FILES_HELP, ConfigOption, ExporterOption
from collector_svc.settings.errors import UserError

_is_trace_id = re.compile(r"(0x)?[0-9a-fA-F]{1,32}").fullmatch


def explain(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...|TRACE]",
            help=f"{FILES_HELP} With a trace id, the running service and any archive are asked. "
            "With neither, the archive is read.",
        ),
    ] = None,
    config: ConfigOption = None,
    trace: Annotated[
        str, typer.Option(metavar="ID", help="Only the run with this trace id, or its start.")
    ] = "",
    exporter: ExporterOption = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to show.")] = 100,
    packet: Annotated[
        bool, typer.Option("--packet", help="Print a YAML hand-off for each failed run.")
    ] = False,
) -> None:
    """Show each run's cost, errors, violations and sampling rule, and what happens to each field."""
    if files and len(files) == 1 and not trace and _is_trace_id(str(files[0])) and not files[0].exists():
        trace, files = str(files[0]), None
    if trace and not files and not packet:
        from collector_svc.cli.commands.explain_live import explain_trace

        explain_trace(config, trace, exporter)
    elif not files:
        from collector_svc.cli.commands.explain_archive import explain_archived
        from collector_svc.inspect.archives import find_archive

        explain_archived(find_archive(config, exporter), trace, limit, packet)
    elif packet:
        _packets_of_files(files, config, trace, exporter, limit)
    else:
        _explain_files(files, config, trace, exporter, limit)


def _packets_of_files(
    files: list[Path], config: Path | None, trace: str, exporter: str | None, limit: int
) -> None:
    from collector_svc.cli.commands.explain_archive import explain_archived
    from collector_svc.cli.inputs import read_files
    from collector_svc.config.loading import load_config
    from collector_svc.inspect.archives import scratch_archive

    loaded = load_config(config)
    with scratch_archive(loaded, loaded.exporter_name(exporter), read_files(files)) as archive:
        explain_archived(archive, trace, limit, packet=True)


def _explain_files(
    files: list[Path], config: Path | None, trace: str, exporter: str | None, limit: int
) -> None:
    from collector_svc.cli.inputs import read_files
    from collector_svc.cli.views.run import show_run
    from collector_svc.cli.views.terminal import console
    from collector_svc.config.loading import load_config
    from collector_svc.inspect.explanation import collect, explain_runs

    loaded = load_config(config)
    name = loaded.exporter_name(exporter)
    runs, more = collect(loaded, read_files(files), trace.strip().lower().removeprefix("0x"), limit)
    if not runs:
        raise UserError(f"no run with trace id {trace} in these files" if trace else "no runs in these files")
    screen = console()
    for explanation in explain_runs(loaded, name, runs):
        show_run(screen, explanation)
    if more:
        screen.print(f"These are the first {limit} runs; --limit or --trace shows others.")
