"""Writes one record's cost, or why it has none, and whether it rests on a guess."""

import functools

from collector_svc.dialects.standard_keys import COST, COST_SOURCE, PRICE_VERSION, REPORTED_COST
from collector_svc.genai.facts import (
    CACHE_MISSING,
    CACHED_MEDIA,
    COUNT_MISSING,
    CUMULATIVE,
    FEE_UNPRICED,
    INFERRED,
    MODEL_KINDS,
    OWN_COUNTS,
    Usage,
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


def remove_upstream_pricing(span: Span) -> None:
    for prefix in ("cost.", "run.cost", "run.unpriced_calls", "run.estimated_calls"):
        span.remove_upstream(f"collector.{prefix}")
    if COST in span.attributes:
        span.added[COST] = None


def bill(span: Span, price: Price | None) -> None:
    facts, added = span.facts, span.added
    usage, reported = facts.usage, facts.reported_cost
    computed = price.of(usage, facts.kind in MODEL_KINDS) if price and usage else None
    if price and usage and computed is not None and (price.own or reported is None):
        added[COST] = facts.cost = computed
        facts.estimated = _guess_behind(facts.doubt, price, usage)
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
    """Such a request is not billed. One that was cancelled, or whose answer had begun, is."""
    failure = diagnose_failure(span, (), _signatures())
    if failure is None or span.facts.first_chunk is not None or span.facts.finish_reason == "length":
        return False
    return failure[0].category not in (NO_ERROR, FORMAT_ERROR) and failure[0].reason != "truncated"


@functools.cache
def _signatures() -> Signatures:
    return Signatures(())


def _guess_behind(doubt: str, price: Price, usage: Usage) -> str:
    """A doubt counts only if its answer would change the cost."""
    if doubt and any(map(price.charges_for, _UNITS_IN_DOUBT.get(doubt, UNITS))):
        return doubt
    return price.doubt or (FEE_UNPRICED if usage.others and price.lacks_a_fee(usage) else "")


def mark_unbilled(span: Span) -> None:
    facts, added = span.facts, span.added
    if facts.unpriced:
        added["collector.cost.unpriced"] = facts.unpriced
    elif facts.repeat:
        added["collector.cost.skipped"] = facts.repeat
    if COST in span.attributes:
        # Backends add this attribute up, and would take a zero for a free call.
        added[COST] = None
        if facts.reported_cost is not None:
            added[REPORTED_COST] = facts.reported_cost
