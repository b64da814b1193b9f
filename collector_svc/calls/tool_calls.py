"""Counts a run's tool calls and retrievals, each once however many spans record it."""

from collector_svc.genai.facts import MAX_NAMES, OTHER, RETRIEVAL, TOOL, Facts
from collector_svc.genai.index import Tree
from collector_svc.genai.run import Run

MAX_COMPARED = 32  # of the latest calls of one tool

_STEPS = frozenset({TOOL, RETRIEVAL})


def count_tool_calls(steps: list[Facts], tree: Tree, parent_ids: set[bytes], run: Run) -> list[list[Facts]]:
    """Sets `is_call` on the new `steps` that are not another record of a counted one.

    Returns the records of each step that several libraries recorded side by side.
    """
    totals = run.totals
    earlier = (
        [facts for facts in run.earlier if facts.is_call and facts.kind in _STEPS] if run.earlier else []
    )
    nested = earlier or not parent_ids.isdisjoint([facts.span_id for facts in steps])
    outermost = _outermost_records(tree) if nested else {}
    counted = {outermost.get(facts.span_id, facts).span_id for facts in earlier} if earlier else set()
    several_libraries = len({facts.scope for facts in earlier + steps}) > 1
    recent: dict[str, list[list[Facts]]] = {}  # by tool name, the records of each step
    if several_libraries:
        for facts in earlier:
            recent.setdefault(facts.tool, []).append([facts])
    for facts in steps:
        if nested:
            step = outermost.get(facts.span_id, facts).span_id
            if step in counted:
                continue
            counted.add(step)
        if several_libraries and _joins(facts, recent.setdefault(facts.tool, [])):
            continue
        facts.is_call = True
        if facts.kind == RETRIEVAL:
            totals.retrievals += 1
            continue
        totals.tool_calls += 1
        if facts.tool and facts.tool not in totals.tools and len(totals.tools) < MAX_NAMES:
            totals.tools.append(facts.tool)
    return (
        [records for each in recent.values() for records in each if len(records) > 1]
        if several_libraries
        else []
    )


def _joins(facts: Facts, steps: list[list[Facts]]) -> bool:
    """Adds `facts` to the step that another library recorded, or else as a step of its own."""
    for records in steps[-MAX_COMPARED:]:
        first = records[0]
        if first.call_id and facts.call_id:
            same = first.call_id == facts.call_id
        else:
            same = first.kind == facts.kind and first.start < facts.end and facts.start < first.end
        if same and len(records) < MAX_COMPARED and all(record.scope != facts.scope for record in records):
            records.append(facts)
            return True
    steps.append([facts])
    return False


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
