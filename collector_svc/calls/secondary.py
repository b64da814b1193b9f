"""Settles the records that may only tell of a call which has a span of its own: log records, and found usage.

Each either completes that span, or becomes a call itself.
"""

import re
import zlib
from bisect import bisect_left
from itertools import accumulate

from msgspec.structs import replace

from collector_svc.calls.matching import Call, complete_record
from collector_svc.calls.same_call import is_metered, models_conflict
from collector_svc.dialects.responses import finish_reason_in_responses
from collector_svc.dialects.traits import standard_attributes
from collector_svc.genai.facts import (
    COUNT_MISSING,
    EMBEDDING,
    FOUND,
    INFERRED,
    LOG_SPAN,
    LOGGED,
    MODEL,
    MODEL_KINDS,
    ORDINARY_ENDS,
    OTHER,
    Facts,
)
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span

MAX_MODELS = 64
_NUMBERS = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")


def name_source(span: Span) -> None:
    """Each kind of step tells of a call once, as each library does."""
    if span.facts.evidence != LOGGED:
        span.facts.scope = zlib.crc32(f"step {_NUMBERS.sub('', span.name[:200])}".encode(), span.facts.scope)


def settle_reports(run: Run, reports: list[Span], records: list[Facts], call_of: dict[bytes, Call]) -> None:
    """Afterwards `call_of` has only the records that are to be marked."""
    index, candidates = run.index, []
    has_metered_spans = any(is_metered(facts) and not facts.evidence for facts in records)
    has_whole_usage = any(facts.usage and facts.doubt != COUNT_MISSING for facts in records)
    for span in reports:
        facts, call = span.facts, call_of.get(span.facts.span_id)
        if call is None:
            candidates.append(span)
            continue
        first = call.records[0]
        if first is facts:
            # A step that measures a prompt before it is sent has half a call's counts.
            call.is_total |= facts.doubt == COUNT_MISSING and has_whole_usage and "kind" not in span.fields
            if not call.is_total:
                _make_a_call(span, has_metered_spans, call.stands_in)
                continue
        elif first.span_id not in index.earlier:
            if not is_metered(first) and is_metered(facts):
                call.lead, first.usage = first, facts.usage and replace(facts.usage)
                first.doubt = "" if facts.doubt == INFERRED else facts.doubt
            complete_record(facts, call.lead)
        if facts.evidence == FOUND and (call.is_total or facts is not call.lead):
            del call_of[facts.span_id]
            _forget(span)
    confirmed = _likely_calls([span.facts for span in candidates], records) if candidates else set()
    for span in candidates:
        if span.span_id in confirmed:
            _make_a_call(span, False, False)
            call_of[span.span_id] = Call(span.facts)
        else:
            _forget(span)
    for call in dict.fromkeys(call_of.values()):
        call.records = [facts for facts in call.records if facts.span_id in call_of]
    index.model_spans = [span for span in index.model_spans if span.facts.span_id in call_of]
    listed = {span.span_id for span in index.with_error_signs}
    index.with_error_signs += [
        span
        for span in reports
        if span.span_id not in listed and span.facts.finish_reason not in ORDINARY_ENDS
    ]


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


def _likely_calls(candidates: list[Facts], records: list[Facts]) -> set[bytes]:
    """Of the spans that name a model or reach its API and have no usage, those that no record accounts for."""
    records = sorted(records, key=lambda facts: facts.start)
    starts, ends = [facts.start for facts in records], list(accumulate((facts.end for facts in records), max))
    models = list({facts.model: facts for facts in records}.values())[:MAX_MODELS]
    requests = sum(not facts.model for facts in candidates)
    logged = sum(facts.evidence in (LOGGED, LOG_SPAN) for facts in records)
    confirmed: set[bytes] = set()
    last: Facts | None = None
    # Of several that lie in one another, the innermost is the call.
    for facts in sorted(candidates, key=lambda facts: (facts.end, -facts.start)):
        begun = bisect_left(starts, facts.end)
        overlaps_a_call = begun > 0 and ends[begun - 1] > facts.start
        # A step that only passes a model's name on is followed by its call; a request may be logged after it ends.
        explained = (
            any(not models_conflict(facts, each) for each in models) if facts.model else requests <= logged
        )
        holds_another = last is not None and last.parent_id != facts.parent_id and facts.start <= last.start
        if not (overlaps_a_call or explained or holds_another):
            confirmed.add(facts.span_id)
            last = facts
    return confirmed
