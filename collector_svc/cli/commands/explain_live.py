"""The part of `explain` that asks the running service, and then any archive."""

from pathlib import Path

from collector_svc.cli.running_service import find_service
from collector_svc.cli.views.live_run import show_report
from collector_svc.cli.views.terminal import console, text
from collector_svc.inspect.live.client import NoAnswer, ask
from collector_svc.inspect.live.messages import AskRun, RunReport
from collector_svc.inspect.live.wording import duration
from collector_svc.settings.errors import UserError


def explain_trace(path: Path | None, trace: str, exporter: str | None) -> None:
    state_dir, config = find_service(path)
    archives = config.archives if config else {}
    spelled = trace.strip().lower().removeprefix("0x").replace("-", "")
    try:
        report = ask(state_dir, AskRun(spelled), RunReport)
        if not report.is_known:
            raise NoAnswer(
                f"the running service knows no run {spelled}: none of it has arrived, or its decision is "
                f"older than service.runs.decision_window, which is {duration(report.decision_window)}"
            )
    except NoAnswer as from_service:
        # With no config file, the archive with every default is read.
        if path and not archives:
            raise
        try:
            _explain_archived(path, trace, exporter)
        except UserError as from_archive:
            raise UserError(f"{from_service}.\nThe archive has no answer either: {from_archive}") from None
        return
    if config:
        config.exporter_name(exporter)
    show_report(console(), report)
    if report.decided and archives and exporter in (None, *archives):
        try:
            _explain_archived(path, trace, exporter)
        except UserError as error:
            console().print(text(f"The archive adds nothing: {error}"))


def _explain_archived(path: Path | None, trace: str, exporter: str | None) -> None:
    from collector_svc.cli.commands.explain_archive import explain_archived
    from collector_svc.inspect.archives import find_archive

    explain_archived(find_archive(path, exporter), trace, limit=1, packet=False)
