import sys

from collector_svc.cli.options import ConfigOption, ExporterOption
from collector_svc.settings.errors import UserError


def tail(config: ConfigOption = None, exporter: ExporterOption = None) -> None:
    """Print runs as the running service decides them, redacted as for an exporter."""
    from collector_svc.cli.running_service import find_service
    from collector_svc.cli.views.live_run import tail_line
    from collector_svc.inspect.live.client import replies
    from collector_svc.inspect.live.messages import AskTail, Following, Missed, TailedRun
    from collector_svc.inspect.live.wording import counted
    from collector_svc.settings.text import printable

    state_dir, _ = find_service(config)
    try:
        for reply in replies(state_dir, AskTail(exporter)):
            match reply:
                case Following():
                    whose = reply.exporter or "the first exporter that gets each"
                    note = (
                        f"Runs as they are decided, redacted as for {whose}. Times are UTC. Ctrl-C ends it."
                    )
                    print(printable(note), file=sys.stderr)
                case TailedRun():
                    print(tail_line(reply), flush=True)
                case Missed():
                    print(f"... {counted(reply.runs, 'runs')} not shown: this reader fell behind", flush=True)
    except KeyboardInterrupt:
        return
    raise UserError("the service has stopped")
