"""Finds how a model's answer ended, where no attribute says so."""

import re
from collections.abc import Sequence

from collector_svc.genai.span import Span
from collector_svc.genai.traits import finish_reason_of
from collector_svc.otlp.records import Event

MAX_CHOICES = 16

# Inside a JSON string quotes are escaped, so a model's own words cannot match these.
_FINISH_IN_OUTPUT = re.compile(
    rb"""["'](?:finish_?[rR]eason|stop_?[rR]eason|block_reason|incomplete_details": ?\{"reason)"""
    rb"""["']: ?["']([\w.-]+)"""
)
_REFUSAL_IN_OUTPUT = re.compile(rb'"refusal": ?"[^"]|"type": ?"refusal"')


def finish_reason_in_events(events: Sequence[Event]) -> str:
    for event in reversed(events):
        attributes = event.attributes
        if event.name == "gen_ai.choice" and "finish_reason" in attributes:
            return finish_reason_of([attributes.get("finish_reason")])
        if (position := attributes.shape.positions.get("gen_ai.output.messages")) is not None:
            return _finish_reason_in(attributes.values[position])
    return ""


def read_ending(span: Span) -> bool:
    """Fills in the finish reason from the output. Returns whether the model refused."""
    facts = span.facts
    for position in span.layout.fields.get("output", ()):
        output = span.attributes.values[position]
        facts.finish_reason = facts.finish_reason or _finish_reason_in(output)
        if b'"refusal"' in output and _REFUSAL_IN_OUTPUT.search(output):
            return True
    return facts.finish_reason == "refusal"


def _finish_reason_in(output: bytes) -> str:
    if b"eason" not in output:
        return ""
    return finish_reason_of(word.decode() for word in _FINISH_IN_OUTPUT.findall(output)[:MAX_CHOICES])
