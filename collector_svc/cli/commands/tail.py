import sys

from collector_svc.cli.options import ConfigOption, ExporterOption
from collector_svc.settings.errors import UserError


def tail(config: ConfigOption = None, exporter: ExporterOption = None) -> None:
    """Print runs as the running service decides them, redacted as for an exporter."""
    from collector_svc.cli.views.live_run import tail_line
    from collector_svc.service.config import load_config
    from collector_svc.service.live.client import replies
    from collector_svc.service.live.messages import AskTail, Following, Missed, TailedRun
    from collector_svc.service.live.wording import counted
    from collector_svc.settings.text import printable

    try:
        for reply in replies(load_config(config).service.state_dir, AskTail(exporter)):
            match reply:
                case Following():
                    exporter = reply.exporter
                    note = f"Runs as they are decided, redacted as for {exporter}. Times are UTC. Ctrl-C ends it."
                    print(printable(note), file=sys.stderr)
                case TailedRun():
                    print(tail_line(reply, exporter), flush=True)
                case Missed():
                    print(f"... {counted(reply.runs, 'runs')} not shown: this reader fell behind", flush=True)
    except KeyboardInterrupt:
        return
    raise UserError("the service has stopped")
