"""Decides which of a pass's new spans count as model calls, and whose usage counts, so that each counts once.

It sets `is_call` and `repeat` on new spans. Spans from earlier passes keep what was said of them.
"""

import re
import zlib
from bisect import bisect_left
from itertools import accumulate, pairwise
from operator import attrgetter

from msgspec.structs import replace

from collector_svc.calls.matching import (
    Above,
    Call,
    Matcher,
    complete_record,
    has_several_sources,
    is_metered,
    lies_within,
    models_conflict,
)
from collector_svc.calls.nesting import find_totals, records_of
from collector_svc.dialects.calls import finish_reason_in_responses
from collector_svc.dialects.standard_keys import KEY_OF, SKIPPED, add_counts
from collector_svc.dialects.traits import standard_attributes
from collector_svc.genai.facts import (
    AGENT,
    DUPLICATE,
    EMBEDDING,
    FOUND,
    LOG_SPAN,
    LOGGED,
    MAX_NAMES,
    MODEL,
    MODEL_KINDS,
    ORDINARY_ENDS,
    OTHER,
    ROLLUP,
    TOOL,
    Doubt,
    Facts,
    Totals,
)
from collector_svc.genai.run import Run, RunIndex, Span

MAX_DEPTH = 64  # of the records above a late call, among which its total is sought

MAX_MODELS = 64
_NUMBERS = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")
_start = attrgetter("start")


def count_model_calls(run: Run) -> None:
    index = run.index
    reports = [span for span in index.model_spans if span.facts.evidence]
    for span in reports:
        _scope_by_step(span)
    cumulative = [
        span.facts for span in index.model_spans if span.fields.layout.conventions.may_be_cumulative
    ]
    for facts in cumulative:
        if facts.kind == AGENT:
            facts.repeat = ROLLUP  # of every run that the agent has had
    records, above = records_of(index.tree, run.totals.missing_parents > 0)
    ids = {
        facts.call_id or facts.span_id
        for facts in records
        if facts.kind in MODEL_KINDS and not facts.cache_hit
    }
    if above or reports or run.earlier or len(ids) < len(records) or has_several_sources(records):
        call_of = Matcher(records, above).call_of
        find_totals(records, above, call_of)
        if reports:
            _settle_reports(run, reports, records, call_of)
        _mark_all(run, list(dict.fromkeys(call_of.values())), above)
    else:  # as in most runs, each record is a call
        call_of = {}
        for facts in records:
            facts.is_call = True
    for span in index.model_spans:
        if run.responses and not span.facts.repeat and is_metered(span.facts):
            own = call_of[span.facts.span_id].records if call_of else [span.facts]
            run.responses.claim(run.trace_id, run.tenant, span, own)
    _inherit_models(run)
    if len(records) > 1 and any(facts.kind == MODEL for facts in cumulative):
        _doubt_running_totals(run)
    for tool in index.tools:
        # Its SDK ran the tool and asked again, and the counts may be those of the last round alone.
        outer = index.tree.by_id.get(tool.facts.parent_id)
        if outer and outer.kind == MODEL and outer.finish_reason == "stop" and lies_within(tool.facts, outer):
            outer.doubt = outer.doubt or Doubt.COUNT_MISSING
    _add_to_totals(index.model_spans, run.totals)


def _mark_all(run: Run, calls: list[Call], above: Above) -> None:
    index = run.index
    _find_cache_hits(calls, run)
    for call in calls:
        if call.is_total:
            for facts in call.records:
                facts.repeat = facts.repeat if facts.span_id in index.earlier else ROLLUP
            continue
        if not run.earlier:
            _mark(call, call.records)
        if len(call.records) > 1:
            ids = [record.span_id for record in call.records]
            index.duplicates.append(call.records)
            index.call_ids.update(dict.fromkeys(ids, max(ids, key=index.earlier.__contains__)))
    if run.earlier:
        forgotten_before = min(facts.end for facts in run.earlier) if run.forgotten else 0
        _LateCalls(index, above).mark([call for call in calls if not call.is_total], forgotten_before)


def _find_cache_hits(calls: list[Call], run: Run) -> None:
    """A hit repeats the id and counts of the call that filled the cache, which its library has recorded before it.

    A library may also write the hit on a span that all its requests lie in. Only the last of them is then the hit.
    """
    hits = {call: own for call in calls if (own := [each for each in call.records if each.cache_hit])}
    if not hits:
        return
    skipped = {span.span_id for span in run.index.processed_upstream if SKIPPED in span.attributes}
    last = {(span.parent_id, span.name): span.start for span in run.spans}
    followed = {span.span_id for span in run.spans if span.start < last[span.parent_id, span.name]}
    for call, own in hits.items():
        hit = min(own, key=_start)
        others = [each for each in call.records if not each.cache_hit and each.span_id not in skipped]
        before = [each for each in others if each.end <= hit.start]
        paid = before if any(each.scope == hit.scope for each in before) else []
        inside = (each for each in others if each.parent_id == hit.span_id and not each.evidence)
        paid += [each for each in inside if is_metered(each) and each.span_id in followed]
        call.lead, call.is_cached = next(filter(is_metered, paid), call.lead), not paid


def _add_to_totals(spans: list[Span], totals: Totals) -> None:
    for span in spans:
        facts = span.facts
        if facts.evaluates:
            continue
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
    """Marks new spans in a run of which some usage was counted in an earlier pass.

    A call's `holder` is the earlier record, of the call itself or of a total above it, that was billed for it.
    """

    def __init__(self, index: RunIndex, above: Above) -> None:
        self._index = index
        self._earlier = index.earlier
        self._above = above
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
                total = self._total_holding(call)
                holder = holder if holder and holder.cost is not None else total or holder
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
                self._index.priced_later += [facts for facts in old if facts.unpriced]

    def _total_holding(self, call: Call) -> Facts | None:
        """The earlier total that was counted in place of this call, unless other calls add up to it already."""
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
        for _ in range(MAX_DEPTH):
            if not (link := self._above.get(facts.span_id)):
                break
            facts, indirect = link
            is_counted = (
                facts.span_id in self._earlier and is_metered(facts) and (not facts.repeat or facts.cost)
            )
            if is_counted and not (indirect and facts.kind in MODEL_KINDS):
                return facts
        return None


def _stands_for(total: Facts, call: Call) -> bool:
    if call.lead.kind == EMBEDDING and "embed" not in total.model:
        return False
    # A span with a response id is a single call. If it were this call, the two would have been joined already.
    return not (total.kind in MODEL_KINDS and total.call_id)


def _mark(call: Call, new: list[Facts]) -> None:
    lead = call.lead
    for facts in new:
        if facts is not lead or call.covered_by or call.is_cached:
            facts.repeat = DUPLICATE
    for facts in call.records:
        if facts is not lead:
            complete_record(facts, lead)
    # Latency is the client's, where a model server's span records the call too.
    timed = lead if not lead.server else next((facts for facts in call.records if not facts.server), lead)
    if timed.kind in MODEL_KINDS and not call.stands_in and new:
        (timed if any(timed is facts for facts in new) else new[0]).is_call = True


def _inherit_models(run: Run) -> None:
    """A call with usage and no model takes the one that its nearest ancestor names."""
    spans = run.index.model_spans
    nameless = [span for span in spans if span.facts.usage and not (span.facts.model or span.facts.repeat)]
    if not nameless:
        return
    named: dict[bytes, Facts] = {}
    for facts, parent in run.index.tree.links:
        if source := facts if facts.model and facts.kind != TOOL else parent and named.get(parent.span_id):
            named[facts.span_id] = source
    for span in nameless:
        facts = span.facts
        if source := named.get(facts.span_id):
            facts.request_model, facts.provider = source.model, facts.provider or source.provider
            if facts.kind == OTHER and not facts.operation:
                _name_as_model_call(span)
                facts.is_call = True
            standard = standard_attributes(facts, span.fields.layout)
            standard.pop(KEY_OF["request_model"], None)  # the policy may hide it where it came from
            span.added.update(standard)


def _doubt_running_totals(run: Run) -> None:
    """Marks each round of a tool loop whose counts could be the sum of the rounds so far."""
    rounds: dict[bytes, list[Facts]] = {}
    for facts in sorted(run.index.tree.by_id.values(), key=_start):
        if facts.kind == MODEL and facts.usage and not facts.repeat:
            rounds.setdefault(facts.parent_id, []).append(facts)
    for calls in rounds.values():
        own_input = 0
        for before, after in pairwise(calls):
            assert before.usage and after.usage
            # Each round sends the last one's prompt again, so its own input is no smaller.
            added = after.usage.input - before.usage.input
            is_sum = added >= (own_input or before.usage.input) and after.usage.output > before.usage.output
            own_input = added if is_sum else 0
            if is_sum and before.finish_reason != "stop":
                after.doubt = Doubt.CUMULATIVE


def _scope_by_step(span: Span) -> None:
    """Several steps of one framework may hold one response, so each sort of step counts as a library of its own."""
    if span.facts.evidence != LOGGED:
        span.facts.scope = zlib.crc32(f"step {_NUMBERS.sub('', span.name[:200])}".encode(), span.facts.scope)


def _settle_reports(run: Run, reports: list[Span], records: list[Facts], call_of: dict[bytes, Call]) -> None:
    """A report is a log record, or usage found on some other span. It completes a call's span, or becomes a call.

    Afterwards `call_of` has only the records that are to be marked.
    """
    index, candidates = run.index, []
    has_metered_spans = any(is_metered(facts) and not facts.evidence for facts in records)
    has_whole_usage = any(facts.usage and facts.doubt != Doubt.COUNT_MISSING for facts in records)
    for span in reports:
        facts, call = span.facts, call_of.get(span.facts.span_id)
        if call is None:
            candidates.append(span)
            continue
        first = call.records[0]
        if first is facts:
            # A step that measures a prompt before it is sent has half a call's counts.
            call.is_total |= (
                facts.doubt == Doubt.COUNT_MISSING and has_whole_usage and "kind" not in span.fields
            )
            if not call.is_total:
                _make_a_call(span, has_metered_spans, call.stands_in)
                continue
        elif first.span_id not in index.earlier:
            if not is_metered(first) and is_metered(facts):
                call.lead, first.usage = first, facts.usage and replace(facts.usage)
                first.doubt = "" if facts.doubt == Doubt.INFERRED else facts.doubt
            complete_record(facts, call.lead)
        if facts.evidence == FOUND and (call.is_total or facts is not call.lead):
            del call_of[facts.span_id]
            _forget(span)
    confirmed = _likely_calls([span.facts for span in candidates], records) if candidates else set()
    for span in candidates:
        if span.span_id in confirmed:
            _make_a_call(span, beside_known_calls=False, is_total=False)
            call_of[span.span_id] = Call(span.facts)
        else:
            _forget(span)
    for call in dict.fromkeys(call_of.values()):
        call.records = [facts for facts in call.records if facts.span_id in call_of]
    index.not_calls = [span for span in reports if span.facts.span_id not in call_of]
    index.model_spans = [span for span in index.model_spans if span.facts.span_id in call_of]
    listed = {span.span_id for span in index.with_error_signs}
    ended_oddly = [span for span in reports if span.facts.finish_reason not in ORDINARY_ENDS]
    index.with_error_signs += [span for span in ended_oddly if span.span_id not in listed]


def _forget(span: Span) -> None:
    """Undoes the reading of a span that has turned out to be no call."""
    facts = span.facts
    if facts.kind in MODEL_KINDS:
        facts.kind = OTHER
        span.added.clear()
    facts.usage = facts.reported_cost = None
    facts.evidence = facts.doubt = facts.address = ""
    facts.call_id = b""


def _make_a_call(span: Span, beside_known_calls: bool, is_total: bool) -> None:
    facts = span.facts
    if beside_known_calls and not (facts.kind in MODEL_KINDS and "kind" in span.fields):
        facts.doubt = Doubt.INFERRED
    if facts.kind == OTHER and not is_total:
        _name_as_model_call(span)
        facts.finish_reason = facts.finish_reason or finish_reason_in_responses(span)
    facts.genai = True
    span.added.update(standard_attributes(facts, span.fields.layout))


def _name_as_model_call(span: Span) -> None:
    facts = span.facts
    facts.kind, facts.operation = (
        (EMBEDDING, "embeddings") if "embed" in facts.model.lower() else (MODEL, "chat")
    )


def _likely_calls(candidates: list[Facts], records: list[Facts]) -> set[bytes]:
    """Of the spans that name a model or reach its API and have no usage, those that no record accounts for."""
    records = sorted(records, key=_start)
    starts, ends = [facts.start for facts in records], list(accumulate((facts.end for facts in records), max))
    models = list({facts.model: facts for facts in records}.values())[:MAX_MODELS]
    requests = sum(not facts.model for facts in candidates)
    logged = sum(facts.evidence in (LOGGED, LOG_SPAN) for facts in records)
    confirmed: set[bytes] = set()
    last: Facts | None = None
    # Of several that lie in one another, the innermost is the call.
    for facts in sorted(candidates, key=lambda facts: (facts.end, -facts.start)):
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
