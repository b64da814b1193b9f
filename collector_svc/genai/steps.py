"""Counts a run's tool calls and retrievals, each once however many spans record it."""

from collector_svc.genai.facts import MAX_NAMES, OTHER, RETRIEVAL, TOOL, Facts
from collector_svc.genai.run import Run
from collector_svc.genai.tree import Tree

_STEPS = frozenset({TOOL, RETRIEVAL})


def count_steps(steps: list[Facts], tree: Tree, parent_ids: set[bytes], run: Run) -> None:
    """Sets `is_call` on the new `steps` that are not another record of a counted one."""
    totals = run.totals
    nested = run.earlier or not parent_ids.isdisjoint([facts.span_id for facts in steps])
    outermost = _outermost_records(tree) if nested else {}
    counted: set[bytes] = set()
    scopes: dict[tuple[bytes, str], int] = {}  # of the first record of each tool call id
    for facts in run.earlier:
        if facts.is_call and facts.kind in _STEPS:
            counted.add(outermost.get(facts.span_id, facts).span_id)
            scopes[facts.call_id, facts.tool] = facts.scope
    for facts in steps:
        if nested:
            step = outermost.get(facts.span_id, facts).span_id
            if step in counted:
                continue
            counted.add(step)
        if facts.call_id and scopes.setdefault((facts.call_id, facts.tool), facts.scope) != facts.scope:
            continue
        facts.is_call = True
        if facts.kind == RETRIEVAL:
            totals.retrievals += 1
            continue
        totals.tool_calls += 1
        if facts.tool and facts.tool not in totals.tools and len(totals.tools) < MAX_NAMES:
            totals.tools.append(facts.tool)


def _outermost_records(tree: Tree) -> dict[bytes, Facts]:
    """A step directly inside the same step, as an MCP server's is inside its client's, is not another."""
    outermost: dict[bytes, Facts] = {}
    for facts, parent in tree.links:
        outer = outermost.get(parent.span_id) if outermost and parent else None
        if facts.kind in _STEPS:
            outermost[facts.span_id] = outer if outer and _same_step(outer, facts) else facts
        elif outer and facts.kind == OTHER:
            outermost[facts.span_id] = outer
    return outermost


def _same_step(outer: Facts, inner: Facts) -> bool:
    if outer.kind != inner.kind or (outer.call_id and inner.call_id and outer.call_id != inner.call_id):
        return False
    return outer.tool == inner.tool or not inner.tool
