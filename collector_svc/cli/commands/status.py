from typing import Annotated, Literal

import typer

from collector_svc.cli.options import ConfigOption


def status(
    config: ConfigOption = None,
    format_: Annotated[
        Literal["text", "json"], typer.Option("--format", "-f", case_sensitive=False)
    ] = "text",
) -> None:
    """Show what the running service is doing, and what to do about any problem."""
    import json

    import msgspec

    from collector_svc.cli.running_service import find_service
    from collector_svc.cli.views.status import show_status
    from collector_svc.cli.views.terminal import console
    from collector_svc.inspect.live.client import ask
    from collector_svc.inspect.live.messages import AskStatus, Status

    state_dir, _ = find_service(config)
    answer = ask(state_dir, AskStatus(), Status)
    if format_ == "json":
        print(json.dumps(msgspec.to_builtins(msgspec.structs.asdict(answer)), indent=2))
    else:
        show_status(console(), answer)
