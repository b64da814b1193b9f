"""A log record that reports a model call is read as the span that the call would have had."""

import re
import zlib

from collector_svc.dialects.calls import LARGEST_CALL
from collector_svc.dialects.usage_objects import words_of
from collector_svc.genai.coerce import as_name, as_number
from collector_svc.genai.facts import AGENT, LOGGED, MODEL_KINDS, OTHER
from collector_svc.genai.fields import Fields
from collector_svc.genai.span import Span
from collector_svc.otlp.records import STATUS_ERROR, LogRecord, SpanRecord
from collector_svc.otlp.values import Value, decode_value

MAX_MILLISECONDS = 86_400_000

_OF_A_MESSAGE = frozenset({"message", "choice", "prompt", "tool", "content"})
_OPENING = 24  # bytes
_LETTERS = re.compile(rb"[A-Za-z]{3,}").findall


def _name(log: LogRecord) -> str:
    return as_name(log.attributes.get("event.name")) or log.event_name


def searchable_body(log: LogRecord) -> Value:
    """None if it cannot hold usage, or is part of a conversation, where a usage object would only be quoted."""
    may_hold_usage = b"oken" in log.body and _OF_A_MESSAGE.isdisjoint(words_of(_name(log)))
    return decode_value(log.body) if may_hold_usage else None


def as_span(log: LogRecord, fields: Fields, id_: bytes) -> SpanRecord:
    """It ends when the record was written, beneath the span that was then open."""
    milliseconds = as_number(fields.read("duration_milliseconds")) or 0
    start = max(log.time - int(min(max(milliseconds, 0), MAX_MILLISECONDS) * 1e6), 0)
    status = STATUS_ERROR if as_name(fields.read("error_message")) else 0
    ids = log.trace_id, id_, log.span_id
    return SpanRecord(
        *ids, _name(log), 0, 0, start, log.time, "", status, "", log.attributes, (), (), (0, 0, 0)
    )


def reports_a_call(span: Span, log: LogRecord) -> bool:
    """Many records name the model. Only one with its usage, its cost or its failure stands for a call."""
    facts = span.facts
    if facts.usage and "kind" not in span.fields and facts.usage.input + facts.usage.output > LARGEST_CALL:
        return False
    is_call = facts.kind in MODEL_KINDS and (facts.usage or facts.reported_cost or facts.failure)
    if is_call or (facts.usage and facts.kind in (OTHER, AGENT)):
        facts.evidence = LOGGED
        # Records with no name are told apart by their first words and the key of their first count.
        form = span.name or f"{span.fields.keys('input_tokens')}{_LETTERS(log.body[:_OPENING])}"
        facts.scope = zlib.crc32(f"log {form}".encode(), facts.scope)
        span.added.clear()  # it gets the standard attributes only if it is the record that counts
        return True
    return False
