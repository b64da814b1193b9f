"""The spans of a run as a forest, whatever their parent ids claim."""

from collections.abc import Sequence

from collector_svc.genai.facts import Facts


class Tree:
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
