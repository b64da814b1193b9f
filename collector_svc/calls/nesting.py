"""Tells real calls from the ancestors that wrap them or add them up."""

from collections.abc import Container

from collector_svc.calls.matching import (
    Call,
    counts_agree,
    ids_conflict,
    is_metered,
    lies_within,
    models_conflict,
    same_counts,
)
from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL_KINDS, OTHER, TOOL, Facts
from collector_svc.genai.tree import Tree

MAX_COMPARED = (
    64  # of the calls beneath a span, or of the totals that might hold a call whose parent is missing
)


class Nesting:
    """Sorts the spans that name a model call or carry usage into `calls` and `rollups`."""

    __slots__ = ("above", "calls", "rollups")

    def __init__(self, tree: Tree, has_gaps: bool, left_out: Container[bytes]) -> None:
        self.calls: list[Call] = []
        self.rollups: list[Facts] = []
        # For each span, the nearest such span above it, and whether a tool or an agent stands between.
        self.above: dict[bytes, tuple[Facts, bool]] = {}
        entries = self._link(tree, left_out)
        if has_gaps:
            entries = self._bridge_gaps(tree, entries)
        beneath: dict[bytes, _Beneath] = {}
        for facts in reversed(entries):
            found = beneath.pop(facts.span_id, None)
            own: Call | None
            if found is None:
                own = Call(facts)
                self.calls.append(own)
            else:
                own = self._classify(facts, found)
            if link := self.above.get(facts.span_id):
                outer, indirect = link
                gathered = beneath.get(outer.span_id)
                if gathered is None:
                    gathered = beneath[outer.span_id] = _Beneath()
                gathered.add(own, found, indirect or facts.kind == AGENT)

    def _link(self, tree: Tree, left_out: Container[bytes]) -> list[Facts]:
        entries = []
        above = self.above
        offered: dict[bytes, tuple[Facts, bool]] = {}  # what each span's children have above them
        for facts, parent in tree.links:
            link = offered.get(parent.span_id) if offered and parent else None
            kind = facts.kind
            is_record = kind in MODEL_KINDS or facts.usage is not None or facts.reported_cost is not None
            if is_record and facts.span_id not in left_out:
                entries.append(facts)
                offered[facts.span_id] = (facts, False)
                if link:
                    above[facts.span_id] = link
            elif link:
                offered[facts.span_id] = (link[0], True) if kind in (TOOL, AGENT) else link
        return entries

    def _bridge_gaps(self, tree: Tree, entries: list[Facts]) -> list[Facts]:
        """A call cut off by a missing span belongs to the tightest total that was open all the while."""
        gaps: dict[bytes, bytes] = {}  # the missing span above each span
        for facts, parent in tree.links:
            gaps[facts.span_id] = gaps[parent.span_id] if parent else facts.parent_id
        totals = [facts for facts in entries if facts.kind not in MODEL_KINDS and facts.kind != TOOL]
        totals = sorted(totals[:MAX_COMPARED], key=lambda facts: facts.end - facts.start)
        rank = {facts.span_id: index for index, facts in enumerate(totals)}
        for facts in entries if totals else ():
            gap = gaps[facts.span_id]
            if gap and facts.span_id not in self.above:
                for total in totals[rank.get(facts.span_id, -1) + 1 :]:
                    if gaps[total.span_id] != gap and lies_within(facts, total):
                        self.above[facts.span_id] = (total, False)
                        break
        links = [Facts(f.span_id, self.above.get(f.span_id, (f,))[0].span_id, 0, 0) for f in entries]
        ordered = Tree(links).links
        for link, parent in ordered:
            if parent is None:
                self.above.pop(link.span_id, None)
        return [tree.by_id[link.span_id] for link, _ in ordered]

    def _classify(self, facts: Facts, found: "_Beneath") -> Call | None:
        """Returns the call that `facts` records, or None when it adds up others."""
        if facts.kind in MODEL_KINDS:
            inner = [call for call in found.direct if call.lead.kind in (facts.kind, OTHER)]
            if same := _same_call(facts, inner):
                same.join(facts)
                return same
            repeats = _adds_up(facts, found) or _wraps(facts, inner)
        elif facts.kind == TOOL and facts.usage is None:
            repeats = found.metered > 0
        else:
            repeats = found.metered > found.embeddings or _adds_up(facts, found)
            repeats = repeats or (found.embeddings > 0 and "embed" in facts.model)
        if repeats:
            self.rollups.append(facts)
            return None
        own = Call(facts)
        self.calls.append(own)
        if is_metered(facts):
            _cover(own, found)
        return own


class _Beneath:
    """What has been found under one span."""

    __slots__ = ("direct", "embeddings", "input", "metered", "output", "unmetered")

    def __init__(self) -> None:
        self.direct: list[Call] = []  # with no tool or agent in between
        self.metered = self.embeddings = self.input = self.output = 0
        self.unmetered: list[Call] = []

    def add(self, call: Call | None, deeper: "_Beneath | None", indirect: bool) -> None:
        if deeper:
            self.metered += deeper.metered
            self.embeddings += deeper.embeddings
            self.input += deeper.input
            self.output += deeper.output
            # The shorter list is the one copied, which keeps deep chains linear.
            shorter, self.unmetered = sorted((self.unmetered, deeper.unmetered), key=len)
            self.unmetered += shorter
        if not indirect:
            self.direct += [call] if call else deeper.direct[:MAX_COMPARED] if deeper else []
        if call is None:
            return
        if not is_metered(call.lead):
            self.unmetered.append(call)
        elif not call.summed:
            call.summed = True
            self.metered += 1
            self.embeddings += call.lead.kind == EMBEDDING
            if usage := call.lead.usage:
                self.input += usage.input
                self.output += usage.output


def _same_call(outer: Facts, inner: list[Call]) -> Call | None:
    """The call beneath `outer` that it is another record of."""
    for call in inner:
        if outer.call_id and outer.call_id == call.lead.call_id:
            return call
    for call in inner:
        if same_counts(outer, call.lead) and not (
            ids_conflict(outer, call.lead) and outer.scope == call.lead.scope
        ):
            return call
    # Attempts that failed are calls of their own, unless the failure is the outer span's too.
    alike = [call for call in inner if bool(call.lead.failure) == bool(outer.failure)]
    if outer.call_id and outer.usage and len(alike) > 1:
        alike = [call for call in alike if not is_metered(call.lead)]
        return max(alike, key=lambda call: call.lead.end, default=None)
    if len(alike) == 1 and not _differ(outer, alike[0].lead):
        return alike[0]
    return None


def _differ(outer: Facts, inner: Facts) -> bool:
    if outer.usage and inner.usage:
        if abs(outer.usage.output - inner.usage.output) <= 1 < outer.usage.output:
            return ids_conflict(outer, inner) and outer.scope == inner.scope
        # One library does not disagree with itself, and a total is not less than its part.
        exceeds = inner.usage.input > outer.usage.input or inner.usage.output > outer.usage.output
        if (outer.call_id and inner.call_id) or (exceeds and outer.scope == inner.scope):
            return True
    return ids_conflict(outer, inner) or models_conflict(outer, inner)


def _adds_up(facts: Facts, found: _Beneath) -> bool:
    return found.metered > 0 and counts_agree(facts.usage, found.input, found.output)


def _wraps(outer: Facts, inner: list[Call]) -> bool:
    """Whether a span that calls itself a model call is only the frame around several."""
    if outer.call_id and is_metered(outer):
        return False
    alike = [call for call in inner if outer.failure or not call.lead.failure]
    return len(alike) > 1 and (not is_metered(outer) or any(is_metered(call.lead) for call in alike))


def _cover(total: Call, found: _Beneath) -> None:
    """Calls with no usage of their own are paid for by the total above them."""
    is_call = total.lead.kind in MODEL_KINDS
    if is_call and total.lead.call_id:
        return
    for call in found.direct if is_call else found.unmetered:
        if not is_metered(call.lead) and call.lead.kind != EMBEDDING:
            call.covered_by = total.lead
            total.stands_in = True
            if not total.lead.model:
                total.lead.request_model = call.lead.model
                total.lead.provider = total.lead.provider or call.lead.provider
