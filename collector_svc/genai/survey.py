"""What every processor needs of a run's structure, worked out once a pass by whichever asks first."""

from collector_svc.genai.dialects import STANDARD_COUNTS
from collector_svc.genai.facts import (
    MAX_NAME_LENGTH,
    MAX_NAMES,
    MODEL_KINDS,
    RETRIEVAL,
    TOOL,
    Facts,
    Totals,
)
from collector_svc.genai.ledger import Ledger
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.genai.steps import count_steps
from collector_svc.genai.tree import Tree

_ORDINARY_ENDS = frozenset({"", "stop", "tool_calls"})


class Survey:
    """Completes the new spans' facts, and adds them to the counts in `run.totals`."""

    __slots__ = (
        "_call_keys",
        "annotated",
        "earlier",
        "ledger",
        "metered",
        "signalled",
        "stacked_steps",
        "tools",
        "tree",
        "with_content",
    )

    def __init__(self, run: Run) -> None:
        totals = run.totals
        new = [span.facts for span in run.spans]
        known = run.earlier + new if run.earlier else new
        self.tree = Tree(known)
        self.earlier = {facts.span_id for facts in run.earlier} if run.earlier else set()
        self.metered: list[Span] = []  # new spans that name a model call, or carry usage or a cost
        self.tools: list[Span] = []
        self.signalled: list[Span] = []  # with a failure, a finish reason of note, a verdict or events
        self.with_content: list[Span] = []  # model and tool spans with an answer or a definition to check
        self._call_keys: dict[bytes, bytes] | None = None
        self.annotated: list[Span] = []  # by an earlier instance of this service
        self.ledger: Ledger | None = None
        self.stacked_steps: list[list[Facts]] = []
        if not new:
            return
        steps = self._sort(run, totals)
        _describe(run, totals)
        _inherit_prompt_versions(run, self.tree)
        parent_ids = {facts.parent_id for facts in known}
        if not run.forgotten:
            root = self.tree.by_id.get(totals.root_id)
            missing = parent_ids.difference(self.tree.by_id, (b"", root.parent_id if root else b""))
            totals.missing_parents = len(missing)
        if self.metered:
            ledger = self.ledger = Ledger(self.earlier)
            if not ledger.enter_if_plain([span.facts for span in self.metered], parent_ids):
                horizon = min(facts.end for facts in run.earlier) if run.forgotten and run.earlier else 0
                ledger.enter(self.tree, totals.missing_parents > 0, horizon)
            _count_model_calls(self.metered, totals)
        if steps:
            self.stacked_steps = count_steps(steps, self.tree, parent_ids, run)

    def call_key(self, facts: Facts) -> bytes:
        """One span id for all the records of a model call: an earlier pass's, if there is one."""
        if self._call_keys is None:
            self._call_keys = {}
            for call in self.ledger.calls if self.ledger else ():
                ids = [record.span_id for record in call.records]
                self._call_keys.update(dict.fromkeys(ids, max(ids, key=self.earlier.__contains__)))
        return self._call_keys.get(facts.span_id, facts.span_id)

    def _sort(self, run: Run, totals: Totals) -> list[Facts]:
        """Returns the new tool calls and retrievals."""
        steps = []
        end = totals.end
        for span in run.spans:
            facts = span.facts
            if facts.end > end:
                end = facts.end
            layout = span.layout
            if (
                facts.failure
                or span.events
                or layout.has_signals
                or facts.finish_reason not in _ORDINARY_ENDS
            ):
                self.signalled.append(span)
            if layout.annotations:
                self.annotated.append(span)
            if facts.policy_decision == "deny":
                totals.denied_actions += 1
            kind = facts.kind
            if kind in MODEL_KINDS or facts.usage is not None or facts.reported_cost is not None:
                self.metered.append(span)
                if layout.has_output:
                    self.with_content.append(span)
            if facts.genai:
                totals.genai = True
                if kind == TOOL:
                    self.tools.append(span)
                    if layout.has_definitions:
                        self.with_content.append(span)
                    steps.append(facts)
                elif kind == RETRIEVAL:
                    steps.append(facts)
        totals.end = end
        return steps


def survey(run: Run) -> Survey:
    found: Survey | None = run.derived.get(Survey)
    if found is None:
        found = run.derived[Survey] = Survey(run)
    return found


def _describe(run: Run, totals: Totals) -> None:
    totals.spans += len(run.spans)
    start = run.spans[0].facts.start or next((span.facts.start for span in run.spans if span.facts.start), 0)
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
    for span in run.spans:
        if span.source.prompt_version and not span.facts.prompt_version:
            span.facts.prompt_version = span.source.prompt_version
            first = first or span.source.prompt_version
    run.totals.prompt_version = run.totals.prompt_version or first


def _count_model_calls(spans: list[Span], totals: Totals) -> None:
    for span in spans:
        facts = span.facts
        totals.model_calls += facts.is_call
        if facts.repeat:
            # Backends add up standard counts, so a repeat is given none that it did not have.
            for spellings in STANDARD_COUNTS.values() if span.added else ():
                span.added.pop(spellings[0], None)
        elif usage := facts.usage:
            totals.input_tokens += usage.input
            totals.output_tokens += usage.output
        if facts.is_call or not facts.repeat:
            for model in (facts.request_model, facts.response_model):
                if model and model not in totals.models and len(totals.models) < MAX_NAMES:
                    totals.models.append(model)
