"""Joins the records of each model call: `is_same_call` is the one test, and `Matcher` picks the pairs to try."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from collector_svc.dialects.usage import agree, complete, ids_differ, joint_doubt
from collector_svc.dialects.vocabulary import is_well_known
from collector_svc.genai.facts import AGENT, FOUND, MODEL_KINDS, TOOL, Doubt, Facts
from collector_svc.genai.model_names import undated

MAX_CLOCK_SLACK = 50_000_000  # nanoseconds
INSTANT = 2_000_000  # no model answers so soon
MAX_ECHO_DELAY = 5 * 10**9

_PUNCTUATION = re.compile(r"[^a-z0-9]")

MAX_COMPARED = 64  # of the records nearest in time, on each side

_SETTLED_BY_ANOTHER = (Doubt.CACHE_MISSING, Doubt.CACHE_UNCLEAR, Doubt.REASONING_UNCLEAR)
_end = attrgetter("end")

# For each record, the nearest one above it, and whether a tool or an agent stands between.
Above = dict[bytes, tuple[Facts, bool]]


def is_same_call(one: Facts, other: Facts, is_nested: bool = False, is_alone: bool = False) -> bool:
    """`is_nested`: `other` lies directly inside `one`, a model call's span. `is_alone`: nothing else does."""
    if one.kind != other.kind and one.kind in MODEL_KINDS and other.kind in MODEL_KINDS:
        return False
    ours, theirs = one.usage, other.usage
    counts_differ = bool(ours and theirs and not agree(ours, theirs))
    is_other_source = one.scope != other.scope
    if one.call_id and one.call_id == other.call_id:
        # Some servers give every response the same id, or one of a thousand.
        overlap = is_other_source and one.start < other.end and other.start < one.end
        return not counts_differ or is_nested or overlap
    same_counts = bool(ours and theirs) and not counts_differ
    if is_nested and same_counts:
        return is_other_source or not _ids_conflict(one, other)
    if _ids_conflict(one, other) or models_conflict(one, other):
        return False
    # Attempts that got no answer are calls of their own, unless the failure is the other record's too.
    if bool(one.failure) != bool(other.failure) and (counts_differ or not (ours if one.failure else theirs)):
        return False
    if is_alone or counts_differ:
        return is_alone
    if one.evidence:
        return is_other_source and _tells_of(one, other, same_counts)
    if same_counts and _is_echo(one, other):
        return True
    return is_other_source and one.kind == other.kind and (lies_within(one, other) or lies_within(other, one))


def _tells_of(report: Facts, other: Facts, same_counts: bool) -> bool:
    """A log record or a step may be written at any time after its call."""
    is_beneath = report.parent_id == other.span_id
    if same_counts:
        assert report.usage and other.usage
        # Counts that differ by a token are one call's only if two libraries counted one stream.
        gaps = abs(report.usage.input - other.usage.input), abs(report.usage.output - other.usage.output)
        return 1 not in gaps or not other.evidence or is_beneath or other.parent_id == report.span_id
    if report.failure:
        return not is_metered(report)
    is_beside = report.parent_id == other.parent_id and other.start <= report.end
    return is_metered(report) and not is_metered(other) and (is_beneath or is_beside)


def _is_echo(instant: Facts, call: Facts) -> bool:
    """Whether it is a note of a call beside it, which has just ended."""
    return (
        _is_instant(instant)
        and not _is_instant(call)
        and instant.parent_id == call.parent_id
        and call.start <= instant.start <= call.end + MAX_ECHO_DELAY
    )


def _is_instant(facts: Facts) -> bool:
    return facts.end - facts.start < INSTANT


def is_metered(facts: Facts) -> bool:
    return facts.usage is not None or facts.reported_cost is not None


def _ids_conflict(one: Facts, other: Facts) -> bool:
    # An id that was found beside a step's usage may be a message's.
    is_found = any(each.evidence == FOUND and each.kind not in MODEL_KINDS for each in (one, other))
    return ids_differ(one.call_id, other.call_id, is_found)


def models_conflict(one: Facts, other: Facts) -> bool:
    """A name with its date or route is the same model, and so may a deployment's be. One with `mini` is not."""
    ours, theirs = (
        [
            _PUNCTUATION.sub("", undated(name))
            for name in (each.request_model, each.response_model)
            if is_well_known(name)
        ]
        for each in (one, other)
    )
    return bool(ours and theirs) and not any(a.endswith(b) or b.endswith(a) for a in ours for b in theirs)


def lies_within(inner: Facts, outer: Facts) -> bool:
    slack = min((outer.end - outer.start) // 10, MAX_CLOCK_SLACK)
    return inner.start >= outer.start - slack and inner.end <= outer.end + slack


class Call:
    """The records of one call, the innermost first; or of a total, which may stand for unseen calls."""

    __slots__ = ("covered_by", "is_cached", "is_total", "lead", "records", "stands_in")

    def __init__(self, facts: Facts) -> None:
        self.records = [facts]
        self.lead = facts  # the innermost record with usage: the one to bill
        self.is_cached = False  # by a gateway or a framework, so no provider bills it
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
    return len({facts.scope for facts in records}) > 1 or any(map(_is_instant, records))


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
        reports.sort(
            key=lambda each: (each.doubt == Doubt.COUNT_MISSING, each.end, -each.start, each.span_id)
        )
        for facts in sorted(spans, key=_is_instant) + reports:  # an echo comes after its call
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
        for each in sorted(inner, key=lambda each: not each.usage):
            if is_same_call(facts, each, is_nested=True):
                yield each, False
        others = [each for each in self._near(facts, facts.call_id) if is_same_call(facts, each)]
        for each in others:
            yield each, self._is_inner(facts, each)
        alike = [each for each in inner if bool(each.failure) == bool(facts.failure)]
        holds_one_call = len({self.call_of[each.span_id] for each in alike}) == 1
        if holds_one_call and is_same_call(facts, alike[0], is_nested=True, is_alone=True):
            yield alike[0], False
        if self._by_time and (facts.evidence or facts.kind in MODEL_KINDS):
            for each in self._by_counts(facts):
                yield each, self._is_inner(facts, each)

    def _by_counts(self, facts: Facts) -> Iterator[Facts]:
        usage = facts.usage
        outputs = {usage.output + off for off in (-1, 0, 1, -usage.reasoning)} if usage else ()
        near = self._near(facts, *outputs, "no usage" if usage else "any")
        for other in filter(lambda each: is_same_call(facts, each), near):
            # A library records each call once, so its parallel calls pair off with another's one to one.
            # But any number of steps may pass on one response.
            may_repeat = facts.evidence == FOUND and other.usage if facts.evidence else _is_echo(facts, other)
            sources = [each.scope for each in self.call_of[other.span_id].records[:8]]
            if may_repeat or facts.scope not in sources:
                yield other
        if len(near) >= MAX_COMPARED and any(is_same_call(facts, each) for each in near):
            facts.doubt = Doubt.INFERRED  # its partner may be among those that were not compared

    def _is_inner(self, facts: Facts, other: Facts) -> bool:
        lead = self.call_of[other.span_id].lead
        ours, theirs = (
            (each.kind not in MODEL_KINDS, _is_instant(each), each.end - each.start, each.span_id)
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
        is_settled = lead.doubt in _SETTLED_BY_ANOTHER and record.usage.counts() == lead.usage.counts()
        if is_settled or record.doubt == Doubt.UNREAD:
            lead.doubt = joint_doubt(lead.doubt, "" if record.doubt == Doubt.INFERRED else record.doubt)
