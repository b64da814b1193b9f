"""One run on a terminal."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rich.console import Console

from collector_svc.cli.views.terminal import dollars, table, text
from collector_svc.inspect.call_explanation import CallExplanation
from collector_svc.inspect.explanation import Explanation
from collector_svc.otlp.values import from_message

_DEEPEST_INDENT = 12
_STYLES = {"retained": "dim", "hashed": "cyan", "redacted": "magenta", "dropped": "red"}


def attributes_of(span: Span) -> dict[str, Any]:
    return {pair.key: from_message(pair.value) for pair in span.attributes}


def show_run(screen: Console, run: Explanation) -> None:
    whole = {
        key: value
        for span in run.spans
        for key, value in attributes_of(span).items()
        if key.startswith("collector.")
    }
    verdict = run.verdict
    rule = verdict.rule if verdict else whole.get("collector.sampling.rule")
    violations = whole.get("collector.run.violations")
    costs = [call.cost for call in run.calls if call.cost is not None]
    marked = {
        "unpriced": whole.get("collector.run.unpriced_calls") or len(run.calls) - len(costs),
        "estimated": whole.get("collector.run.estimated_calls"),
    }
    screen.rule(text(f"run {run.trace_id}", "bold"), align="left")
    for label, value in (
        (
            "cost",
            (dollars(whole.get("collector.run.cost", sum(costs) if costs else None)) or "none")
            + "".join(f", {count} calls {mark}" for mark, count in marked.items() if count),
        ),
        ("error", whole.get("collector.run.error_category") or "none"),
        (
            "violations",
            ", ".join(map(str, violations)) if isinstance(violations, list) and violations else "none",
        ),
        ("sampling", f"{'dropped' if verdict and not verdict.keep else 'kept'}, by the rule {rule}"),
    ):
        screen.print(text(f"{label:11}", "bold") + text(value))
    if run.routed_to is not None:
        others = ", ".join(run.routed_to) or "no exporter"
        screen.print(
            text(f"{'routing':11}", "bold") + text(f"not sent to this exporter; it goes to {others}")
        )
    screen.print()
    if run.spans:
        screen.print(span_table(run.spans), "")
    for call in run.calls:
        _show_call(screen, call)
    if run.fields:
        fields = table("field", "outcome", "why", "leaves as")
        for fate in run.fields:
            style = _STYLES.get(fate.outcome, "yellow")
            fields.add_row(
                text(fate.key),
                text(fate.outcome, style),
                text(fate.why, "dim"),
                text(fate.leaves_as, longest=70),
            )
        screen.print(fields, "")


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


def span_table(spans: list[Span]) -> object:
    rows = table("span", "ms", "tokens in/out", "cost", "error", right=("ms", "tokens in/out", "cost"))
    for depth, span in _in_tree_order(spans):
        has = attributes_of(span).get
        tokens = has("gen_ai.usage.input_tokens"), has("gen_ai.usage.output_tokens")
        unpriced = has("collector.cost.unpriced")
        category = has("collector.error.category")
        rows.add_row(
            text("  " * min(depth, _DEEPEST_INDENT) + span.name, longest=70),
            f"{max(span.end_time_unix_nano - span.start_time_unix_nano, 0) / 1e6:,.0f}",
            text("" if tokens == (None, None) else f"{tokens[0] or 0}/{tokens[1] or 0}"),
            text(
                has("collector.cost.skipped")
                or (unpriced and f"unpriced: {unpriced}")
                or "about " * bool(has("collector.cost.estimated")) + dollars(has("gen_ai.usage.cost"))
            ),
            text(category and f"{category}: {has('collector.error.reason')}", "red"),
        )
    return rows


def _in_tree_order(spans: list[Span]) -> Iterator[tuple[int, Span]]:
    by_start = sorted(spans, key=lambda span: span.start_time_unix_nano)
    unseen = {span.span_id for span in spans}
    children = defaultdict(list)
    for span in by_start:
        children[span.parent_span_id].append(span)
    # Tops first; whatever is left after them has a cycle of parents.
    for top in sorted(by_start, key=lambda span: span.parent_span_id in unseen):
        stack = [(0, top)]
        while stack:
            depth, span = stack.pop()
            if span.span_id in unseen:
                unseen.remove(span.span_id)
                yield depth, span
                stack += [(depth + 1, child) for child in reversed(children[span.span_id])]
