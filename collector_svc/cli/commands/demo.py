"""Sample traffic. Only the demo that is asked for is loaded."""

from typing import Annotated

import typer

_SCENARIOS = "outage, cost-spike, hallucination, injection, slow or normal"


def demo(
    scenario: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Send a drill's traffic to a running service: {_SCENARIOS}."),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="That service's OTLP/HTTP URL. By default http://127.0.0.1:4318."),
    ] = None,
    duration: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="How long to send, such as 90s. By default as its alerts need."),
    ] = None,
) -> None:
    """Send agent runs through the real SDK and the real service, and show before and after."""
    if (scenario, endpoint, duration) != (None, None, None):
        from collector_svc.demo.drills import run_drill

        run_drill(scenario, endpoint, duration, lambda line: print(line, flush=True))
        return

    import uvloop

    from collector_svc.cli.views.demo import show_tour
    from collector_svc.demo.tour import take_tour

    show_tour(uvloop.run(take_tour()))
