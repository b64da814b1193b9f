from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import FILES_HELP, ConfigOption, ExporterOption
from collector_svc.settings.errors import UserError


def explain(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=FILES_HELP)],
    config: ConfigOption = None,
    trace: Annotated[
        str, typer.Option(metavar="ID", help="Only the run with this trace id, or its start.")
    ] = "",
    exporter: ExporterOption = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to show.")] = 100,
) -> None:
    """Show each run's cost, errors, violations and sampling rule, and what happens to each field."""
    from collector_svc.cli.inputs import read_files
    from collector_svc.cli.run_view import show_run
    from collector_svc.cli.terminal import console
    from collector_svc.service.config import load_config
    from collector_svc.service.explanation import collect, explain_runs

    loaded = load_config(config)
    name = loaded.exporter_name(exporter)
    runs, more = collect(read_files(files), trace.strip().lower().removeprefix("0x"), limit)
    if not runs:
        raise UserError(f"no run with trace id {trace} in these files" if trace else "no runs in these files")
    screen = console()
    for explanation in explain_runs(loaded, name, runs):
        show_run(screen, explanation)
    if more:
        screen.print(f"These are the first {limit} runs; --limit or --trace shows others.")
