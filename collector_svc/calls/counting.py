"""Decides which of a pass's new spans count as model calls, and whose usage counts, so that each counts once.

It sets `is_call` and `repeat` on new spans. Spans from earlier passes keep what was said of them.
"""

from collector_svc.calls.context import doubt_running_totals, inherit_models
from collector_svc.calls.duplicates import merge_duplicates
from collector_svc.calls.matching import Call, complete_record, is_metered
from collector_svc.calls.nesting import Nesting
from collector_svc.calls.secondary import Partners, settle_secondary_records
from collector_svc.dialects.standard_keys import add_counts
from collector_svc.genai.facts import (
    DUPLICATE,
    EMBEDDING,
    MAX_NAMES,
    MODEL_KINDS,
    ROLLUP,
    Facts,
    Totals,
)
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span


def count_model_calls(run: Run, parent_ids: set[bytes]) -> None:
    has_secondary = any(span.facts.evidence for span in run.index.model_spans)
    has_secondary = has_secondary or any(facts.evidence for facts in run.earlier)
    partners = settle_secondary_records(run) if has_secondary else {}
    spans = run.index.model_spans
    if not spans:
        return
    if not (run.earlier or partners) and _are_distinct_calls(spans, parent_ids):
        for span in spans:
            span.facts.is_call = True
    else:
        _match_records(run, partners)
    inherit_models(run)
    if len(spans) + len(run.earlier) > 1 and any(
        span.fields.layout.habits.may_be_cumulative for span in run.spans
    ):
        doubt_running_totals(run)
    _add_to_totals(spans, run.totals)


def _are_distinct_calls(spans: list[Span], parent_ids: set[bytes]) -> bool:
    """The usual run needs no search: one library's model calls, each a leaf with an id of its own."""
    scope, ids = spans[0].facts.scope, set()
    for span in spans:
        facts = span.facts
        if (
            facts.kind not in MODEL_KINDS
            or facts.span_id in parent_ids
            or facts.scope != scope
            or facts.cache_hit
            or facts.evidence
        ):
            return False
        ids.add(facts.call_id or facts.span_id)
    return len(ids) == len(spans)


def _match_records(run: Run, partners: Partners) -> None:
    index = run.index
    nesting = Nesting(index.tree, run.totals.missing_parents > 0, partners.keys())
    if partners:
        _join_partners(nesting.calls, partners, index)
    calls = merge_duplicates(nesting.calls, nesting.rollups)
    for facts in nesting.rollups:
        if facts.span_id not in index.earlier:
            facts.repeat = ROLLUP
    if run.earlier:
        forgotten_before = min(facts.end for facts in run.earlier) if run.forgotten else 0
        _LateCalls(index, nesting).mark(calls, forgotten_before)
    for call in calls:
        if not run.earlier:
            _mark(call, call.records)
        if len(call.records) > 1:
            ids = [record.span_id for record in call.records]
            index.duplicates.append(call.records)
            index.call_ids.update(dict.fromkeys(ids, max(ids, key=index.earlier.__contains__)))


def _join_partners(calls: list[Call], partners: Partners, index: RunIndex) -> None:
    call_of = {facts.span_id: call for call in calls for facts in call.records}
    for span_id, partner in partners.items():
        facts = index.tree.by_id[span_id]
        if partner and partner.span_id in call_of:
            call_of[partner.span_id].join(facts)
        elif partner and span_id not in index.earlier:
            facts.repeat = DUPLICATE


def _add_to_totals(spans: list[Span], totals: Totals) -> None:
    for span in spans:
        facts = span.facts
        totals.model_calls += facts.is_call
        totals.genai = totals.genai or facts.genai
        # Backends add up standard counts, so a repeat is given none that it did not have.
        if (usage := facts.usage) and not facts.repeat:
            add_counts(span, usage)
            tokens_in, tokens_out = usage.billed()
            totals.input_tokens += tokens_in
            totals.output_tokens += tokens_out
        if facts.is_call or not facts.repeat:
            for model in (facts.request_model, facts.response_model):
                if model and model not in totals.models and len(totals.models) < MAX_NAMES:
                    totals.models.append(model)


class _LateCalls:
    """Marks new spans in a run of which some usage was counted in an earlier pass."""

    def __init__(self, index: RunIndex, nesting: Nesting) -> None:
        self._index = index
        self._earlier = index.earlier
        self._above = nesting.above
        self._holders: dict[bytes, Facts | None] = {}  # for each span, the counted total above it
        self._spent: dict[bytes, int] = {}  # output tokens of the calls that each total has stood for

    def mark(self, calls: list[Call], forgotten_before: int) -> None:
        earlier = self._earlier
        # Earlier calls first: they have used up their share of any total above them.
        for call in sorted(calls, key=lambda call: (call.lead.span_id not in earlier, call.lead.start)):
            lead = call.lead
            new = [facts for facts in call.records if facts.span_id not in earlier]
            old = [facts for facts in call.records if facts.span_id in earlier]
            counted = [facts for facts in old if is_metered(facts)]
            holder = max(counted, key=lambda facts: (facts.cost is not None, not facts.repeat), default=None)
            if holder is None or holder.repeat:
                holder = self._total_holding(call) or holder
            if counted and (priced := next((facts for facts in counted if facts.cost is not None), None)):
                holder = priced
            _mark(call, new)
            if any(facts.is_call for facts in old):
                for facts in new:
                    facts.is_call = False
            if holder is not None and lead.span_id not in earlier:
                lead.repeat = DUPLICATE
                self._index.counted_on[lead.span_id] = holder
            elif new and lead.kind not in MODEL_KINDS and lead.start < forgotten_before:
                lead.repeat = ROLLUP  # of calls that were counted too long ago to be seen
            if holder is None and (is_metered(lead) or call.covered_by):
                self._index.priced_later += [
                    facts for facts in old if facts.unpriced and not is_metered(facts)
                ]

    def _total_holding(self, call: Call) -> Facts | None:
        """The earlier total that was counted in place of this call, while it has room for it."""
        total = self._counted_above(call.records[-1])
        if total is None or not _stands_for(total, call):
            return None
        if total.usage is None or call.lead.usage is None:
            return total
        # Output counts are the ones that dialects agree on.
        spent = self._spent.get(total.span_id, 0) + call.lead.usage.output
        if spent > total.usage.output + 1:
            return None
        self._spent[total.span_id] = spent - 1 if call.lead.usage.output else spent
        return total

    def _counted_above(self, facts: Facts) -> Facts | None:
        path = []
        found = None
        while link := self._above.get(facts.span_id):
            if facts.span_id in self._holders:
                found = self._holders[facts.span_id]
                break
            path.append(facts.span_id)
            facts, indirect = link
            if indirect and facts.kind in MODEL_KINDS:
                continue
            if facts.span_id in self._earlier and is_metered(facts) and (not facts.repeat or facts.cost):
                found = facts
                break
        self._holders.update(dict.fromkeys(path, found))
        return found


def _stands_for(total: Facts, call: Call) -> bool:
    if call.lead.kind == EMBEDDING and "embed" not in total.model:
        return False
    # A span with a response id is one call, and were this the one, they would have been joined.
    return not (total.kind in MODEL_KINDS and total.call_id)


def _mark(call: Call, new: list[Facts]) -> None:
    lead = call.lead
    for facts in new:
        if facts is not lead or call.covered_by or any(record.cache_hit for record in call.records[:8]):
            facts.repeat = DUPLICATE
        if facts is not lead:
            complete_record(facts, lead)
    for facts in call.records if len(new) < len(call.records) else ():
        complete_record(facts, lead)
    # Latency is the client's, where a model server's span records the call too.
    timed = lead if not lead.server else next((facts for facts in call.records if not facts.server), lead)
    if timed.kind in MODEL_KINDS and not call.stands_in and new:
        (timed if any(timed is facts for facts in new) else new[0]).is_call = True
