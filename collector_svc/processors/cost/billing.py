"""Writes one record's cost, or why it has none, and whether it rests on a guess."""

import functools
import re

from collector_svc.dialects.standard_keys import COST, COST_SOURCE, PRICE_VERSION, REPORTED_COST
from collector_svc.genai.facts import (
    CACHE_MISSING,
    CACHED_MEDIA,
    COUNT_MISSING,
    CUMULATIVE,
    INFERRED,
    MODEL_KINDS,
    OTHER_RUN,
    OWN_COUNTS,
)
from collector_svc.genai.span import Span
from collector_svc.genai.units import UNITS
from collector_svc.processors.cost.rates import Price
from collector_svc.processors.errors.signatures import FORMAT_ERROR, NO_ERROR, Signatures
from collector_svc.processors.errors.symptoms import diagnose_failure

_UNITS_IN_DOUBT = {
    COUNT_MISSING: ("output",),
    CACHE_MISSING: ("cache_read",),
    CACHED_MEDIA: ("cache_read_audio", "cache_read_image"),
}
# A library that reports a cost works it out from the same counts, or repeats it as it does them.
_OF_ANY_COST = (OWN_COUNTS, CUMULATIVE, INFERRED)
_BROKE_OFF = re.compile(
    r"(?i)ReadError|RemoteProtocolError|incomplete|ECONNRESET|connection reset|socket hang up"
).search


def remove_upstream_pricing(span: Span) -> None:
    for prefix in ("cost.", "run.cost", "run.unpriced_calls", "run.estimated_calls"):
        span.remove_upstream(f"collector.{prefix}")
    if COST in span.attributes:
        span.added[COST] = None


def bill(span: Span, price: Price | None) -> None:
    facts, added = span.facts, span.added
    usage, reported = facts.usage, facts.reported_cost
    is_one_call = facts.kind in MODEL_KINDS
    counts = usage.counts() if usage else {}
    computed = price.of_counts(counts, is_one_call) if price and usage else None
    if price and usage and computed is not None and (price.own or reported is None):
        added[COST] = facts.cost = computed
        facts.estimated = _doubt_that_matters(facts.doubt, price) or price.guess_about(counts, is_one_call)
        added[COST_SOURCE] = "computed"
        added[PRICE_VERSION] = price.version
        if reported is not None:
            added[REPORTED_COST] = reported
    elif reported is not None:
        added[COST] = facts.cost = reported
        added[COST_SOURCE] = "reported"
        facts.estimated = facts.doubt if facts.doubt in _OF_ANY_COST else ""
    elif usage and not price:
        facts.unpriced = "unknown_model" if facts.model else "no_model"
    elif usage or not _was_turned_down(span):
        facts.unpriced = "no_usage"
    if facts.estimated:
        added["collector.cost.estimated"] = facts.estimated


def _was_turned_down(span: Span) -> bool:
    """Such a request is not billed. One that was cancelled or timed out, or whose answer had begun, may be."""
    failure = diagnose_failure(span, (), _signatures())
    if failure is None or span.facts.first_chunk is not None or span.facts.finish_reason == "length":
        return False
    if _BROKE_OFF(f"{span.fields.read('error_type')!r} {span.status_message[:500]}"):
        return False
    return failure[0].category not in (NO_ERROR, FORMAT_ERROR) and failure[0].reason not in (
        "truncated",
        "timeout",
    )


@functools.cache
def _signatures() -> Signatures:
    return Signatures(())


def _doubt_that_matters(doubt: str, price: Price) -> str:
    """One about the counts does only if its answer would change the cost."""
    return doubt if doubt and any(map(price.charges_for, _UNITS_IN_DOUBT.get(doubt, UNITS))) else price.doubt


def mark_unbilled(span: Span) -> None:
    facts, added = span.facts, span.added
    if facts.unpriced:
        added["collector.cost.unpriced"] = facts.unpriced
    if facts.repeat and (facts.repeat == OTHER_RUN or not facts.unpriced):
        added["collector.cost.skipped"] = facts.repeat
    if COST in span.attributes:
        # Backends add this attribute up, and would take a zero for a free call.
        added[COST] = None
        if facts.reported_cost is not None:
            added[REPORTED_COST] = facts.reported_cost
