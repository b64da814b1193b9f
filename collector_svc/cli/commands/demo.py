"""Sample traffic. Only the demo that is asked for is loaded."""

import tempfile
from pathlib import Path
from typing import Annotated

from collector_svc.cli.options import flag, option

_SCENARIOS = "outage, cost-spike, hallucination, injection, slow or normal"


def demo(
    scenario: Annotated[
        str | None, option("NAME", f"Send a drill's traffic to a running service: {_SCENARIOS}.")
    ] = None,
    endpoint: Annotated[
        str | None, option("URL", "That service's OTLP/HTTP URL. By default http://127.0.0.1:4318.")
    ] = None,
    duration: Annotated[
        str | None, option("TIME", "How long to send, such as 90s. By default as its alerts need.")
    ] = None,
    console: Annotated[bool, flag("--console", "Open the web console on a made-up month.")] = False,
) -> None:
    """Send agent runs through the real SDK and the real service, and show before and after."""
    if console:
        from collector_svc.cli.commands.console import serve_console
        from collector_svc.demo.month import made_up_archive

        print("Making up a month of runs. Ctrl+C stops the console, and deletes them.", flush=True)
        with tempfile.TemporaryDirectory(prefix="collector-svc-") as directory:
            serve_console(made_up_archive(Path(directory)))
        return

    if (scenario, endpoint, duration) != (None, None, None):
        from collector_svc.demo.drills import run_drill

        run_drill(scenario, endpoint, duration, lambda line: print(line, flush=True))
        return

    import uvloop

    from collector_svc.cli.views.demo import show_tour
    from collector_svc.demo.tour import take_tour

    show_tour(uvloop.run(take_tour()))
