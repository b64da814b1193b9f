"""Leaves out of a run the spans that an exporter does not want, and gives their children other parents."""

from collections.abc import Callable

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from collector_svc.genai.facts import LOGGED, Facts
from collector_svc.genai.run import Run, Tree
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.views import SpanView
from collector_svc.pipeline.config import Route
from collector_svc.pipeline.history import MAX_FACTS
from collector_svc.pipeline.passes import RunPass
from collector_svc.processors.rules import SpanRule


class Narrowing:
    """For one exporter's `spans: genai` and `drop_spans`."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._rule = SpanRule(route.drop_spans) if route.drop_spans else None

    def apply(self, groups: list[Group], done: RunPass, run: Run) -> list[Group]:
        """`groups` are what redaction made of the spans of `run`."""
        route, rule, before = self._route, self._rule, done.before if run is done.run else None
        earlier = done.history.left_out.get(route.exporter, []) if before else []
        unwanted = {*earlier, *(span.span_id for span in run.spans if rule and rule.matches(span, run))}
        parents = _parents_of_those_that_stay(
            run,
            lambda facts: (facts.genai or not route.genai_only) and facts.span_id not in unwanted,
            run.totals.root_id in earlier
            or (route.genai_only and before is not None and before.had_plain_root),
            waits_for_parents=not route.genai_only,
        )
        if rule:
            gone = [span.span_id for span in run.spans if span.span_id not in parents]
            done.history.left_out[route.exporter] = (earlier + gone)[-MAX_FACTS:]
        kept = (Group(each.resource, each.scope, _items(each.items, parents)) for each in groups)
        return [group for group in kept if group.items]

    def without_dropped(self, groups: list[Group], run: Run) -> list[Group]:
        """For what is made of spans, such as a judge's evidence. Only `drop_spans` applies, and nothing is noted."""
        wanted = {span.span_id for span in run.spans if not (self._rule and self._rule.matches(span, run))}
        if len(wanted) == len(run.spans):
            return groups
        parents = _parents_of_those_that_stay(run, lambda facts: facts.span_id in wanted, False, True)
        return [Group(each.resource, each.scope, _items(each.items, parents)) for each in groups]


def _parents_of_those_that_stay(
    run: Run, is_wanted: Callable[[Facts], bool], root_was_left_out: bool, waits_for_parents: bool
) -> dict[bytes, bytes]:
    """The root stays if any span is wanted. Unless `waits_for_parents`, it adopts a span whose parent has not come."""
    new = {span.span_id for span in run.spans}
    spans = [facts for facts in run.earlier if facts.evidence != LOGGED] + [span.facts for span in run.spans]
    wanted = {facts.span_id for facts in spans if is_wanted(facts)}
    tree, root_id = Tree(spans), run.root.span_id if run.root else run.totals.root_id
    # A span that has left already points at its highest missing ancestor, so that one stays when it comes.
    awaited, above_sent = set[bytes](), set[bytes]()
    for facts, _ in reversed(tree.links):
        if facts.span_id not in new and (facts.span_id in wanted or facts.span_id in above_sent):
            above_sent.add(facts.parent_id)
            awaited.add(facts.parent_id)
    has_root = bool(root_id) and not root_was_left_out
    offered: dict[bytes, bytes] = {}  # the parent for each span's children
    parents: dict[bytes, bytes] = {}
    if not wanted:
        return parents
    for facts, parent in tree.links:
        id_, is_root = facts.span_id, facts.span_id == root_id
        if parent:
            above = offered[parent.span_id]
        elif is_root or not root_id or waits_for_parents:
            above = facts.parent_id
        else:
            above = root_id if has_root else b""
        stays = id_ in wanted or (is_root and has_root) or (id_ in awaited and id_ in new)
        offered[id_] = id_ if stays else b"" if is_root else above
        if stays and id_ in new:
            parents[id_] = above
    return parents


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
