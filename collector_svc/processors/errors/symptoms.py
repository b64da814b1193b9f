"""What one span shows of an error, before its relatives are considered."""

import re
from collections.abc import Sequence

from collector_svc.genai.coerce import as_flag, as_name
from collector_svc.genai.facts import AGENT, MODEL_KINDS, OTHER, TOOL
from collector_svc.genai.span import Log, Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.records import CLIENT_KIND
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
APPLICATION = Diagnosis(PROVIDER_ERROR, "application")
VAGUE = (UNEXPLAINED, TOOL_FAILED, APPLICATION)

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
# Once an earlier instance has hidden the content, only its word for these is left.
_SEEN_IN_CONTENT = {*BY_FINISH_REASON.values(), Diagnosis(FORMAT_ERROR, "output"), TOOL_FAILED}

_TYPE_IN_MESSAGE = re.compile(r"([\w.]{1,200}(?:Error|Exception|Triggered|Exceeded))[:(]")


def diagnose_failure(
    span: Span, logs: Sequence[Log], signatures: Signatures
) -> tuple[Diagnosis, bool] | None:
    """For a span that failed or recorded an exception: why, and whether any message said so."""
    exceptions = [event.attributes for event in span.events if event.name == "exception"]
    if not (span.facts.failure or exceptions or as_name(span.fields.read("error_type"))):
        return None
    if as_flag(span.fields.read("not_a_failure")):
        return Diagnosis(NO_ERROR, "repeat"), False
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
    if (not message or REDACTED in message) and (earlier := _earlier_diagnosis(span)):
        return earlier, True
    kind = span.facts.kind
    is_own_code = kind in (OTHER, AGENT) and (span.kind != CLIENT_KIND or "database" in span.fields)
    # A server answers 500 whatever went wrong inside it.
    names = [name for name in map(as_name, types) if name and not (is_own_code and name == "500")]
    vague = APPLICATION if is_own_code else TOOL_FAILED if kind == TOOL else UNEXPLAINED
    diagnosis = signatures.diagnose(names, message) or vague
    return TOOL_FAILED if kind == TOOL and diagnosis == APPLICATION else diagnosis, bool(message)


def is_routine(span: Span, diagnosis: Diagnosis) -> bool:
    """An exception that the span dealt with, or a lookup over HTTP that found nothing."""
    facts, fields = span.facts, span.fields
    if facts.kind in MODEL_KINDS:
        return not facts.failure and facts.usage is not None and diagnosis in VAGUE
    if not facts.failure:
        return diagnosis.category != SAFETY_ERROR and not as_name(fields.read("error_type"))
    is_lookup = facts.kind == OTHER and as_name(fields.read("http_method")).upper() in ("GET", "HEAD")
    return is_lookup and "404" in map(as_name, fields.read_all("error_code") + fields.read_all("error_type"))


def _earlier_diagnosis(span: Span) -> Diagnosis | None:
    """What an earlier instance of this service concluded, from text that it may then have hidden."""
    if not span.fields.layout.upstream_keys:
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
    if (earlier := _earlier_diagnosis(span)) and earlier in _SEEN_IN_CONTENT:
        found.append(earlier)
    return found
