"""Finds how a model's answer ended, where no attribute says so."""

import re

from collector_svc.dialects.traits import finish_reason_of
from collector_svc.genai.span import Span

MAX_CHOICES = 16

# Inside a JSON string quotes are escaped, so a model's own words cannot match these.
_FINISH_IN_OUTPUT = re.compile(
    r"""["'](?:finish_?[rR]eason|stop_?[rR]eason|block_reason|incomplete_details": ?\{"reason)"""
    r"""["']: ?["']([\w.-]+)""",
    re.ASCII,
)
_GUARDRAIL_IN_OUTPUT = re.compile(r"""guardrailAction["']: ?["'](?:GUARDRAIL_)?INTERVENED""")
_REFUSAL_IN_OUTPUT = re.compile(r'"refusal": ?"[^"]|"type": ?"refusal"')


def finish_reason_in_events(span: Span) -> str:
    for event, fields in zip(reversed(span.events), reversed(span.event_fields), strict=True):
        if event.name == "gen_ai.choice" and "finish_reason" in event.attributes:
            return finish_reason_of([event.attributes.get("finish_reason")])
        if outputs := fields.texts("output"):
            return _finish_reason_in(outputs[0])
    return ""


def finish_reason_in_responses(span: Span) -> str:
    return next(filter(None, map(_finish_reason_in, span.fields.texts("response"))), "")


def read_ending(span: Span) -> bool:
    """Fills in the finish reason from the output. Returns whether the model refused."""
    facts = span.facts
    for output in span.fields.texts("output"):
        facts.finish_reason = facts.finish_reason or _finish_reason_in(output)
        if "INTERVENED" in output and _GUARDRAIL_IN_OUTPUT.search(output):
            facts.finish_reason = "guardrail"  # though Bedrock's own is still `end_turn`
        if '"refusal"' in output and _REFUSAL_IN_OUTPUT.search(output):
            return True
    return facts.finish_reason == "refusal"


def _finish_reason_in(output: str) -> str:
    return finish_reason_of(_FINISH_IN_OUTPUT.findall(output)[:MAX_CHOICES]) if "eason" in output else ""
