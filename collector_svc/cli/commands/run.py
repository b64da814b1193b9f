"""It starts a worker before anything else is imported, so that both load their libraries at once."""

from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption, option

UNDELIVERED = 3  # the exit status when data that was due to leave is still in the store


def run(
    config: ConfigOption = None,
    forward: Annotated[
        str | None, option("URL", "Send to this OTLP backend: over gRPC for port 4317 or grpc://, else HTTP.")
    ] = None,
) -> None:
    """Run the service. With no config it listens on loopback and writes collector-out.jsonl."""
    from collector_svc.service.spawn import spawn_worker

    first_worker = spawn_worker()

    import uvloop

    from collector_svc.service.app import serve
    from collector_svc.service.logs import set_up_logging
    from collector_svc.service.reloading import ConfigSource

    source = ConfigSource(config, forward)
    loaded = source.load()
    set_up_logging(loaded.service.logs.level, loaded.service.logs.format)
    if not uvloop.run(serve(source, loaded, first_worker)):
        raise typer.Exit(UNDELIVERED)
