"""Serves the web console."""

from collector_svc.cli.options import ArchiveOption, ConfigOption
from collector_svc.inspect.archives import Archive, find_archive
from collector_svc.review.queue import default_reviewer
from collector_svc.service.logs import set_up_logging


def console(config: ConfigOption = None, exporter: ArchiveOption = None) -> None:
    """Serve the archive in a browser: spend, runs, review, comparisons and the policy."""
    serve_console(find_archive(config, exporter))


def serve_console(archive: Archive) -> None:
    import uvloop

    from collector_svc.console.server import serve

    set_up_logging("info", archive.config.service.logs.format)  # so that viewing content is always logged
    uvloop.run(serve(archive, default_reviewer(), lambda url: print(f"The console is at {url}", flush=True)))
