"""The invariants processor."""

from typing import ClassVar

from collector_svc.genai.facts import MODEL
from collector_svc.genai.index import RunIndex
from collector_svc.genai.run import Run
from collector_svc.metrics.families import FAMILIES
from collector_svc.processors.invariants.settings import InvariantsSettings
from collector_svc.processors.invariants.tool_use import (
    arguments_digest,
    lacks_approval,
    most_repeats,
    name_matcher,
)
from collector_svc.processors.rules import CelRule

VIOLATIONS = FAMILIES["collector_violations_total"]


class Invariants:
    Settings: ClassVar[type[InvariantsSettings]] = InvariantsSettings
    after: ClassVar[tuple[str, ...]] = ("cost", "errors")
    results = ("violations",)

    def __init__(self, settings: InvariantsSettings) -> None:
        self._settings = settings
        self._allowed = None if settings.allowed_tools is None else name_matcher(settings.allowed_tools)
        self._needs_approval = (
            name_matcher(settings.requires_approval) if settings.requires_approval else None
        )
        self._has_ratio = settings.min_retrieval_ratio is not None or settings.max_retrieval_ratio is not None
        self._rules = [(each.name, each.whole_run, CelRule(each.when)) for each in settings.rules]

    def process(self, run: Run) -> None:
        index, totals = run.index, run.totals
        for span in index.processed_upstream:
            span.remove_upstream("collector.run.violations")
            span.remove_upstream("collector.run.missing_parents")
        whole = self._is_whole(run)
        broken = self._broken_limits(run, index)
        if whole and run.spans:
            broken += self._broken_by_absence(run, index)
        for name, whole_run, rule in self._rules:
            if (whole or not whole_run) and name not in totals.violations and rule.matches(run):
                broken.append(name)
        for name in broken:
            if name not in totals.violations:
                totals.violations.append(name)
                run.meter.add(VIOLATIONS, (name, totals.prompt_version))
        if (totals.violations or totals.missing_parents) and (head := run.head):
            if totals.violations:
                head.added["collector.run.violations"] = list(totals.violations)
            if totals.missing_parents:
                head.added["collector.run.missing_parents"] = totals.missing_parents

    def _is_whole(self, run: Run) -> bool:
        totals = run.totals
        has_root = bool(totals.root_id) and (not totals.remote_root or self._settings.trust_remote_root)
        return has_root and not totals.missing_parents and not run.forgotten

    def _broken_limits(self, run: Run, index: RunIndex) -> list[str]:
        """The rules that more spans could not mend, and so hold for a fragment too."""
        settings, totals = self._settings, run.totals
        broken = []
        if index.tools:
            if settings.max_tool_calls is not None and totals.tool_calls > settings.max_tool_calls:
                broken.append("max_tool_calls")
            if settings.max_repeated_calls is not None and self._repeats(
                run, index, settings.max_repeated_calls
            ):
                broken.append("repeated_tool_call")
            allowed = self._allowed
            if allowed and any(span.facts.tool and not allowed(span.facts.tool) for span in index.tools):
                broken.append("tool_not_allowed")
        if totals.over_budget or (settings.max_cost is not None and totals.cost > settings.max_cost):
            broken.append("over_budget")
        if settings.max_denied_actions is not None and totals.denied_actions > settings.max_denied_actions:
            broken.append("denied_action")
        return broken

    def _repeats(self, run: Run, index: RunIndex, limit: int) -> bool:
        any_known = False
        for span in index.tools:
            if span.facts.is_call and (span.fields.layout.has_arguments or span.events):
                span.facts.arguments_digest = arguments_digest(span)
                any_known = True
        return any_known and run.totals.tool_calls > limit and most_repeats(index.tree.by_id.values()) > limit

    def _broken_by_absence(self, run: Run, index: RunIndex) -> list[str]:
        """The rules that a span yet to come could mend."""
        broken = []
        if self._has_ratio and run.totals.model_calls:
            # The embedding of a query is part of the retrieval, not a call that it feeds.
            calls = sum(facts.is_call and facts.kind == MODEL for facts in index.tree.by_id.values())
            least, most = self._settings.min_retrieval_ratio or 0, self._settings.max_retrieval_ratio
            ratio = run.totals.retrievals / calls if calls else None
            if ratio is not None and (ratio < least or (most is not None and ratio > most)):
                broken.append("retrieval_ratio")
        if (
            self._needs_approval
            and run.totals.tool_calls
            and lacks_approval(index.tree.by_id.values(), self._needs_approval)
        ):
            broken.append("requires_approval")
        return broken
