"""Where a run's calls meet its parts in other processes, whose spans another instance may have."""

from collections import defaultdict

from collector_svc.genai.facts import TOOL
from collector_svc.genai.tree import Tree

MAX_SPANS_BELOW = 1024


class Crossings:
    def __init__(self, tree: Tree, billed: set[bytes]) -> None:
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
