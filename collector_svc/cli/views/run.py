"""One run on a terminal: a line for `tail`, and the whole of it for `explain` and `review`."""

from datetime import UTC, datetime

from rich.console import Console
from rich.table import Table

from collector_svc.cli.views.output import dollars, labelled, table, text
from collector_svc.inspect.live.messages import TailedRun
from collector_svc.inspect.run_view import CallExplanation, Conclusions, RunView, SpanLine, in_tree_order
from collector_svc.inspect.wording import counted
from collector_svc.settings.errors import printable

LONGEST_TEXT = 4000
_DEEPEST_INDENT = 12
_OUTCOME_STYLES = {"retained": "dim", "hashed": "cyan", "redacted": "magenta", "dropped": "red"}
_STATE_STYLES = {"delivered": "green", "waiting": "yellow", "dead letter": "red"}


def tail_line(tailed: TailedRun) -> str:
    run, exporters = tailed.conclusions, tailed.exporters
    verdict = "revived" if tailed.change == "revived" else "kept" if run.kept else "dropped"
    marks = {"errors": run.errors, "violations": len(run.violations)}
    numbers = (_totals(run), _cost(run), *(counted(count, noun) for noun, count in marks.items() if count))
    parts = (
        f"{datetime.fromtimestamp(tailed.at, UTC):%H:%M:%S}",
        tailed.trace_id,
        f"{verdict:7} {run.sampling_rule}",
        "(late data; totals so far)" if tailed.change == "late" else "",
        "" if exporters is None else f"(to {', '.join(exporters) or 'no exporter'})",
        ", ".join(filter(None, numbers)),
        run.error_category and f"[{run.error_category}]",
        ": ".join(filter(None, (run.service, run.name))),
    )
    return printable("  ".join(filter(None, parts)))


def show_run(screen: Console, run: RunView) -> None:
    screen.rule(text(f"run {run.trace_id}", "bold"), align="left")
    lines = [*run.remarks, *(_lines(run.conclusions).items() if run.conclusions else ())]
    screen.print(labelled([(label, value) for label, value in lines if value]), "")
    if run.spans:
        screen.print(_span_table(run.spans), "")
    for call in run.calls:
        _show_call(screen, call)
    if run.fields:
        rows = table("field", "outcome", "why", "leaves as")
        for fate in run.fields:
            outcome = text(fate.outcome, _OUTCOME_STYLES.get(fate.outcome, "yellow"))
            rows.add_row(text(fate.key), outcome, text(fate.why, "dim"), text(fate.leaves_as, longest=70))
        screen.print(rows, "")
    if run.exporters:
        states = (
            (e.exporter, text(e.state, _STATE_STYLES.get(e.state, "")), e.detail) for e in run.exporters
        )
        screen.print(table("exporter", "state", "detail", rows=states), "")


def show_text(screen: Console, heading: str, content: str | None) -> None:
    """Indented, so that no line of it can pass for one of ours."""
    screen.print(text(heading, "bold"))
    content = content or "(none)"
    for line in content[:LONGEST_TEXT].split("\n"):
        screen.print(text(f"  {line}"), soft_wrap=True)
    if len(content) > LONGEST_TEXT:
        screen.print(f"… and {len(content) - LONGEST_TEXT:,} more characters")
    screen.print()


def _lines(run: Conclusions) -> dict[str, str | None]:
    error = ": ".join(filter(None, (run.error_category, run.error_reason))) or "none"
    service = run.service or "no service"
    return {
        "started": f"{run.start_time:%Y-%m-%d %H:%M:%S} UTC, in {service}" if run.start_time else None,
        "totals": _totals(run),
        "cost": _cost(run) or "none",
        "error": f"{error}, recovered" if run.error_recovered else error,
        "violations": ", ".join(run.violations) or "none",
        "scores": ", ".join(f"{name} {score:g}" for name, score in run.scores.items() if score is not None),
        "sampling": _sampling(run),
    }


def _totals(run: Conclusions) -> str:
    said = f"{counted(run.spans or 0, 'spans')}, {(run.duration_ms or 0) / 1e3:,.2f} s"
    if not run.model_calls:
        return said
    return f"{said}, {counted(run.model_calls, 'calls')}, {run.input_tokens or 0}/{run.output_tokens or 0} tokens"


def _cost(run: Conclusions) -> str:
    marks = {"unpriced calls": run.unpriced_calls, "estimated calls": run.estimated_calls}
    parts = (dollars(run.cost), *(counted(count, noun) for noun, count in marks.items() if count))
    return ", ".join(filter(None, parts))


def _sampling(run: Conclusions) -> str:
    said = f"{'kept' if run.kept else 'dropped'}, by the rule {run.sampling_rule}"
    if 0 < run.probability < 1:
        said += f", which keeps {run.probability * 100:.3g}% of runs"
    if run.too_late_to_keep:
        return f"{said}. It matched a keep rule after its spans had left the store"
    return f"{said}. A late error or evaluation can still keep it" if run.has_second_chance else said


def _show_call(screen: Console, call: CallExplanation) -> None:
    record = f"the log record {call.name}" if call.is_logged else call.name
    screen.print(
        text(record, "bold") + text(f"  {call.model or 'no model'}  {dollars(call.cost) or 'unpriced'}")
    )
    for name, count, source in call.counts:
        screen.print(text(f"  {name:18}{count:>10,}  ") + text(source, "dim"))
    if call.note:
        screen.print(text(f"  {call.note}", "yellow"))
    screen.print()


def _span_table(spans: list[SpanLine]) -> Table:
    rows = table("span", "ms", "tokens in/out", "cost", "error", right=("ms", "tokens in/out", "cost"))
    for depth, span in in_tree_order(spans):
        has = span.attributes.get
        tokens = has("gen_ai.usage.input_tokens"), has("gen_ai.usage.output_tokens")
        unpriced, category = has("collector.cost.unpriced"), has("collector.error.category")
        cost = "about " * bool(has("collector.cost.estimated")) + dollars(has("gen_ai.usage.cost"))
        rows.add_row(
            text("  " * min(depth, _DEEPEST_INDENT) + span.name, longest=70),
            f"{span.duration_ms:,.0f}",
            text("" if tokens == (None, None) else f"{tokens[0] or 0}/{tokens[1] or 0}"),
            text(has("collector.cost.skipped") or (unpriced and f"unpriced: {unpriced}") or cost),
            text(category and f"{category}: {has('collector.error.reason')}", "red"),
        )
    return rows
