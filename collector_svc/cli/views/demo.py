"""The demo's one screen. Everything after "sent" is read back from what the service exported."""

import json
from collections import Counter

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rich.table import Table
from rich.text import Text

from collector_svc.cli.views.output import console, dollars, table, text
from collector_svc.demo.tour import PROBABILITY, PROMPT, USER, Tour
from collector_svc.otlp.values import from_message
from collector_svc.settings.errors import UserError

_WIDTH = 100


def show_tour(tour: Tour) -> None:
    if not tour.redacted or not tour.masked:
        raise UserError("the demo's spans did not come through the service")
    screen = console()
    screen.width = min(screen.width, _WIDTH)
    total = tour.metrics.total
    screen.print(
        f"{len(tour.stories)} agent runs ({total('collector_spans_received_total'):.0f} spans) went from the "
        "OpenTelemetry SDK through collector-svc.\n"
    )
    screen.print(_privacy(tour), "", _runs(tour), "")
    screen.print(
        f"Spend: {dollars(total('collector_cost_usd_total'))}, sampled-out runs included. "
        f"Routine runs are kept at {PROBABILITY:.0%}."
    )
    screen.print(
        text("Next: ", "bold")
        + text("collector-svc run, then point an OTLP exporter at localhost:4317 or :4318.")
    )


def _privacy(tour: Tour) -> Table:
    trace_id = tour.stories[0][1]
    rows = Table.grid(padding=(0, 2))
    rows.add_column(style="bold", no_wrap=True)
    rows.add_column(overflow="fold")
    rows.add_row("Prompt as sent", text(PROMPT))
    rows.add_row("Redacted (default)", _highlighted(_first_prompt(tour.redacted, trace_id)))
    rows.add_row("Masked (opt-in)", _highlighted(_first_prompt(tour.masked, trace_id)))
    rows.add_row("user.id", text(f"{USER} → ") + text(_root(tour.redacted, trace_id).get("user.id"), "cyan"))
    return rows


def _runs(tour: Tour) -> Table:
    rows = table("Run", "Cost", "Error category", "Decision", right=("Cost",))
    outcomes: Counter[tuple[str, str, str, str]] = Counter()
    for title, trace_id in tour.stories:
        root = _root(tour.redacted, trace_id)
        violations = root.get("collector.run.violations")
        why = (
            ", ".join(violations)
            if isinstance(violations, list) and violations
            else root.get("collector.sampling.rule")
        )
        category = str(root.get("collector.run.error_category") or "")
        outcomes[
            title,
            dollars(root.get("collector.run.cost")),
            category,
            f"kept: {why}" if root else "sampled out",
        ] += 1
    for (title, cost, category, decision), count in outcomes.items():
        style = "green" if decision.startswith("kept") else "dim"
        rows.add_row(
            text(title + (f" x{count}" if count > 1 else "")),
            cost,
            text(category, "red"),
            text(decision, style),
        )
    return rows


def _attributes(span: Span) -> dict[str, object]:
    return {pair.key: from_message(pair.value) for pair in span.attributes}


def _root(spans: list[Span], trace_id: bytes) -> dict[str, object]:
    return next((_attributes(s) for s in spans if s.trace_id == trace_id and not s.parent_span_id), {})


def _first_prompt(spans: list[Span], trace_id: bytes) -> str:
    ours = sorted(
        (span for span in spans if span.trace_id == trace_id), key=lambda span: span.start_time_unix_nano
    )
    messages = next(filter(None, (_attributes(span).get("gen_ai.input.messages") for span in ours)))
    return str(json.loads(str(messages))[0]["parts"][0]["content"])


def _highlighted(prompt: str) -> Text:
    shown = text(prompt)
    shown.highlight_regex(r"<[A-Z_]+>", "cyan")
    return shown
