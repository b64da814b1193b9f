"""What the pipeline does with runs: in files, in the running service and in the archive."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.inputs import read_files
from collector_svc.cli.options import FILES_HELP, ConfigOption, ExporterOption, argument, flag, option
from collector_svc.cli.views.output import as_yaml, console, text
from collector_svc.cli.views.run import show_run
from collector_svc.config.loading import load_config
from collector_svc.inspect.archives import Archive, find_archive, import_requests, scratch_archive, view_of
from collector_svc.inspect.explanation import collect, explain_runs
from collector_svc.inspect.live.client import NoAnswer, ask, find_service
from collector_svc.inspect.offline import Offline
from collector_svc.inspect.run_view import RunView
from collector_svc.otlp.tenants import RUN_ID_FORM
from collector_svc.record.stored_run import typed_id
from collector_svc.review.packet import Packets
from collector_svc.settings.errors import UserError


def explain(
    files: Annotated[
        list[Path] | None,
        argument(
            "[FILE...|TRACE]",
            f"{FILES_HELP} With a trace id, the running service and any archive are asked. "
            "With neither, the archive is read.",
        ),
    ] = None,
    config: ConfigOption = None,
    trace: Annotated[str, option("ID", "Only the run with this trace id, or its start.")] = "",
    exporter: ExporterOption = None,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to show.")] = 100,
    packet: Annotated[bool, flag("--packet", "Print a YAML hand-off for each failed run.")] = False,
) -> None:
    """Show each run's cost, errors, violations and sampling rule, and what happens to each field."""
    if not trace and files and len(files) == 1 and _names_a_trace(files[0]):
        trace, files = str(files[0]), None
    if trace and not files and not packet:
        _explain_trace(config, trace, exporter)
    elif not files:
        _explain_archived(find_archive(config, exporter), trace, limit, packet)
    else:
        _explain_files(files, config, trace, exporter, limit, packet)


def _names_a_trace(given: Path) -> bool:
    return bool(re.fullmatch(RUN_ID_FORM, typed_id(str(given)))) and not given.exists()


def _explain_files(
    files: list[Path], config: Path | None, trace: str, exporter: str | None, limit: int, packet: bool
) -> None:
    loaded = load_config(config)
    name = loaded.exporter_name(exporter)
    if packet:
        with scratch_archive(loaded, name, read_files(files)) as archive:
            _explain_archived(archive, trace, limit, packet)
        return
    runs, more = collect(loaded, read_files(files), typed_id(trace), limit)
    if not runs:
        raise UserError(f"no run with trace id {trace} in these files" if trace else "no runs in these files")
    for view in explain_runs(loaded, name, runs):
        show_run(console(), view)
    if more:
        print(f"These are the first {limit} runs; --limit or --trace shows others.")


def _explain_trace(path: Path | None, trace: str, exporter: str | None) -> None:
    """Asks the running service, and then any archive."""
    state_dir, config = find_service(path)
    archives = config.archives if config else {}
    try:
        view = ask(state_dir, "/run", RunView, id=typed_id(trace)[:100])
    except NoAnswer as from_service:
        # With no config file, the archive with every default is read.
        if path and not archives:
            raise
        try:
            _explain_archived(find_archive(path, exporter), trace)
        except UserError as from_archive:
            raise UserError(f"{from_service}.\nThe archive has no answer either: {from_archive}") from None
        return
    if config:
        config.exporter_name(exporter)
    show_run(console(), view)
    if view.conclusions and archives and exporter in (None, *archives):
        print("That is what the service remembers. The archive follows.")
        try:
            _explain_archived(find_archive(path, exporter), trace)
        except UserError as error:
            console().print(text(f"The archive adds nothing: {error}"))


def _explain_archived(archive: Archive, trace: str, limit: int = 1, packet: bool = False) -> None:
    packets = Packets({step.name: step.settings for step in archive.config.steps}, archive.dialect)
    with archive.storage.read() as session:
        trace_ids = [session.find_trace(trace)] if trace else session.latest_trace_ids(limit + 1, packet)
        if not trace_ids:
            raise UserError("no run has an error or a violation" if packet else "the archive holds no runs")
        for run in session.load_runs(trace_ids[:limit]):
            if packet:
                print(as_yaml(packets.of(run)), end="")
            else:
                show_run(console(), view_of(run))
    if len(trace_ids) > limit:
        print(f"{'# ' * packet}These are the latest {limit} runs; --limit or --trace shows others.")


def process(
    files: Annotated[list[Path], argument("FILE...", FILES_HELP)],
    config: ConfigOption = None,
    exporter: ExporterOption = None,
    archive: Annotated[
        bool, flag("--archive", "Import into the config's archive, or ./archive, and print nothing.")
    ] = False,
) -> None:
    """Run the pipeline over files, and print OTLP/JSON lines as an exporter would get them. Contacts nothing."""
    if archive:
        target = find_archive(config, exporter)
        outcome = import_requests(target, read_files(files))
        print(f"{outcome}\narchived in {target.settings.place}", file=sys.stderr)
        return
    loaded = load_config(config)
    with Offline(loaded, loaded.exporter_name(exporter)) as offline:
        for batch in offline.process(read_files(files)):
            sys.stdout.buffer.write(batch.json_lines())
            sys.stdout.buffer.flush()
        print(offline.summary(), file=sys.stderr)
