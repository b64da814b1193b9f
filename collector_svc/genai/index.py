"""A run's structure. The `calls` stage works it out before any processor runs."""

from collections.abc import Container, Sequence

import msgspec

from collector_svc.genai.facts import Facts
from collector_svc.genai.span import Span


class Tree:
    """The spans of a run as a forest, whatever their parent ids claim."""

    __slots__ = ("by_id", "links")

    def __init__(self, spans: Sequence[Facts]) -> None:
        self.by_id = by_id = {facts.span_id: facts for facts in spans}
        # Each span with its parent, parents first. A cycle is cut where it was met.
        self.links: list[tuple[Facts, Facts | None]] = []
        links = self.links
        placed: set[bytes] = set()
        for facts in spans:
            if facts.span_id in placed:
                continue
            parent = by_id.get(facts.parent_id)
            if parent is None or parent.span_id in placed:
                placed.add(facts.span_id)
                links.append((facts, parent))
            else:
                self._place_with_ancestors(facts, placed)

    def ancestors(self, ids: Container[bytes]) -> set[bytes]:
        """The ids of the spans that have any of these beneath them."""
        found: set[bytes] = set()
        for facts, parent in reversed(self.links):
            if parent and (facts.span_id in ids or facts.span_id in found):
                found.add(parent.span_id)
        return found

    def descendants(self, ids: Container[bytes]) -> set[bytes]:
        """The ids of the spans that lie beneath any of these."""
        found: set[bytes] = set()
        for facts, parent in self.links:
            if parent and (parent.span_id in ids or parent.span_id in found):
                found.add(facts.span_id)
        return found

    def _place_with_ancestors(self, facts: Facts, placed: set[bytes]) -> None:
        chain: dict[bytes, Facts] = {}
        above: Facts | None = facts
        while above is not None and above.span_id not in placed and above.span_id not in chain:
            chain[above.span_id] = above
            above = self.by_id.get(above.parent_id)
        if above is not None and above.span_id in chain:
            above = None
        for link in reversed(chain.values()):
            self.links.append((link, above))
            above = link
        placed.update(chain)


class Evaluation(msgspec.Struct, gc=False):
    span_id: bytes
    name: str
    score: float | None
    passed: bool  # by the default threshold, until the errors processor applies its own
    has_label: bool = False  # the evaluator has said whether it passed


class RunIndex(msgspec.Struct, gc=False):
    tree: Tree  # of the new spans and the remembered ones
    earlier: set[bytes] = set()  # the ids of the remembered ones

    # The new spans that each processor needs, so that none has to look at them all.
    model_spans: list[Span] = []  # they name a model call, or carry usage or a cost
    tools: list[Span] = []
    with_error_signs: list[Span] = []  # a failure, an unusual finish reason, a verdict or events
    with_content: list[Span] = []  # model and tool spans with an answer or a definition to check
    processed_upstream: list[Span] = []  # by an earlier instance of this service
    evaluations: list[Evaluation] = []

    # For each model call, tool call or retrieval that several spans record: those spans, innermost first.
    duplicates: list[list[Facts]] = []
    # For the id of each of those model spans, one id that stands for the whole call.
    call_ids: dict[bytes, bytes] = {}
    # For a new span that repeats usage which an earlier pass counted: the span that it was counted on.
    counted_on: dict[bytes, Facts] = {}
    # Earlier spans that could not be priced, and whose cost has now come.
    priced_later: list[Facts] = []

    def call_id(self, facts: Facts) -> bytes:
        return self.call_ids.get(facts.span_id, facts.span_id)
