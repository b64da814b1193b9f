"""An archived run on a terminal."""

from typing import Any

import yaml
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from rich.console import Console

from collector_svc.archive.reading.stored_run import StoredRun
from collector_svc.archive.storage.tables import Row
from collector_svc.cli.views.run import span_table
from collector_svc.cli.views.tabular import in_utc
from collector_svc.cli.views.terminal import dollars, text
from collector_svc.otlp.values import encode_value
from collector_svc.review.exchanges import why_no_content
from collector_svc.review.queue import Case
from collector_svc.settings.text import printable

LONGEST_TEXT = 4000
_IN_SPAN_TABLE = ("gen_ai.usage.", "collector.")


def show_stored_run(screen: Console, run: StoredRun, **more: str) -> None:
    has = run.summary.get
    unpriced = f", {has('unpriced_calls')} calls unpriced" if has("unpriced_calls") else ""
    unpriced += f", {has('estimated_calls')} calls estimated" if has("estimated_calls") else ""
    error = has("error_category") and f"{has('error_category')}: {has('error_reason')}"
    lines = {
        "started": has("start_time")
        and f"{has('start_time'):%Y-%m-%d %H:%M:%S} UTC, in {has('service') or 'no service'}",
        "cost": (dollars(has("cost")) or "none") + unpriced,
        "error": (error or "none") + (", recovered" if has("error_recovered") else ""),
        "violations": ", ".join(has("violations") or ()) or "none",
        "scores": ", ".join(f"{name} {score:g}" for name, score in has("scores", {}).items()),
        "sampling": f"{'kept' if has('kept') else 'dropped'}, by the rule {has('sampling_rule')}",
    }
    screen.rule(text(f"run {run.trace_id}", "bold"), align="left")
    for label, value in ((lines if run.summary else {}) | more).items():
        if value:
            screen.print(text(f"{label:11}", "bold") + text(value))
    screen.print()
    if run.spans:
        screen.print(span_table([_as_span(row) for row in run.spans]), "")


def show_case(screen: Console, case: Case) -> None:
    reasons = ", ".join(case.run.summary.get("review_reasons") or ()) or "not queued"
    show_stored_run(screen, case.run, review=f"{case.status} ({reasons})")
    if case.exchange:
        show_text(screen, "Question", case.exchange.question)
        show_text(screen, "Answer", case.exchange.answer)
    else:
        screen.print(text(f"No question or answer: {why_no_content(case.run)}."))


def show_text(screen: Console, heading: str, content: str | None) -> None:
    """Indented, so that no line of it can pass for one of ours."""
    screen.print(text(heading, "bold"))
    content = content or "(none)"
    for line in content[:LONGEST_TEXT].split("\n"):
        screen.print(text(f"  {line}"), soft_wrap=True)
    if len(content) > LONGEST_TEXT:
        screen.print(f"… and {len(content) - LONGEST_TEXT:,} more characters")
    screen.print()


class _PacketDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Only within double quotes does YAML read an escape, such as those that `printable` writes."""
        return super().represent_scalar(tag, value, style if value.replace("\n", "").isprintable() else '"')


def packet_yaml(packet: Row) -> str:
    dumped = yaml.dump(
        in_utc(packet),
        Dumper=_PacketDumper,
        sort_keys=False,
        allow_unicode=True,
        explicit_start=True,
        width=110,
    )
    return "\n".join(map(printable, dumped.split("\n")))


def _as_span(row: Row) -> Span:
    shown = {key: value for key, value in row["attributes"].items() if key.startswith(_IN_SPAN_TABLE)}
    start = max(int(in_utc(row["start_time"]).timestamp() * 1e6), 0) * 1000
    return Span(
        span_id=bytes.fromhex(row["span_id"]),
        parent_span_id=bytes.fromhex(row["parent_span_id"] or ""),
        name=row["name"],
        start_time_unix_nano=min(start, 2**64 - 1),
        end_time_unix_nano=min(start + int(row["duration_ms"] * 1e6), 2**64 - 1),
        attributes=AnyValue.FromString(encode_value(shown)).kvlist_value.values,
    )
