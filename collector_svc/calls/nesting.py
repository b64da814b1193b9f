"""Tells real calls from the records that wrap them or add them up."""

from bisect import bisect_right
from itertools import islice

from collector_svc.calls.matching import (
    MAX_CLOCK_SLACK,
    Above,
    Call,
    is_metered,
    lies_within,
    models_conflict,
)
from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL_KINDS, ROLLUP, TOOL, Doubt, Facts, Usage
from collector_svc.genai.run import Tree

MAX_TOTALS = 64  # that might hold a call whose parent is missing
MAX_ADDED = 256  # calls, in looking for a total's parts


def records_of(tree: Tree, has_gaps: bool) -> tuple[list[Facts], Above]:
    """The spans that name a model call or carry usage, parents first, and how they lie in one another."""
    records = []
    above: Above = {}
    offered: Above = {}  # what each span's children have above them
    for facts, parent in tree.links:
        link = offered.get(parent.span_id) if offered and parent else None
        if link and facts.evaluates and not link[0].evaluates:
            link = None  # an evaluator's call is no part of the call that it grades
        if facts.kind in MODEL_KINDS or is_metered(facts):
            records.append(facts)
            offered[facts.span_id] = (facts, False)
            if link:
                above[facts.span_id] = link
        elif link:
            offered[facts.span_id] = (link[0], True) if facts.kind in (TOOL, AGENT) else link
    return (_bridge_gaps(tree, records, above) if has_gaps else records), above


def _bridge_gaps(tree: Tree, records: list[Facts], above: Above) -> list[Facts]:
    """A call cut off by a missing span belongs to the tightest total that was open all the while."""
    gaps: dict[bytes, bytes] = {}  # the missing span above each span
    for facts, parent in tree.links:
        gaps[facts.span_id] = gaps[parent.span_id] if parent else facts.parent_id
    totals = [facts for facts in records if facts.kind not in MODEL_KINDS and facts.kind != TOOL][:MAX_TOTALS]
    for facts in records:
        gap = gaps[facts.span_id]
        if gap and facts.kind in MODEL_KINDS and facts.span_id not in above and not facts.evaluates:
            around = [each for each in totals if gaps[each.span_id] != gap and lies_within(facts, each)]
            if around:
                above[facts.span_id] = (min(around, key=lambda each: each.end - each.start), False)
    links = [Facts(each.span_id, above.get(each.span_id, (each,))[0].span_id, 0, 0) for each in records]
    ordered = Tree(links).links
    for link, parent in ordered:
        if parent is None:
            above.pop(link.span_id, None)
    return [tree.by_id[link.span_id] for link, _ in ordered]


class _Beneath:
    """The calls that have been found under one record. Each dict is an ordered set."""

    __slots__ = ("direct", "metered", "unmetered")

    def __init__(self) -> None:
        self.direct: dict[Call, None] = {}  # with no tool or agent in between
        self.metered: dict[Call, None] = {}
        self.unmetered: dict[Call, None] = {}

    def take(self, other: "_Beneath") -> None:
        self.direct = _union(self.direct, other.direct)
        self.metered = _union(self.metered, other.metered)
        self.unmetered = _union(self.unmetered, other.unmetered)


def _union(one: dict[Call, None], other: dict[Call, None]) -> dict[Call, None]:
    """Changes the larger of the two. Copying only the smaller keeps deep chains linear."""
    smaller, larger = (one, other) if len(one) <= len(other) else (other, one)
    larger.update(smaller)
    return larger


def find_totals(records: list[Facts], above: Above, call_of: dict[bytes, Call]) -> None:
    """Sets `is_total`, `stands_in` and `covered_by`."""
    if above:
        _find_nested_totals(records, above, call_of)
    if any(facts.evidence or facts.kind not in MODEL_KINDS for facts in records):
        calls = dict.fromkeys(call_of.values())
        _find_detached_totals([call for call in calls if call.lead.usage and not call.is_total])


def _find_nested_totals(records: list[Facts], above: Above, call_of: dict[bytes, Call]) -> None:
    """Works from the leaves up: each record is judged by the calls beneath it, and then hands those on."""
    beneath: dict[bytes, _Beneath] = {}
    for facts in reversed(records):
        call, found = call_of[facts.span_id], beneath.pop(facts.span_id, None) or _Beneath()
        if facts is call.lead:
            _judge(call, found)
        if facts.span_id not in above:
            continue
        outer, indirect = above[facts.span_id]
        if not call.is_total:
            (found.metered if is_metered(call.lead) else found.unmetered)[call] = None
            found.direct = found.direct if call_of[outer.span_id] is call else {call: None}
        if indirect or facts.kind == AGENT:
            found.direct = {}
        beneath.setdefault(outer.span_id, _Beneath()).take(found)


def _judge(call: Call, found: _Beneath) -> None:
    for calls in (found.direct, found.metered, found.unmetered):
        calls.pop(call, None)  # its own inner records are not its parts
    call.is_total = _is_total(call.lead, found)
    if call.is_total and call.lead.doubt == Doubt.UNREAD:
        # A total is not billed, so a part has the mark.
        next(iter(found.metered), call).lead.doubt = Doubt.UNREAD
    elif not call.is_total and is_metered(call.lead):
        _cover(call, found)


def _is_total(facts: Facts, found: _Beneath) -> bool:
    if facts.repeat == ROLLUP:
        return True
    if 0 < len(found.metered) <= MAX_ADDED and facts.usage:
        counts = [each.lead.usage for each in found.metered if each.lead.usage]
        if _is_sum(facts.usage, sum(each.input for each in counts), sum(each.output for each in counts)):
            return True
    # A response with an id of its own is one call, whatever was called on the way to it.
    if facts.call_id and is_metered(facts) and (facts.kind in MODEL_KINDS or facts.response_model):
        return False
    if facts.kind in MODEL_KINDS:
        inner = [each.lead for each in found.direct if facts.failure or not each.lead.failure]
        inner = [each for each in inner if each.kind == facts.kind or each.kind not in MODEL_KINDS]
        return len(inner) > 1 and (not is_metered(facts) or any(map(is_metered, inner)))
    # A step that looks things up before it calls a model has an embedding beneath it.
    counts_any = "embed" in facts.model or (facts.kind == TOOL and facts.usage is None)
    parts = [
        each.lead for each in islice(found.metered, MAX_ADDED) if counts_any or not _is_embedding(each.lead)
    ]
    if parts and all(models_conflict(facts, each) for each in parts):
        facts.doubt = Doubt.INFERRED  # its own calls have no spans, though its total may hold those that do
        return False
    return bool(parts)


def _is_embedding(facts: Facts) -> bool:
    return facts.kind == EMBEDDING or "embed" in facts.model


def _is_sum(total: Usage, tokens_in: int, tokens_out: int) -> bool:
    return abs(total.input - tokens_in) <= 1 and abs(total.output - tokens_out) <= 1


def _cover(total: Call, found: _Beneath) -> None:
    """Calls with no usage of their own are paid for by the total above them."""
    lead = total.lead
    if not found.unmetered or (lead.kind in MODEL_KINDS and lead.call_id):
        return
    for call in list(found.direct if lead.kind in MODEL_KINDS else found.unmetered):
        if call in found.unmetered and call.lead.kind != EMBEDDING:
            del found.unmetered[call]
            call.covered_by, total.stands_in = lead, True
            if not lead.model:
                lead.request_model, lead.provider = call.lead.model, lead.provider or call.lead.provider


def _find_detached_totals(calls: list[Call]) -> None:
    """A log record, or a framework that does not pass its context on, adds up calls that are not beneath it."""
    if len({call.lead.scope for call in calls}) <= 1:
        return
    calls.sort(key=lambda call: call.lead.end)
    ends = [call.lead.end for call in calls]
    for total in calls:
        lead = total.lead
        if lead.evidence or lead.kind not in MODEL_KINDS:
            # Clocks differ, so a report's calls are the last to have ended by then, or the last of all.
            ended = bisect_right(ends, lead.end + (0 if lead.evidence else MAX_CLOCK_SLACK))
            windows = (calls[max(last - MAX_ADDED, 0) : last] for last in {ended, len(calls)})
            total.is_total = any(_adds_up_the_last_of(lead, each) for each in windows)


def _adds_up_the_last_of(total: Facts, calls: list[Call]) -> bool:
    assert total.usage
    # A report that equals one call has had its chance to be joined to it.
    fewest = 2 if total.evidence else 1
    tokens_in = tokens_out = parts = 0
    for call in reversed(calls):
        part, usage = call.lead, call.lead.usage
        is_apart = part.scope == total.scope or not (total.evidence or lies_within(part, total))
        if not usage or call.is_total or is_apart:
            continue
        tokens_in, tokens_out, parts = tokens_in + usage.input, tokens_out + usage.output, parts + 1
        if parts >= fewest and _is_sum(total.usage, tokens_in, tokens_out):
            return True
        if tokens_in >= total.usage.input:
            break
    return False
