"""Joins the records of each model call, by trying `is_same_call` on the few that could pass it."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from collector_svc.calls.same_call import is_echo, is_instant, is_same_call
from collector_svc.dialects.agreement import complete, joint_doubt
from collector_svc.genai.facts import (
    AGENT,
    CACHE_MISSING,
    CACHE_UNCLEAR,
    COUNT_MISSING,
    FOUND,
    INFERRED,
    MODEL_KINDS,
    REASONING_UNCLEAR,
    TOOL,
    UNREAD,
    Facts,
)

MAX_COMPARED = 64  # of the records nearest in time, on each side

_SETTLED_BY_ANOTHER = (CACHE_MISSING, CACHE_UNCLEAR, REASONING_UNCLEAR)
_end = attrgetter("end")

# For each record, the nearest one above it, and whether a tool or an agent stands between.
Above = dict[bytes, tuple[Facts, bool]]


class Call:
    """The records of one call, the innermost first; or of a total, which may stand for unseen calls."""

    __slots__ = ("covered_by", "is_total", "lead", "records", "stands_in")

    def __init__(self, facts: Facts) -> None:
        self.records = [facts]
        self.lead = facts  # the innermost record with usage: the one to bill
        self.is_total = False  # of calls that have usage of their own
        self.stands_in = False  # for calls beneath it that have no usage
        self.covered_by: Facts | None = None  # a total that accounts for this call, which has no usage

    def join(self, facts: Facts, is_inner: bool = False) -> None:
        self.records.insert(0 if is_inner else len(self.records), facts)
        if _fullness(facts) + is_inner > _fullness(self.lead):
            self.lead = facts


def _fullness(facts: Facts) -> int:
    return 2 if facts.usage else facts.reported_cost is not None


def has_several_sources(records: list[Facts]) -> bool:
    """One library records each call once, so its records can be joined only by an id or their nesting."""
    return len({facts.scope for facts in records}) > 1 or any(map(is_instant, records))


class Matcher:
    def __init__(self, records: list[Facts], above: Above) -> None:
        """`records` has parents before their children."""
        self.call_of: dict[bytes, Call] = {}
        self._pools: defaultdict[object, list[Facts]] = defaultdict(list)  # each in order of its end
        self._inside: defaultdict[bytes, list[Facts]] = defaultdict(list)
        if above:
            for facts in records:
                outer, indirect = above.get(facts.span_id, (facts, True))
                if not indirect and outer.kind in MODEL_KINDS and facts.kind not in (AGENT, TOOL):
                    self._inside[outer.span_id].append(facts)
        self._by_time = has_several_sources(records)
        spans = [facts for facts in reversed(records) if not facts.evidence]
        reports = [facts for facts in records if facts.evidence]
        reports.sort(key=lambda each: (each.doubt == COUNT_MISSING, each.end, -each.start, each.span_id))
        for facts in sorted(spans, key=is_instant) + reports:  # an echo comes after its call
            self._place(facts)

    def _place(self, facts: Facts) -> None:
        partner, is_inner = next(self._partners(facts), (None, False))
        call = self.call_of[facts.span_id] = self.call_of[partner.span_id] if partner else Call(facts)
        if partner:
            call.join(facts, is_inner and not facts.evidence)
        keys: set[object] = {facts.call_id} if facts.call_id else set()
        if self._by_time:
            usage = facts.usage
            keys |= {"any", usage.output, usage.output - usage.reasoning} if usage else {"any", "no usage"}
        for key in keys:
            insort(self._pools[key], facts, key=_end)

    def _partners(self, facts: Facts) -> Iterator[tuple[Facts, bool]]:
        """The likeliest first, each with whether `facts` lies inside it."""
        inner = [each for each in self._inside.get(facts.span_id, ()) if each.span_id in self.call_of]
        yield from ((each, False) for each in inner if is_same_call(facts, each, is_nested=True))
        others = [each for each in self._near(facts, facts.call_id) if is_same_call(facts, each)]
        yield from ((each, self._is_inner(facts, each)) for each in others)
        alike = [each for each in inner if bool(each.failure) == bool(facts.failure)]
        if len({self.call_of[each.span_id] for each in alike}) == 1 and is_same_call(
            facts, alike[0], True, True
        ):
            yield alike[0], False
        if self._by_time and (facts.evidence or facts.kind in MODEL_KINDS):
            yield from ((each, self._is_inner(facts, each)) for each in self._by_counts(facts))

    def _by_counts(self, facts: Facts) -> Iterator[Facts]:
        usage = facts.usage
        outputs = {usage.output + off for off in (-1, 0, 1, -usage.reasoning)} if usage else ()
        near = self._near(facts, *outputs, "no usage" if usage else "any")
        for other in (each for each in near if is_same_call(facts, each)):
            # A source tells of each call once, so parallel calls pair off. Any number of steps may pass one on.
            may_repeat = facts.evidence == FOUND and other.usage if facts.evidence else is_echo(facts, other)
            sources = [each.scope for each in self.call_of[other.span_id].records[:8]]
            if may_repeat or facts.scope not in sources:
                yield other
        if len(near) >= MAX_COMPARED and any(is_same_call(facts, each) for each in near):
            facts.doubt = INFERRED  # its partner may be among those that were not compared

    def _is_inner(self, facts: Facts, other: Facts) -> bool:
        lead = self.call_of[other.span_id].lead
        ours, theirs = (
            (each.kind not in MODEL_KINDS, is_instant(each), each.end - each.start, each.span_id)
            for each in (facts, lead)
        )
        return ours < theirs

    def _near(self, facts: Facts, *keys: object) -> list[Facts]:
        found = []
        for pool in filter(None, map(self._pools.get, keys)):
            at = bisect_left(pool, facts.end, key=_end)
            found += pool[max(at - MAX_COMPARED, 0) : at + MAX_COMPARED]
        parent, end = facts.parent_id, facts.end
        found.sort(
            key=lambda it: (not it.usage, it.kind not in MODEL_KINDS, it.span_id != parent, abs(it.end - end))
        )
        return found


def complete_record(record: Facts, lead: Facts) -> None:
    """Gives the billed record what only another record of the call knows."""
    for name in ("provider", "address", "request_model", "response_model", "prompt_version", "service_tier"):
        setattr(lead, name, getattr(lead, name) or getattr(record, name))
    lead.reported_cost = lead.reported_cost or record.reported_cost
    if lead.first_chunk is None and record.server == lead.server:
        lead.first_chunk = record.first_chunk
    if lead.usage and record.usage:
        complete(lead.usage, record.usage)
        is_settled = lead.doubt in _SETTLED_BY_ANOTHER and record.usage.counts() == lead.usage.counts()
        if is_settled or record.doubt == UNREAD:
            lead.doubt = joint_doubt(lead.doubt, "" if record.doubt == INFERRED else record.doubt)
