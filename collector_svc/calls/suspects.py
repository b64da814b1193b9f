"""Judges the spans that only look like model calls: they name a model or reach its API, and have no usage."""

from bisect import bisect_left
from itertools import accumulate

from collector_svc.calls.same_call import models_conflict
from collector_svc.genai.facts import LOG_SPAN, LOGGED, Facts

MAX_MODELS = 64


def confirmed_suspects(suspects: list[Facts], records: list[Facts]) -> set[bytes]:
    """The ids of those that none of the run's `records` of calls accounts for."""
    records = sorted(records, key=lambda facts: facts.start)
    starts, ends = [facts.start for facts in records], list(accumulate((facts.end for facts in records), max))
    models = list({facts.model: facts for facts in records}.values())[:MAX_MODELS]
    requests = sum(not facts.model for facts in suspects)
    logged = sum(facts.evidence in (LOGGED, LOG_SPAN) for facts in records)
    confirmed: set[bytes] = set()
    last: Facts | None = None
    # Of several that lie in one another, the innermost is the call.
    for facts in sorted(suspects, key=lambda facts: (facts.end, -facts.start)):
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
