"""What the running service says of a run: a line for `tail`, and a report for `explain`."""

from datetime import UTC, datetime

from rich.console import Console

from collector_svc.cli.views.terminal import dollars, labelled, table, text
from collector_svc.inspect.live.messages import Decided, RunReport, TailedRun
from collector_svc.inspect.live.wording import counted, duration
from collector_svc.settings.text import printable

_STYLES = {"delivered": "green", "waiting": "yellow", "dead letter": "red"}


def tail_line(run: TailedRun) -> str:
    decided = run.decided
    verdict = "revived" if run.change == "revived" else "kept" if decided.kept else "dropped"
    parts = (
        f"{datetime.fromtimestamp(run.at, UTC):%H:%M:%S}",
        run.trace_id,
        f"{verdict:7} {decided.rule}",
        "(late data; totals so far)" if run.change == "late" else "",
        f"(to {', '.join(run.exporters) or 'no exporter'})" if decided.kept and decided.declined_by else "",
        _numbers(decided),
        run.error and f"[{run.error}]",
        ": ".join(filter(None, (run.service, run.name))),
    )
    return printable("  ".join(filter(None, parts)))


def show_report(screen: Console, run: RunReport) -> None:
    screen.rule(text(f"run {run.trace_id}", "bold"), align="left")
    rows = [("state", state) for state in _states(run)]
    if run.decided:
        rows += [
            ("sampling", _sampling(run.decided, run.has_second_chance)),
            ("totals", _numbers(run.decided)),
        ]
    screen.print(labelled(rows), "")
    if run.exporters:
        exporters = table("exporter", "state", "detail")
        for each in run.exporters:
            exporters.add_row(
                text(each.exporter), text(each.state, _STYLES.get(each.state, "")), text(each.detail)
            )
        screen.print(exporters, "")


def _states(run: RunReport) -> list[str]:
    states = []
    if run.decided:
        late = "; later data is open, and is not counted below" if run.is_open else ""
        states.append(f"decided {duration(run.decided_seconds_ago)} ago{late}")
    elif run.is_open:
        states.append(
            f"open, so no exporter has it yet. A run is decided {duration(run.root_grace)} after its root "
            "arrives. If the root is missing, or the parent of a span that ended after the root, it is decided "
            f"once it has been quiet for {duration(run.idle_timeout)}"
        )
    elif run.exporters:
        states.append("decided, too long ago for the reason to be remembered")
    if run.set_aside:
        ids = " ".join(map(str, run.set_aside))
        states.append(
            f"set aside, since it kept killing a worker; see `collector-svc dead-letters retry {ids}`"
        )
    return states


def _sampling(decided: Decided, has_second_chance: bool) -> str:
    said = f"{'kept' if decided.kept else 'dropped'}, by the rule {decided.rule}"
    if 0 < decided.probability < 1:
        said += f", which keeps {decided.probability * 100:.3g}% of runs"
    if decided.too_late_to_keep:
        return f"{said}. It matched a keep rule after its spans had left the store"
    return f"{said}. A late error or evaluation can still keep it" if has_second_chance else said


def _numbers(decided: Decided) -> str:
    parts = [counted(decided.spans, "spans"), f"{decided.seconds:,.2f} s"]
    if decided.model_calls:
        parts += [
            counted(decided.model_calls, "calls"),
            f"{decided.input_tokens}/{decided.output_tokens} tokens",
        ]
    if decided.cost or decided.model_calls > decided.unpriced_calls:
        parts.append(dollars(decided.cost))
    marks = {
        "unpriced calls": decided.unpriced_calls,
        "estimated calls": decided.estimated_calls,
        "errors": decided.errors,
        "violations": decided.violations,
    }
    return ", ".join([*parts, *(counted(count, noun) for noun, count in marks.items() if count)])
