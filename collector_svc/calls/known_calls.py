"""Finds, among a run's calls, the one that a log record or found usage repeats."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter

from collector_svc.calls.matching import ids_conflict, is_metered, models_conflict
from collector_svc.dialects.agreement import agree
from collector_svc.dialects.model_names import is_well_known
from collector_svc.genai.facts import FOUND, MODEL_KINDS, Facts

MAX_COMPARED = 16  # of the records nearest in time, on each side
MAX_SCOPES = 16  # whose calls are added up

_DATE = re.compile(r"(?:[-@]\d{4}[\d-]*|-latest|-v\d:\d|\[\w+\])+$")
_end = attrgetter("end")


class _Sums:
    """The running totals of one scope's calls, in the order in which they ended."""

    def __init__(self) -> None:
        self._ends, self._totals, self._seen = [0], [(0, 0)], {(0, 0)}

    def add(self, end: int, tokens_in: int, tokens_out: int) -> None:
        self._ends.append(end)
        self._totals.append((self._totals[-1][0] + tokens_in, self._totals[-1][1] + tokens_out))
        self._seen.add(self._totals[-1])

    def has_run_of(self, end: int, tokens_in: int, tokens_out: int) -> bool:
        """Whether the last few calls, of all or of those that had ended by then, add up to this."""
        lasts = (len(self._ends) - 1, bisect_right(self._ends, end) - 1)
        starts = [(at, (self._totals[at][0] - tokens_in, self._totals[at][1] - tokens_out)) for at in lasts]
        return any(start in self._seen and start != self._totals[at - 1] for at, start in starts if at > 0)


class KnownCalls:
    """The records that stand for calls so far, by what another record of the same call would share."""

    def __init__(self, spans: list[Facts], secondary: list[Facts]) -> None:
        self.has_metered_spans = any(map(is_metered, spans))
        self._pools: defaultdict[object, list[Facts]] = defaultdict(list)  # each in order of its end
        self._sums: dict[int, _Sums] = {}  # by scope
        self._taken: set[tuple[bytes, int]] = set()  # a record, and the scope of one that repeats it
        self._reports_under = Counter((facts.parent_id, facts.scope) for facts in secondary)
        for facts in sorted(spans, key=_end):
            self.add(facts)

    @property
    def has_usage(self) -> bool:
        return bool(self._sums)

    def add(self, facts: Facts) -> None:
        keys: set[object] = {("id", facts.call_id)} if facts.call_id else set()
        if usage := facts.usage:
            keys |= {usage.output, usage.output - usage.reasoning}
            if facts.kind in MODEL_KINDS and (facts.scope in self._sums or len(self._sums) < MAX_SCOPES):
                self._sums.setdefault(facts.scope, _Sums()).add(facts.end, usage.input, usage.output)
        elif facts.failure:
            keys.add("failed")
        elif not is_metered(facts):
            keys |= {("span", facts.span_id), ("child of", facts.parent_id)}
        for key in keys:
            pool = self._pools[key]
            pool.insert(bisect_right(pool, facts.end, key=_end), facts)

    def partner_of(self, facts: Facts) -> Facts | None:
        usage = facts.usage
        for other in self._near(facts, ("id", facts.call_id)):
            if not (usage and other.usage) or agree(usage, other.usage):
                self._taken.add((other.span_id, facts.scope))
                return other
        for other in self._candidates(facts):
            # Any number of steps can pass one response on, but a log has one line of a kind for a call.
            passes_on = facts.evidence == FOUND and other.usage is not None
            if other.scope != facts.scope and (passes_on or (other.span_id, facts.scope) not in self._taken):
                self._taken.add((other.span_id, facts.scope))
                return other
        return None

    def add_up_to(self, facts: Facts) -> bool:
        usage = facts.usage
        return usage is not None and any(
            scope != facts.scope and sums.has_run_of(facts.end, usage.input, usage.output)
            for scope, sums in self._sums.items()
        )

    def _candidates(self, facts: Facts) -> Iterator[Facts]:
        """The likeliest first."""
        if usage := facts.usage:
            outputs = {usage.output - 1, usage.output, usage.output + 1, usage.output - usage.reasoning}
            yield from (other for other in self._near(facts, *outputs) if _could_be_one(facts, other))
        if not is_metered(facts):
            yield from self._near(facts, "failed") if facts.failure else ()
            return
        if self._reports_under[facts.parent_id, facts.scope] == 1:
            yield from self._near(facts, ("span", facts.parent_id))
        for other in self._near(facts, ("child of", facts.parent_id)):
            if (
                other.start <= facts.end
                and not ids_conflict(facts, other)
                and not models_conflict(facts, other)
            ):
                yield other

    def _near(self, facts: Facts, *keys: object) -> list[Facts]:
        found = []
        for pool in filter(None, map(self._pools.get, keys)):
            at = bisect_left(pool, facts.end, key=_end)
            found += pool[max(at - MAX_COMPARED, 0) : at + MAX_COMPARED]
        found.sort(
            key=lambda it: (
                it.kind not in MODEL_KINDS,
                it.span_id != facts.parent_id,
                abs(it.end - facts.end),
            )
        )
        return found


def _could_be_one(facts: Facts, other: Facts) -> bool:
    ours, theirs = facts.usage, other.usage
    if not (ours and theirs and agree(ours, theirs)):
        return False
    # Only records of one moment may differ by a token, or know the model by two names, as a deployment has.
    if not (facts.parent_id == other.span_id or other.parent_id == facts.span_id):
        is_off_by_one = 1 in (abs(ours.input - theirs.input), abs(ours.output - theirs.output))
        if (is_off_by_one and other.evidence) or _models_differ(facts, other):
            return False
    # An id that was found beside the usage may be a message's, and then it has another form.
    return not (
        ids_conflict(facts, other)
        and (
            facts.kind in MODEL_KINDS
            or facts.call_id[:3] == other.call_id[:3]
            or len(facts.call_id) == len(other.call_id)
        )
    )


def _models_differ(one: Facts, other: Facts) -> bool:
    """A name with its date is the same model, and one with another word, such as `mini`, is not."""
    ours, theirs = (
        {
            _DATE.sub("", name.lower().rpartition("/")[2])
            for name in (each.request_model, each.response_model)
            if is_well_known(name)
        }
        for each in (one, other)
    )
    return bool(ours and theirs) and not any(a.endswith(b) or b.endswith(a) for a in ours for b in theirs)
