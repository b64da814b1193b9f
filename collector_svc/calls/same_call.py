"""The one test of whether two records are of the same model call."""

import re

from collector_svc.dialects.agreement import agree, ids_differ
from collector_svc.dialects.model_names import is_well_known, undated
from collector_svc.genai.facts import FOUND, MODEL_KINDS, Facts

MAX_CLOCK_SLACK = 50_000_000  # nanoseconds
INSTANT = 2_000_000  # no model answers so soon
MAX_ECHO_DELAY = 5 * 10**9

_PUNCTUATION = re.compile(r"[^a-z0-9]")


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
    # Attempts that failed are calls of their own, unless the failure is the other record's too.
    if not same_counts and bool(one.failure) != bool(other.failure):
        return False
    if is_alone or counts_differ:
        return is_alone
    if one.evidence:
        return is_other_source and _tells_of(one, other, same_counts)
    if same_counts and is_echo(one, other):
        return True
    return is_other_source and one.kind == other.kind and (lies_within(one, other) or lies_within(other, one))


def _tells_of(report: Facts, other: Facts, same_counts: bool) -> bool:
    """A log record or a step may be written at any time after its call."""
    is_beneath = report.parent_id == other.span_id
    if same_counts:
        assert report.usage and other.usage
        # Only two watchers of one stream differ by a token.
        gaps = abs(report.usage.input - other.usage.input), abs(report.usage.output - other.usage.output)
        return 1 not in gaps or not other.evidence or is_beneath or other.parent_id == report.span_id
    if report.failure:
        return not is_metered(report)
    is_beside = report.parent_id == other.parent_id and other.start <= report.end
    return is_metered(report) and not is_metered(other) and (is_beneath or is_beside)


def is_echo(instant: Facts, call: Facts) -> bool:
    """Whether it is a note of a call beside it, which has just ended."""
    return (
        is_instant(instant)
        and not is_instant(call)
        and instant.parent_id == call.parent_id
        and call.start <= instant.start <= call.end + MAX_ECHO_DELAY
    )


def is_instant(facts: Facts) -> bool:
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
