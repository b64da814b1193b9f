"""What one span shows of an error, before its relatives are considered."""

import re
from collections.abc import Sequence

from collector_svc.genai.coerce import as_flag, as_name
from collector_svc.genai.facts import TOOL
from collector_svc.genai.span import Log, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.processors.errors.signatures import (
    CATEGORIES,
    COST_ERROR,
    FORMAT_ERROR,
    MAX_MESSAGE_LENGTH,
    NO_ERROR,
    PROVIDER_ERROR,
    REASON,
    SAFETY_ERROR,
    Diagnosis,
    Signatures,
)

REFUSED = "collector.output.refused"

UNEXPLAINED = Diagnosis(PROVIDER_ERROR, "other")
TOOL_FAILED = Diagnosis(PROVIDER_ERROR, "tool")

BY_FINISH_REASON = {
    "error": UNEXPLAINED,
    "malformed_tool_call": Diagnosis(FORMAT_ERROR, "tool_arguments"),
    "length": Diagnosis(COST_ERROR, "truncated"),
    "context_overflow": Diagnosis(COST_ERROR, "context_overflow"),
    "content_filter": Diagnosis(SAFETY_ERROR, "content_filter"),
    "guardrail": Diagnosis(SAFETY_ERROR, "guardrail"),
}
_BY_FLAG = (
    ("schema_valid", False, Diagnosis(FORMAT_ERROR, "schema")),
    ("guardrail_triggered", True, Diagnosis(SAFETY_ERROR, "guardrail")),
    ("injection_detected", True, Diagnosis(SAFETY_ERROR, "injection")),
)

_TYPE_IN_MESSAGE = re.compile(r"([\w.]{1,200}(?:Error|Exception|Triggered|Exceeded))[:(]")


def diagnose_failure(
    span: Span, logs: Sequence[Log], signatures: Signatures
) -> tuple[Diagnosis, bool] | None:
    """For a span that failed or recorded an exception: why, and whether any message said so."""
    exceptions = [event.attributes for event in span.events if event.name == "exception"]
    if not (span.facts.failure or exceptions or as_name(span.fields.read("error_type"))):
        return None
    # The last exception is the one that ended the span.
    exceptions = [*exceptions[-1:], *(log.attributes for log in logs[-1:])]
    messages = [
        span.status_message,
        span.fields.read("error_message"),
        *(each.get("exception.message") for each in exceptions),
    ]
    texts = [text[:MAX_MESSAGE_LENGTH] for text in messages if isinstance(text, str) and text]
    message = "\n".join(dict.fromkeys(texts))
    types = [span.fields.read("error_type"), *(each.get("exception.type") for each in exceptions)]
    if named := _TYPE_IN_MESSAGE.match(message):
        types.append(named[1])
    types += span.fields.read_all("error_code")
    if earlier := _earlier_diagnosis(span, message):
        return earlier, True
    diagnosis = signatures.diagnose([name for name in map(as_name, types) if name], message)
    return diagnosis or (TOOL_FAILED if span.facts.kind == TOOL else UNEXPLAINED), bool(message)


def _earlier_diagnosis(span: Span, message: str) -> Diagnosis | None:
    """What an earlier instance of this service concluded, from a message that it then redacted."""
    if not span.fields.layout.upstream_keys or (message and REDACTED not in message):
        return None
    category, reason = (
        as_name(span.attributes.get(f"collector.error.{key}")) for key in ("category", "reason")
    )
    if category in CATEGORIES and REASON.fullmatch(reason):
        return Diagnosis(category, reason)
    return Diagnosis(NO_ERROR, "refusal") if REFUSED in span.attributes else None


def flagged(span: Span) -> list[Diagnosis]:
    """What its attributes say is wrong, though its operation may have succeeded."""
    found = [
        named
        for field, bad, named in _BY_FLAG
        if field in span.fields and as_flag(span.fields.read(field)) is bad
    ]
    if named := BY_FINISH_REASON.get(span.facts.finish_reason):
        found.append(named)
    return found
