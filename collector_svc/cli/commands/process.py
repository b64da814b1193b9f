import sys
from pathlib import Path
from typing import Annotated

import typer

from collector_svc.cli.options import FILES_HELP, ConfigOption, ExporterOption


def process(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=FILES_HELP)],
    config: ConfigOption = None,
    exporter: ExporterOption = None,
    archive: Annotated[
        bool,
        typer.Option("--archive", help="Import into the config's archive, or ./archive, and print nothing."),
    ] = False,
) -> None:
    """Run the pipeline over files, and print OTLP/JSON lines as an exporter would get them. Contacts nothing."""
    from collector_svc.cli.inputs import read_files
    from collector_svc.config.loading import load_config
    from collector_svc.exporters.file import json_line
    from collector_svc.inspect.offline import Offline

    if archive:
        from collector_svc.inspect.archives import find_archive, import_requests

        target = find_archive(config, exporter)
        print(
            import_requests(target, read_files(files)),
            f"archived in {target.settings.path}",
            sep="\n",
            file=sys.stderr,
        )
        return
    loaded = load_config(config)
    with Offline(loaded, loaded.exporter_name(exporter)) as offline:
        for batch in offline.process(read_files(files)):
            sys.stdout.buffer.write(json_line(batch))
            sys.stdout.buffer.flush()
        print(offline.summary(), file=sys.stderr)
