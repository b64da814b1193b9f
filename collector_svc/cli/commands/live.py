"""The commands that ask the running service."""

import json
import sys
from typing import Annotated, Literal

import msgspec

from collector_svc.cli.options import FORMAT_OPTION, ConfigOption, ExporterOption
from collector_svc.cli.views.output import console
from collector_svc.cli.views.run import tail_line
from collector_svc.cli.views.status import show_status
from collector_svc.inspect.live.client import ask, find_service, replies
from collector_svc.inspect.live.messages import Following, Missed, Status, TailedRun, TailReply
from collector_svc.inspect.wording import counted
from collector_svc.settings.errors import UserError, printable


def status(
    config: ConfigOption = None,
    format_: Annotated[Literal["text", "json"], FORMAT_OPTION] = "text",
) -> None:
    """Show what the running service is doing, and what to do about any problem."""
    state_dir, _ = find_service(config)
    answer = ask(state_dir, "/status", Status)
    if format_ == "json":
        print(json.dumps(msgspec.to_builtins(answer), indent=2))
    else:
        show_status(console(), answer)


def tail(config: ConfigOption = None, exporter: ExporterOption = None) -> None:
    """Print runs as the running service decides them, redacted as for an exporter."""
    state_dir, _ = find_service(config)
    try:
        for reply in replies(state_dir, "/tail", TailReply, **({"exporter": exporter} if exporter else {})):
            match reply:
                case Following():
                    whose = exporter or "the first exporter that gets each"
                    note = f"Runs as they are decided, redacted as for {whose}. Times are UTC."
                    print(printable(note), "Ctrl-C ends it.", file=sys.stderr)
                case TailedRun():
                    print(tail_line(reply), flush=True)
                case Missed():
                    print(f"... {counted(reply.runs, 'runs')} not shown: this reader fell behind", flush=True)
    except KeyboardInterrupt:
        return
    raise UserError("the service has stopped")
