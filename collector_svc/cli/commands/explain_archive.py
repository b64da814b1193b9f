"""The part of `explain` that reads an archive."""

from collector_svc.archive.reading.session import read
from collector_svc.archive.reading.stored_run import latest_trace_ids, load_runs
from collector_svc.cli.views.stored_run import packet_yaml, show_stored_run
from collector_svc.cli.views.terminal import console
from collector_svc.inspect.archives import Archive
from collector_svc.review.packet import Packets, has_failed
from collector_svc.settings.errors import UserError


def explain_archived(archive: Archive, trace: str, limit: int, packet: bool) -> None:
    packets = Packets({step.name: step.settings for step in archive.config.steps}, archive.config.dialect)
    with read(archive.options) as session:
        trace_ids = [session.find_trace(trace)] if trace else latest_trace_ids(session, limit + 1, packet)
        if not trace_ids:
            raise UserError("no run has an error or a violation" if packet else "the archive holds no runs")
        for run in load_runs(session, trace_ids[:limit]):
            if not packet:
                show_stored_run(console(), run)
            elif has_failed(run):
                print(packet_yaml(packets.of(run)), end="")
            else:
                raise UserError(
                    f"the run {run.trace_id} has no error or violation, so there is nothing to hand off"
                )
    if len(trace_ids) > limit:
        print(f"{'# ' * packet}These are the latest {limit} runs; --limit or --trace shows others.")
