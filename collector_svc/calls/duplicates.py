"""Finds records of one call that are not each other's ancestors, as two instrumentations of one client make them."""

from collections import deque

from collector_svc.calls.matching import (
    Call,
    counts_agree,
    ids_conflict,
    lies_within,
    models_conflict,
    same_counts,
)
from collector_svc.genai.facts import MODEL_KINDS, Facts

MAX_COMPARED = 128  # calls open at one time with equal output counts
MAX_LONE_TOTALS = 16


def merge_duplicates(calls: list[Call], rollups: list[Facts]) -> list[Call]:
    """The calls that remain. A total that turns out to add up others moves to `rollups`."""
    ids = [facts.call_id for call in calls for facts in call.records if facts.call_id]
    if len(set(ids)) < len(ids):
        _merge_by_id(calls)
        calls = [call for call in calls if not call.merged]
    if len({call.lead.scope for call in calls}) > 1:
        _merge_by_time(calls)
        _find_detached_totals([call for call in calls if not call.merged], rollups)
        calls = [call for call in calls if not call.merged]
    return calls


def _merge(one: Call, other: Call) -> Call:
    inner, outer = sorted((one, other), key=lambda call: (call.lead.end - call.lead.start, call.lead.span_id))
    inner.absorb(outer)
    return inner


def _merge_by_id(calls: list[Call]) -> None:
    known: dict[bytes, Call] = {}
    for call in sorted(calls, key=lambda call: call.lead.start):
        for call_id in sorted({facts.call_id for facts in call.records if facts.call_id}):
            other = known.get(call_id)
            if other and other is not call and not other.merged and _id_is_reliable(call.lead, other.lead):
                if len(other.records) >= MAX_COMPARED:
                    other.absorb(call)  # and not the reverse, which would copy them all again
                    call = other
                else:
                    call = _merge(call, other)
            known[call_id] = call


def _id_is_reliable(one: Facts, other: Facts) -> bool:
    """Some servers give every response the same id, or one of a thousand."""
    if one.usage is None or other.usage is None or same_counts(one, other):
        return True
    return one.scope != other.scope and one.start < other.end and other.start < one.end


def _merge_by_time(calls: list[Call]) -> None:
    by_output: dict[int, deque[Call]] = {}
    unmetered: deque[Call] = deque(maxlen=MAX_COMPARED)
    every: deque[Call] = deque(maxlen=MAX_COMPARED)
    for call in sorted(calls, key=lambda call: (call.lead.start, -call.lead.end)):
        lead = call.lead
        if lead.kind not in MODEL_KINDS:
            continue
        if usage := lead.usage:
            near = (by_output.get(usage.output + off) for off in (0, 1, -1))
            pools = [*filter(None, near), unmetered]
        else:
            pools = [every]
        duplicate = next(filter(None, (_find(call, pool) for pool in pools)), None)
        if duplicate is None or _merge(call, duplicate) is call:
            every.append(call)
            if usage := call.lead.usage:
                by_output.setdefault(usage.output, deque(maxlen=MAX_COMPARED)).append(call)
            else:
                unmetered.append(call)


def _find(call: Call, pool: deque[Call]) -> Call | None:
    while pool and (pool[0].merged or pool[0].lead.end < call.lead.start):
        pool.popleft()
    for other in pool:
        if other.lead.scope != call.lead.scope and not other.merged and _are_duplicates(call, other):
            return other
    return None


def _are_duplicates(one: Call, other: Call) -> bool:
    ours, theirs = one.lead, other.lead
    if not (lies_within(ours, theirs) or lies_within(theirs, ours)) or ours.kind != theirs.kind:
        return False
    if ours.evidence or theirs.evidence:
        return False  # they have been compared more closely already
    if ours.usage and theirs.usage:
        if not same_counts(ours, theirs):
            return False
    elif bool(ours.failure) != bool(theirs.failure):
        return False
    # An instrumentor records a call once, so each of two parallel calls finds a duplicate of its own.
    if {facts.scope for facts in one.records[:8]} & {facts.scope for facts in other.records[:8]}:
        return False
    return not ids_conflict(ours, theirs) and not models_conflict(ours, theirs)


def _find_detached_totals(calls: list[Call], rollups: list[Facts]) -> None:
    """A framework that does not pass its context on has the calls that it adds up beside it."""
    totals = [call for call in calls if call.lead.kind not in MODEL_KINDS and call.lead.usage]
    for total in totals[:MAX_LONE_TOTALS]:
        inside = [
            call.lead.usage
            for call in calls
            if call.lead.usage
            and call.lead.kind in MODEL_KINDS
            and call.lead.scope != total.lead.scope
            and lies_within(call.lead, total.lead)
        ]
        tokens_in, tokens_out = sum(usage.input for usage in inside), sum(usage.output for usage in inside)
        if inside and counts_agree(total.lead.usage, tokens_in, tokens_out):
            total.merged = True
            rollups.append(total.lead)
