"""The `calls` stage. It completes the new spans' facts, fills `run.index` and adds to `run.totals`."""

from collector_svc.calls.counting import count_model_calls
from collector_svc.calls.scores import mark_evaluating_spans, read_evaluations
from collector_svc.genai.facts import (
    LOGGED,
    MAX_NAME_LENGTH,
    MAX_NAMES,
    MODEL_KINDS,
    ORDINARY_ENDS,
    OTHER,
    RETRIEVAL,
    TOOL,
    Facts,
    Totals,
)
from collector_svc.genai.run import Run, RunIndex, Span, Tree
from collector_svc.otlp.records import ERROR

MAX_COMPARED = 32  # of the latest calls of one tool

_STEPS = frozenset({TOOL, RETRIEVAL})


def index_run(run: Run) -> None:
    records = run.records
    totals, known = run.totals, run.earlier + [span.facts for span in records]
    index = run.index = RunIndex(Tree(known), {facts.span_id for facts in run.earlier})
    if run.spans:
        mark_evaluating_spans(run, index.tree)
    if records:
        steps = _sort_spans(records, index, totals)
        _describe(run, records, totals)
        _inherit_prompt_versions(run, index.tree)
        parent_ids = {facts.parent_id for facts in known if facts.evidence != LOGGED}
        if not run.forgotten:
            root = index.tree.by_id.get(totals.root_id)
            missing = parent_ids.difference(index.tree.by_id, (b"", root.parent_id if root else b""))
            totals.missing_parents = len(missing)
        if index.model_spans:
            count_model_calls(run)
        if steps:
            _count_tool_calls(run, steps, parent_ids)
    for log in run.logs:
        severity = log.level
        totals.max_severity = max(totals.max_severity, severity)
        totals.error_logs += severity >= ERROR
    if run.scores:
        read_evaluations(run)


def _sort_spans(records: list[Span], index: RunIndex, totals: Totals) -> list[Facts]:
    """Fills the index's lists, and returns the new tool calls and retrievals."""
    steps = []
    end = totals.end
    for span in records:
        facts, layout = span.facts, span.fields.layout
        if facts.end > end and not facts.evaluates:
            end = facts.end
        if facts.failure or span.events or layout.has_error_signs or facts.finish_reason not in ORDINARY_ENDS:
            index.with_error_signs.append(span)
        if layout.upstream_keys:
            index.processed_upstream.append(span)
        if facts.policy_decision == "deny":
            totals.denied_actions += 1
        kind = facts.kind
        if kind in MODEL_KINDS or facts.usage or facts.reported_cost is not None or facts.evidence:
            index.model_spans.append(span)
            if layout.has_answer:
                index.with_content.append(span)
        if facts.genai and not facts.evaluates:
            totals.genai = True
            if kind == TOOL:
                index.tools.append(span)
                if layout.has_definitions:
                    index.with_content.append(span)
            if kind in (TOOL, RETRIEVAL):
                steps.append(facts)
    totals.end = end
    return steps


def _describe(run: Run, records: list[Span], totals: Totals) -> None:
    totals.spans += len(run.spans)
    start = next((span.facts.start for span in records if span.facts.start and not span.facts.evaluates), 0)
    totals.service = totals.service or ("" if run.spans else records[0].source.service)
    if start and (not totals.start or start < totals.start):
        totals.start = start
    head = run.head
    if head and (not totals.root_id or not head.facts.parent_id):
        totals.name = head.name[:MAX_NAME_LENGTH]
        totals.service = head.source.service
        if run.root:
            totals.root_id, totals.remote_root = head.facts.span_id, bool(head.facts.parent_id)


def _inherit_prompt_versions(run: Run, tree: Tree) -> None:
    """A span's version is its own, else its nearest ancestor's, else its resource's."""
    first = ""
    for facts, parent in tree.links:
        if facts.prompt_version:
            first = first or facts.prompt_version
        elif first and parent:
            facts.prompt_version = parent.prompt_version
    for span in run.records:
        if span.source.prompt_version and not span.facts.prompt_version:
            span.facts.prompt_version = span.source.prompt_version
            first = first or span.source.prompt_version
    run.totals.prompt_version = run.totals.prompt_version or first


def _count_tool_calls(run: Run, steps: list[Facts], parent_ids: set[bytes]) -> None:
    """Sets `is_call` on the new tool calls and retrievals that are not another record of a counted one."""
    totals = run.totals
    earlier = [facts for facts in run.earlier if facts.is_call and facts.kind in _STEPS]
    may_be_nested = earlier or not parent_ids.isdisjoint([facts.span_id for facts in steps])
    outermost = _outermost_records(run.index.tree) if may_be_nested else {}
    has_several_libraries = len({facts.scope for facts in earlier + steps}) > 1
    counted: set[bytes] = set()
    by_tool: dict[str, list[list[Facts]]] = {}  # the records of each of its calls
    for facts in earlier:
        counted.add(outermost.get(facts.span_id, facts).span_id)
        by_tool.setdefault(facts.tool, []).append([facts])
    for facts in steps:
        step = outermost.get(facts.span_id, facts).span_id
        if step in counted:
            continue
        counted.add(step)
        if has_several_libraries and _joins(facts, by_tool.setdefault(facts.tool, [])):
            continue
        facts.is_call = True
        if facts.kind == RETRIEVAL:
            totals.retrievals += 1
            continue
        totals.tool_calls += 1
        if facts.tool and facts.tool not in totals.tools and len(totals.tools) < MAX_NAMES:
            totals.tools.append(facts.tool)
    run.index.duplicates += [records for calls in by_tool.values() for records in calls if len(records) > 1]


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
