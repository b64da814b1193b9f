"""What each new span of a pass takes from its ancestors, and whom the pass names. Nothing here is redacted yet."""

from collections import defaultdict
from collections.abc import Container
from itertools import chain

from collector_svc.genai.facts import OTHER_RUN, TOOL, Facts
from collector_svc.genai.run import Run, Span, Tree
from collector_svc.pipeline.recording.fields import Mentions, SummaryFields, Tagged

MAX_SPANS_BELOW = 1024

_NOTHING = Mentions({}, [], None, None)


class RunContext:
    def __init__(self, run: Run, fields: SummaryFields) -> None:
        spans, seen = {span.span_id: span for span in run.records}, dict[object, Mentions]()
        self.inherited: dict[bytes, Mentions] = {}  # by span id: its own, laid over its parent's
        for facts, parent in run.index.tree.links:
            span = spans.get(facts.span_id)
            own = fields.mentions(span, seen) if span else Mentions(facts.groups or {}, [], None, None)
            above = self.inherited[parent.span_id] if parent else own
            if above is not own:
                own = Mentions(
                    above.carried | own.carried, [], own.actor or above.actor, own.session or above.session
                )
            self.inherited[facts.span_id] = own
        origins = dict.fromkeys([*(span.origin for span in run.spans), *(log.origin for log in run.logs)])
        self._resources = {origin: fields.carried(origin.resource) for origin in origins}
        self.actor = next(filter(None, (each.actor for each in self.inherited.values())), None)
        sessions = (each.session for each in self.inherited.values())
        of_resources = (fields.session_of(origin.resource) for origin in origins)
        self.session = next(filter(None, chain(sessions, of_resources)), None)
        self.calls = {span.span_id: span for span in run.index.model_spans if _counts(span.facts)}
        # One that repeats another run is not listed, since that run's record may in turn give way to this one.
        self.left_out = [
            span.span_id.hex()
            for span in run.index.model_spans + run.index.not_calls
            if span.facts.repeat != OTHER_RUN and span.span_id not in self.calls
        ]
        others = (
            *(event.attributes for span in run.spans for event in span.events),
            *(log.attributes for log in run.logs),
            *(origin.resource for origin in origins),
        )
        named = chain(
            (tagged for each in seen.values() for tagged in (each.actor, each.session) if tagged),
            *(each.identities for each in seen.values()),
            *map(fields.identities, others),
        )
        self.identities: list[Tagged] = list(dict.fromkeys(named))

    def of(self, span: Span) -> Mentions:
        return self.inherited.get(span.span_id, _NOTHING)

    def attributes_of(self, span: Span) -> dict[str, str]:
        return self._resources[span.origin] | self.of(span).carried


def _counts(facts: Facts) -> bool:
    return facts.is_call or not facts.repeat or facts.cost is not None


class Crossings:
    """Where a run's calls meet its parts in other processes, whose spans another instance may have."""

    def __init__(self, tree: Tree, billed: Container[bytes]) -> None:
        self.entered_from: dict[bytes, bytes] = {}  # for each span, the absent parent of its topmost ancestor
        self._below: defaultdict[bytes, list[bytes]] = defaultdict(list)
        owners: dict[bytes, bytes] = {}
        for facts, parent in tree.links:
            id_ = facts.span_id
            if id_ in billed:
                owners[id_] = id_
            elif facts.kind == TOOL:
                continue  # what a tool calls is in no count above it
            elif parent and (owner := owners.get(parent.span_id)):
                owners[id_] = owner
                self._below[owner].append(id_)
            if above := self.entered_from.get(parent.span_id) if parent else facts.parent_id:
                self.entered_from[id_] = above

    def spans_below(self, span_id: bytes) -> list[str]:
        return [each.hex() for each in self._below.get(span_id, ())[:MAX_SPANS_BELOW]]
