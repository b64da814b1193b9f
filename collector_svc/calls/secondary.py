"""Settles the records that may only tell of a call which has a span of its own: log records, and found usage.

Each either completes that span, or becomes a call itself.
"""

import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from collector_svc.calls.matching import (
    complete_record,
    counts_agree,
    ids_conflict,
    is_metered,
    models_conflict,
)
from collector_svc.calls.suspects import confirmed_suspects
from collector_svc.dialects.agreement import agree
from collector_svc.dialects.endings import finish_reason_in_responses
from collector_svc.dialects.traits import standard_attributes
from collector_svc.genai.facts import (
    EMBEDDING,
    FOUND,
    INFERRED,
    MODEL,
    MODEL_KINDS,
    ORDINARY_ENDS,
    OTHER,
    ROLLUP,
    Facts,
)
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span

MAX_COMPARED = 32  # of the records nearest in time, on each side

Partners = dict[bytes, Facts | None]  # for a secondary record, the one it repeats; None if it adds up several


def settle_secondary_records(run: Run) -> Partners:
    """Returns the records that are to be left out when the run's tree is read for calls."""
    index = run.index
    new = {span.span_id: span for span in index.model_spans if span.facts.evidence}
    for each in new.values():
        # Each kind of record tells of a call once, as each library does.
        each.facts.scope = zlib.crc32(f"{each.facts.evidence} {each.name}".encode(), each.facts.scope)
    records = [facts for facts, _ in index.tree.links if facts.kind in MODEL_KINDS or is_metered(facts)]
    secondary = sorted((f for f in records if f.evidence), key=lambda f: (f.end, -f.start, f.span_id))
    known = _KnownCalls([facts for facts in records if not facts.evidence], secondary)
    above_usage, above_calls = _ancestors(run)
    partners: Partners = {}
    for facts in secondary:
        partner, span = known.partner_of(facts), new.get(facts.span_id)
        repeats = (
            partner or known.add_up_to(facts) or (facts.evidence == FOUND and facts.span_id in above_usage)
        )
        if not repeats:
            if span:
                _make_a_call(span, known.has_metered_spans, facts.span_id in above_calls)
            known.add(facts)
            continue
        is_open = partner is not None and partner.span_id not in index.earlier
        if partner and span and is_open:
            if not is_metered(partner):
                partner.usage, partner.doubt = facts.usage and replace(facts.usage), facts.doubt
                partner.doubt = "" if partner.doubt == INFERRED else partner.doubt
            complete_record(facts, partner)
        if span and facts.evidence == FOUND and (partner is None or is_metered(partner)):
            _forget(facts)
        else:
            partners[facts.span_id] = partner
            facts.repeat = ROLLUP if span and partner is None else facts.repeat
    suspects = [span for span in new.values() if span.facts.evidence == FOUND and not is_metered(span.facts)]
    suspects = [span for span in suspects if span.facts.kind == OTHER]
    confirmed = confirmed_suspects([span.facts for span in suspects], records) if suspects else set()
    for span in suspects:
        if span.span_id in confirmed:
            _make_a_call(span, False, False)
        else:
            _forget(span.facts)
    index.model_spans = [span for span in index.model_spans if span.span_id not in new or span.facts.evidence]
    listed = {span.span_id for span in index.with_error_signs}
    index.with_error_signs += [
        span
        for span in new.values()
        if span.span_id not in listed and span.facts.finish_reason not in ORDINARY_ENDS
    ]
    return partners


def _forget(facts: Facts) -> None:
    facts.usage = facts.reported_cost = None
    facts.evidence = facts.doubt = facts.address = ""
    facts.call_id = b""


def _make_a_call(span: Span, beside_known_calls: bool, is_total: bool) -> None:
    facts = span.facts
    if facts.kind not in MODEL_KINDS:
        if beside_known_calls:
            facts.doubt = INFERRED
        if facts.kind == OTHER and not is_total:
            name_as_model_call(span)
            facts.finish_reason = facts.finish_reason or finish_reason_in_responses(span)
    facts.genai = True
    span.added.update(standard_attributes(facts, span.fields.layout))


def name_as_model_call(span: Span) -> None:
    facts = span.facts
    facts.kind, facts.operation = (
        (EMBEDDING, "embeddings") if "embed" in facts.model.lower() else (MODEL, "chat")
    )


def _ancestors(run: Run) -> tuple[set[bytes], set[bytes]]:
    """The ids of the spans that have usage beneath them, and of those that have a model call."""
    above_usage, above_calls = set[bytes](), set[bytes]()
    for facts, parent in reversed(run.index.tree.links):
        if parent and (is_metered(facts) or facts.span_id in above_usage):
            above_usage.add(parent.span_id)
        if parent and (facts.kind in MODEL_KINDS or facts.span_id in above_calls):
            above_calls.add(parent.span_id)
    return above_usage, above_calls


class _KnownCalls:
    """The records that stand for calls so far, by what another record of the same call would share."""

    def __init__(self, spans: list[Facts], secondary: list[Facts]) -> None:
        self.has_metered_spans = any(map(is_metered, spans))
        self._pools: defaultdict[object, list[Facts]] = defaultdict(list)  # each in order of its end
        self._sums: dict[int, tuple[int, int]] = {}  # input and output, by scope
        self._taken: set[tuple[bytes, int]] = set()  # a record, and the scope of one that repeats it
        self._reports_under = Counter((facts.parent_id, facts.scope) for facts in secondary)
        for facts in sorted(spans, key=lambda facts: facts.end):
            self.add(facts)

    def add(self, facts: Facts) -> None:
        keys: set[object] = {("id", facts.call_id)} if facts.call_id else set()
        if usage := facts.usage:
            keys |= {usage.output, usage.output - usage.reasoning}
            tokens_in, tokens_out = self._sums.get(facts.scope, (0, 0))
            if facts.kind in MODEL_KINDS:
                self._sums[facts.scope] = tokens_in + usage.input, tokens_out + usage.output
        elif facts.failure:
            keys.add("failed")
        elif not is_metered(facts):
            keys |= {("span", facts.span_id), ("child of", facts.parent_id)}
        for key in keys:
            pool = self._pools[key]
            pool.insert(bisect_left(pool, facts.end + 1, key=lambda each: each.end), facts)

    def partner_of(self, facts: Facts) -> Facts | None:
        for other in self._candidates(facts):
            # Any number of steps can pass one response on, but a log has one line of a kind for a call.
            passes_on = facts.evidence == FOUND and other.usage is not None
            if other.scope != facts.scope and (passes_on or (other.span_id, facts.scope) not in self._taken):
                self._taken.add((other.span_id, facts.scope))
                return other
        return None

    def add_up_to(self, facts: Facts) -> bool:
        return any(
            scope != facts.scope and counts_agree(facts.usage, *sums) for scope, sums in self._sums.items()
        )

    def _candidates(self, facts: Facts) -> Iterator[Facts]:
        """The likeliest first."""
        usage = facts.usage
        for other in self._near(facts, ("id", facts.call_id)):
            if not (usage and other.usage) or agree(usage, other.usage):
                yield other
        outputs = (
            {usage.output - 1, usage.output, usage.output + 1, usage.output - usage.reasoning}
            if usage
            else ()
        )
        for other in self._near(facts, *outputs):
            # Only a library's own ids tell its calls apart; one found beside the usage may be a message's.
            rivals = facts.kind in MODEL_KINDS and ids_conflict(facts, other)
            if usage and other.usage and agree(usage, other.usage) and not rivals:
                yield other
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
            at = bisect_left(pool, facts.end, key=lambda each: each.end)
            found += pool[max(at - MAX_COMPARED, 0) : at + MAX_COMPARED]
        return sorted(
            found,
            key=lambda other: (
                other.kind not in MODEL_KINDS,
                other.span_id != facts.parent_id,
                abs(other.end - facts.end),
            ),
        )
