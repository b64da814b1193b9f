"""Narrows a run to its GenAI spans and its root, and gives each the nearest of those as its parent."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector_svc.genai.facts import LOGGED
from collector_svc.genai.index import Tree
from collector_svc.genai.run import Run
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.views import SpanView


def parents_of_genai_spans(run: Run, root_was_left_out: bool) -> dict[bytes, bytes]:
    """The spans that stay, each with its new parent's id. A run with no GenAI span keeps none."""
    new = {span.span_id for span in run.spans}
    spans = [facts for facts in run.earlier if facts.evidence != LOGGED] + [span.facts for span in run.spans]
    tree, root_id = Tree(spans), run.root.span_id if run.root else run.totals.root_id
    # A span that has left already points at its highest missing ancestor, so that one stays when it comes.
    awaited, above_sent = set[bytes](), set[bytes]()
    for facts, _ in reversed(tree.links):
        if facts.span_id not in new and (facts.genai or facts.span_id in above_sent):
            above_sent.add(facts.parent_id)
            awaited.add(facts.parent_id)
    has_root = bool(root_id) and not root_was_left_out
    has_genai = any(facts.genai for facts in spans)
    offered: dict[bytes, bytes] = {}  # the parent for each span's children
    parents = {}
    if has_genai:
        for facts, parent in tree.links:
            if parent:
                above = offered[parent.span_id]
            elif facts.span_id == root_id or not root_id:
                above = facts.parent_id
            else:
                above = root_id if has_root else b""
            is_root = facts.span_id == root_id
            stays = (
                facts.genai or (is_root and has_root) or (facts.span_id in awaited and facts.span_id in new)
            )
            offered[facts.span_id] = facts.span_id if stays else b"" if is_root else above
            if stays and facts.span_id in new:
                parents[facts.span_id] = above
    return parents


def narrowed(groups: list[Group], parents: dict[bytes, bytes]) -> list[Group]:
    kept = (Group(each.resource, each.scope, _items(each.items, parents)) for each in groups)
    return [group for group in kept if group.items]


def _items(encoded: list[bytes], parents: dict[bytes, bytes]) -> list[bytes]:
    items = []
    for item in encoded:
        view = SpanView.FromString(item)
        parent = parents.get(view.span_id)
        if parent is not None and parent != view.parent_span_id:
            span = Span.FromString(item)
            span.parent_span_id = parent
            items.append(span.SerializeToString())
        elif parent is not None:
            items.append(item)
    return items
