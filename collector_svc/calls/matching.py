"""One real model call, and the tests for whether two spans are records of the same one."""

import re

from collector_svc.dialects.agreement import complete
from collector_svc.genai.facts import CACHE_MISSING, CACHE_UNCLEAR, INFERRED, REASONING_UNCLEAR, Facts, Usage

MAX_CLOCK_SLACK = 50_000_000  # nanoseconds
# Response ids that a framework made up, and which so cannot tell two spans' calls apart.
_INVENTED_ID = re.compile(rb"(lc_)?run-|aitxt-|aiobj-|chatcmpl-[0-9a-f]{8}-[0-9a-f]{4}-")
_MODEL_STEM = re.compile(r"[^a-z0-9]")
_SETTLED_BY_ANOTHER = (CACHE_MISSING, CACHE_UNCLEAR, REASONING_UNCLEAR)


class Call:
    """The spans that record one call, the innermost first; or a lone total that stands for unseen calls."""

    __slots__ = ("covered_by", "lead", "merged", "records", "stands_in", "summed")

    def __init__(self, facts: Facts) -> None:
        self.records = [facts]
        self.lead = facts  # the innermost record with usage: the one to bill
        self.merged = False  # into another call
        self.summed = False  # into what its ancestors have beneath them
        self.stands_in = False  # for calls beneath it that have no usage
        self.covered_by: Facts | None = None  # a total that accounts for this call, which has no usage

    def join(self, outer: Facts) -> None:
        self.records.append(outer)
        if not is_metered(self.lead) or (outer.usage and not self.lead.usage):
            self.lead = outer if is_metered(outer) else self.lead

    def absorb(self, outer: "Call") -> None:
        for facts in outer.records:
            self.join(facts)
        self.covered_by = self.covered_by or outer.covered_by
        outer.merged = True


def is_metered(facts: Facts) -> bool:
    return facts.usage is not None or facts.reported_cost is not None


def counts_agree(usage: Usage | None, tokens_in: int, tokens_out: int) -> bool:
    """Two libraries that watch one stream can differ by a token."""
    return usage is not None and abs(usage.input - tokens_in) <= 1 and abs(usage.output - tokens_out) <= 1


def same_counts(one: Facts, other: Facts) -> bool:
    """Equal, or equal but for the cache, which one of the two may have left out."""
    ours, theirs = one.usage, other.usage
    if ours is None or theirs is None:
        return False
    if counts_agree(ours, theirs.input, theirs.output):
        return True
    less, more = (ours, theirs) if ours.input < theirs.input else (theirs, ours)
    return one.scope != other.scope and counts_agree(
        less, more.input - more.cache_read - more.cache_write, more.output
    )


def ids_conflict(one: Facts, other: Facts) -> bool:
    if not one.call_id or not other.call_id or one.call_id == other.call_id:
        return False
    return bool(_INVENTED_ID.match(one.call_id)) == bool(_INVENTED_ID.match(other.call_id))


def models_conflict(one: Facts, other: Facts) -> bool:
    """An alias, a dated name and a name with its route all contain one stem."""
    ours, theirs = _stems(one), _stems(other)
    return bool(ours and theirs) and not any(a in b or b in a for a in ours for b in theirs)


def _stems(facts: Facts) -> list[str]:
    names = (facts.request_model, facts.response_model)
    return [_MODEL_STEM.sub("", name.lower().rpartition("/")[2]) for name in names if name]


def lies_within(inner: Facts, outer: Facts) -> bool:
    slack = min((outer.end - outer.start) // 10, MAX_CLOCK_SLACK)
    return inner.start >= outer.start - slack and inner.end <= outer.end + slack


def complete_record(record: Facts, lead: Facts) -> None:
    """Gives the billed record what only another record of the call knows."""
    lead.provider = lead.provider or record.provider
    lead.address = lead.address or record.address
    lead.request_model = lead.request_model or record.request_model
    lead.response_model = lead.response_model or record.response_model
    lead.prompt_version = lead.prompt_version or record.prompt_version
    lead.service_tier = lead.service_tier or record.service_tier
    lead.reported_cost = lead.reported_cost or record.reported_cost
    if lead.first_chunk is None and record.server == lead.server:
        lead.first_chunk = record.first_chunk
    if lead.usage and record.usage:
        complete(lead.usage, record.usage)
        is_sure = record.doubt in ("", INFERRED) and record.usage.counts() == lead.usage.counts()
        # A record that leaves the cache out in silence does not show that there was none.
        if is_sure and lead.doubt in _SETTLED_BY_ANOTHER and (record.evidence or record.usage.cache_read):
            lead.doubt = ""
