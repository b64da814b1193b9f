"""The demo's one screen. Everything after "sent" is read back from what the service exported."""

import json
from collections import Counter
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rich.table import Table
from rich.text import Text

from collector_svc.cli.views.output import console, dollars, labelled, table, text
from collector_svc.demo.tour import PROBABILITY, PROMPT, USER, Tour
from collector_svc.otlp.values import attributes_of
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
    rows = {
        "Prompt as sent": text(PROMPT),
        "Redacted (default)": _first_prompt(tour.redacted, trace_id),
        "Masked (opt-in)": _first_prompt(tour.masked, trace_id),
        "user.id": text(f"{USER} → ") + text(_root(tour.redacted, trace_id).get("user.id"), "cyan"),
    }
    return labelled(rows.items())


def _runs(tour: Tour) -> Table:
    outcomes = Counter((title, *_outcome(_root(tour.redacted, trace_id))) for title, trace_id in tour.stories)
    rows = table("Run", "Cost", "Error category", "Decision", right=("Cost",))
    for (title, cost, category, why), count in outcomes.items():
        decision = text(f"kept: {why}", "green") if why else text("sampled out", "dim")
        rows.add_row(text(f"{title} x{count}" if count > 1 else title), cost, text(category, "red"), decision)
    return rows


def _outcome(root: dict[str, Any]) -> tuple[str, str | None, str | None]:
    why = ", ".join(root.get("collector.run.violations", ())) or root.get("collector.sampling.rule")
    return dollars(root.get("collector.run.cost")), root.get("collector.run.error_category"), why


def _root(spans: list[Span], trace_id: bytes) -> dict[str, Any]:
    return next((attributes_of(s) for s in spans if s.trace_id == trace_id and not s.parent_span_id), {})


def _first_prompt(spans: list[Span], trace_id: bytes) -> Text:
    ours = sorted(
        (each for each in spans if each.trace_id == trace_id), key=lambda each: each.start_time_unix_nano
    )
    messages = next(filter(None, (attributes_of(span).get("gen_ai.input.messages") for span in ours)))
    shown = text(json.loads(str(messages))[0]["parts"][0]["content"])
    shown.highlight_regex(r"<[A-Z_]+>", "cyan")
    return shown
