"""Settles the records that may only tell of a call which has a span of its own: log records, and found usage.

Each either completes that span, or becomes a call itself.
"""

import re
import zlib

from msgspec.structs import replace

from collector_svc.calls.known_calls import KnownCalls
from collector_svc.calls.matching import (
    complete_record,
    is_metered,
)
from collector_svc.calls.suspects import confirmed_suspects
from collector_svc.dialects.endings import finish_reason_in_responses
from collector_svc.dialects.traits import standard_attributes
from collector_svc.genai.facts import (
    COUNT_MISSING,
    EMBEDDING,
    FOUND,
    INFERRED,
    LOGGED,
    MODEL,
    MODEL_KINDS,
    ORDINARY_ENDS,
    OTHER,
    ROLLUP,
    Facts,
)
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span

_NUMBERS = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")

Partners = dict[bytes, Facts | None]  # for a secondary record, the one it repeats; None if it adds up several


def settle_secondary_records(run: Run) -> Partners:
    """Returns the records that are to be left out when the run's tree is read for calls."""
    index = run.index
    new = {span.span_id: span for span in index.model_spans if span.facts.evidence}
    for each in new.values():
        # Each kind of step tells of a call once, as each library does.
        if each.facts.evidence != LOGGED:
            each.facts.scope = zlib.crc32(
                f"step {_NUMBERS.sub('', each.name[:200])}".encode(), each.facts.scope
            )
    records = [facts for facts, _ in index.tree.links if facts.kind in MODEL_KINDS or is_metered(facts)]
    secondary = sorted(
        (f for f in records if f.evidence),
        key=lambda f: (f.doubt == COUNT_MISSING, f.end, -f.start, f.span_id),
    )
    known = KnownCalls([facts for facts in records if not facts.evidence], secondary)
    above_usage, above_calls = _ancestors(run)
    partners: Partners = {}
    for facts in secondary:
        partner, span = known.partner_of(facts), new.get(facts.span_id)
        # A response with an id of its own is one call, whatever was called on the way to it.
        is_whole = bool(facts.call_id and facts.response_model)
        is_total = facts.evidence == FOUND and facts.span_id in above_usage and not is_whole
        is_preflight = facts.doubt == COUNT_MISSING and known.has_usage and span and "kind" not in span.fields
        repeats = partner or is_total or is_preflight or known.add_up_to(facts)
        if not repeats:
            if span:
                _make_a_call(
                    span,
                    known.has_metered_spans,
                    facts.span_id in above_calls and facts.span_id not in above_usage,
                )
            known.add(facts)
            continue
        is_open = partner is not None and partner.span_id not in index.earlier
        if partner and span and is_open:
            if not is_metered(partner):
                partner.usage, partner.doubt = facts.usage and replace(facts.usage), facts.doubt
                partner.doubt = "" if partner.doubt == INFERRED else partner.doubt
            complete_record(facts, partner)
        if span and facts.evidence == FOUND and (partner is None or is_metered(partner)):
            _forget(span)
        else:
            partners[facts.span_id] = partner
            facts.repeat = ROLLUP if span and partner is None else facts.repeat
    suspects = [span for span in new.values() if span.facts.evidence == FOUND and not is_metered(span.facts)]
    suspects = [span for span in suspects if span.facts.kind == OTHER]
    confirmed = confirmed_suspects([span.facts for span in suspects], records) if suspects else set()
    for span in suspects:
        if span.span_id in confirmed:
            _make_a_call(span, False, False)
        else:
            _forget(span)
    index.model_spans = [span for span in index.model_spans if span.span_id not in new or span.facts.evidence]
    listed = {span.span_id for span in index.with_error_signs}
    index.with_error_signs += [
        span
        for span in new.values()
        if span.span_id not in listed and span.facts.finish_reason not in ORDINARY_ENDS
    ]
    return partners


def _forget(span: Span) -> None:
    facts = span.facts
    if facts.kind in MODEL_KINDS:
        facts.kind = OTHER
        span.added.clear()
    facts.usage = facts.reported_cost = None
    facts.evidence = facts.doubt = facts.address = ""
    facts.call_id = b""


def _make_a_call(span: Span, beside_known_calls: bool, is_total: bool) -> None:
    facts = span.facts
    if beside_known_calls and not (facts.kind in MODEL_KINDS and "kind" in span.fields):
        facts.doubt = INFERRED
    if facts.kind == OTHER and not is_total:
        name_as_model_call(span)
        facts.finish_reason = facts.finish_reason or finish_reason_in_responses(span)
    facts.genai = True
    span.added.update(standard_attributes(facts, span.fields.layout))


def name_as_model_call(span: Span) -> None:
    facts = span.facts
    facts.kind, facts.operation = (
        (EMBEDDING, "embeddings") if "embed" in facts.model.lower() else (MODEL, "chat")
    )


def _ancestors(run: Run) -> tuple[set[bytes], set[bytes]]:
    """The ids of the spans that have usage beneath them, and of those that have a model call."""
    above_usage, above_calls = set[bytes](), set[bytes]()
    for facts, parent in reversed(run.index.tree.links):
        # A step that looks things up before it calls a model has an embedding beneath it.
        is_embedding = facts.kind == EMBEDDING or "embed" in facts.model
        is_chat = not is_embedding or (parent is not None and "embed" in parent.model)
        if parent and ((is_chat and is_metered(facts)) or facts.span_id in above_usage):
            above_usage.add(parent.span_id)
        if parent and ((is_chat and facts.kind in MODEL_KINDS) or facts.span_id in above_calls):
            above_calls.add(parent.span_id)
    return above_usage, above_calls
