"""The stage itself. It completes the new spans' facts, fills `run.index` and adds to `run.totals`."""

from collector_svc.calls.counting import count_model_calls
from collector_svc.calls.evaluations import read_evaluations
from collector_svc.calls.tool_calls import count_tool_calls
from collector_svc.genai.facts import (
    LOGGED,
    MAX_NAME_LENGTH,
    MODEL_KINDS,
    ORDINARY_ENDS,
    RETRIEVAL,
    TOOL,
    Facts,
    Totals,
)
from collector_svc.genai.index import RunIndex, Tree
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.otlp.records import ERROR


def index_run(run: Run) -> None:
    records = run.records
    totals, known = run.totals, run.earlier + [span.facts for span in records]
    index = run.index = RunIndex(Tree(known), {facts.span_id for facts in run.earlier})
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
            index.duplicates += count_tool_calls(steps, index.tree, parent_ids, run)
    for log in run.logs:
        severity = log.level
        totals.max_severity = max(totals.max_severity, severity)
        totals.error_logs += severity >= ERROR
    if index.with_error_signs or run.logs:
        read_evaluations(run)


def _sort_spans(records: list[Span], index: RunIndex, totals: Totals) -> list[Facts]:
    """Fills the index's lists, and returns the new tool calls and retrievals."""
    steps = []
    end = totals.end
    for span in records:
        facts, layout = span.facts, span.fields.layout
        if facts.end > end:
            end = facts.end
        if facts.failure or span.events or layout.has_error_signs or facts.finish_reason not in ORDINARY_ENDS:
            index.with_error_signs.append(span)
        if layout.upstream_keys:
            index.processed_upstream.append(span)
        if facts.policy_decision == "deny":
            totals.denied_actions += 1
        kind = facts.kind
        if (
            kind in MODEL_KINDS
            or facts.usage is not None
            or facts.reported_cost is not None
            or facts.evidence
        ):
            index.model_spans.append(span)
            if layout.has_answer:
                index.with_content.append(span)
        if facts.genai:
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
    start = next((span.facts.start for span in records if span.facts.start), 0)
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
