import signal
from typing import Annotated

import typer

from collector_svc.cli.options import ConfigOption


def run(
    config: ConfigOption = None,
    forward: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Send to this OTLP backend: over gRPC for port 4317 or grpc://, else HTTP."
        ),
    ] = None,
) -> None:
    """Run the service. With no config it listens on loopback and writes collector-out.jsonl."""
    from collector_svc.service.spawn import spawn_worker

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    first_worker = spawn_worker()

    import uvloop

    from collector_svc.service.app import serve
    from collector_svc.service.logs import set_up_logging
    from collector_svc.service.reloading import ConfigSource

    source = ConfigSource(config, forward)
    loaded = source.load()
    set_up_logging(loaded.service.logs.level, loaded.service.logs.format)
    uvloop.run(serve(source, loaded, first_worker))
