"""The invariants processor."""

import fnmatch
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, field_validator

from collector_svc.dialects.content import tool_arguments
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import MODEL, TOOL, Facts
from collector_svc.genai.run import Run
from collector_svc.metrics.meter import FAMILIES
from collector_svc.processors.rules import CelRule, Expression
from collector_svc.settings.types import Names, Section

BUILT_IN_RULES = (
    "max_tool_calls",
    "repeated_tool_call",
    "over_budget",
    "denied_action",
    "retrieval_ratio",
    "tool_not_allowed",
    "requires_approval",
)

VIOLATIONS = FAMILIES["collector_violations_total"]

# Each rule, with the span at which it broke unless it is about the whole run.
_Broken = dict[str, Facts | None]


def _off(given: object) -> object:
    return None if given is False or str(given).strip().lower() == "off" else given


Limit = Annotated[Annotated[int, Field(ge=0)] | None, BeforeValidator(_off)]
Amount = Annotated[Annotated[float, Field(ge=0)] | None, BeforeValidator(_off)]


class RuleSettings(Section):
    name: Annotated[str, Field(min_length=1, max_length=64)]
    """Shown in `collector.run.violations` and in the metrics."""
    when: Expression
    """A CEL expression over `run` that is true of a violation."""
    whole_run: bool = True
    """Whether it needs the whole run. Set it to false for a rule that a fragment is enough to break."""


class InvariantsSettings(Section):
    max_tool_calls: Limit = 50
    """The most tool calls in a run, or `off`."""
    max_repeated_calls: Limit = 3
    """The most calls of one tool with the same arguments, or `off`."""
    max_cost: Amount = None
    """The most USD that a run may cost. A `cost_budget` that is exceeded breaks the same rule."""
    max_denied_actions: Limit = 0
    """The most spans whose `policy_decision` is `deny`, or `off`."""
    min_retrieval_ratio: Amount = None
    """The fewest retrievals for each model call."""
    max_retrieval_ratio: Amount = None
    """The most retrievals for each model call."""
    allowed_tools: Names | None = None
    """The only tools that may be called; `*` stands for any text. By default, all."""
    requires_approval: Names = Field(default_factory=list)
    """Tools that need an earlier span whose `policy_decision` is `approve`; `*` stands for any text."""
    trust_remote_root: bool = False
    """Whether a run whose top span has a parent in another service counts as whole."""
    rules: list[RuleSettings] = Field(default_factory=list)
    """Your own rules."""

    @field_validator("rules")
    @classmethod
    def _names_are_distinct(cls, rules: list[RuleSettings]) -> list[RuleSettings]:
        taken = set(BUILT_IN_RULES)
        for rule in rules:
            if rule.name in taken:
                raise ValueError(f"there is already a rule named {rule.name}")
            taken.add(rule.name)
        return rules


def _name_matcher(globs: list[str]) -> Callable[[str], object]:
    return re.compile("|".join(fnmatch.translate(glob.strip()) for glob in globs) or "(?!)").match


def _in_order(spans: Iterable[Facts]) -> list[Facts]:
    return sorted(spans, key=lambda facts: (facts.start, not facts.policy_decision))


def _one_too_many(counted: Iterable[Facts], total: int, limit: int) -> Facts | None:
    """`total` includes any spans that have been forgotten."""
    known = _in_order(counted)
    return next(iter(known[max(limit - (total - len(known)), 0) :]), None)


def _first_repeat(run: Run, limit: int) -> Facts | None:
    """The call with which one tool has had the same arguments more than `limit` times. Notes each call's digest."""
    any_known = False
    for span in run.index.tools:
        if span.facts.is_call and (span.fields.layout.has_arguments or span.events):
            # Where an earlier instance has masked the arguments, its hash still tells them apart.
            arguments = as_name(span.fields.read("tool_arguments_hash")).encode() or tool_arguments(span)
            span.facts.arguments_digest = zlib.crc32(arguments) << 31 | len(arguments) if arguments else 0
            any_known = True
    if not any_known or run.totals.tool_calls <= limit:
        return None
    times = Counter[tuple[str, int]]()
    # Unknown arguments have no digest, and are never taken for equal.
    for facts in _in_order(each for each in run.index.tree.by_id.values() if each.arguments_digest):
        times[facts.tool, facts.arguments_digest] += 1
        if times[facts.tool, facts.arguments_digest] > limit:
            return facts
    return None


def _first_unapproved(spans: Iterable[Facts], needs_approval: Callable[[str], object]) -> Facts | None:
    """An approval holds for the tool that it names, or for any if it names none, until a denial."""
    steps = [facts for facts in spans if facts.policy_decision or facts.kind == TOOL]
    decisions: dict[str, tuple[int, bool]] = {}  # the latest for each tool, and when it came
    for order, facts in enumerate(_in_order(steps)):
        if facts.policy_decision == "approve":
            decisions[facts.tool] = (order, True)
        elif facts.policy_decision == "deny":
            if facts.tool:
                decisions[facts.tool] = (order, False)
        elif facts.kind == TOOL and facts.is_call and needs_approval(facts.tool):
            _, approved = max(decisions.get(facts.tool, (-1, False)), decisions.get("", (-1, False)))
            if not approved:
                return facts
    return None


class Invariants:
    Settings: ClassVar[type[InvariantsSettings]] = InvariantsSettings
    after: ClassVar[tuple[str, ...]] = ("cost", "errors")
    results: ClassVar[tuple[str, ...]] = ("violations",)

    def __init__(self, settings: InvariantsSettings) -> None:
        self._settings = settings
        self._allowed = None if settings.allowed_tools is None else _name_matcher(settings.allowed_tools)
        self._needs_approval = (
            _name_matcher(settings.requires_approval) if settings.requires_approval else None
        )
        self._has_ratio = settings.min_retrieval_ratio is not None or settings.max_retrieval_ratio is not None
        self._rules = [(each.name, each.whole_run, CelRule(each.when)) for each in settings.rules]

    def process(self, run: Run) -> None:
        index, totals = run.index, run.totals
        for span in index.processed_upstream:
            span.remove_upstream("collector.run.violations")
            span.remove_upstream("collector.run.missing_parents")
        whole = self._is_whole(run)
        broken = self._broken_limits(run)
        if whole and run.spans:
            broken |= self._broken_by_absence(run)
        for name, whole_run, rule in self._rules:
            if (whole or not whole_run) and name not in totals.violations and rule.matches(run):
                broken[name] = None
        for name, facts in broken.items():
            if name not in totals.violations:
                totals.violations.append(name)
                run.meter.add(VIOLATIONS, (name, totals.prompt_version))
                if facts:
                    run.broken_at[name] = facts.span_id
        if (totals.violations or totals.missing_parents) and (head := run.head):
            if totals.violations:
                head.added["collector.run.violations"] = list(totals.violations)
            if totals.missing_parents:
                head.added["collector.run.missing_parents"] = totals.missing_parents

    def _is_whole(self, run: Run) -> bool:
        totals = run.totals
        has_root = bool(totals.root_id) and (not totals.remote_root or self._settings.trust_remote_root)
        return has_root and not totals.missing_parents and not run.forgotten

    def _broken_limits(self, run: Run) -> _Broken:
        """The rules that more spans could not mend, and so hold for a fragment too."""
        settings, index, totals = self._settings, run.index, run.totals
        broken, spans = _Broken(), index.tree.by_id.values()
        if index.tools:
            if (most := settings.max_tool_calls) is not None and totals.tool_calls > most:
                calls = (facts for facts in spans if facts.kind == TOOL and facts.is_call)
                broken["max_tool_calls"] = _one_too_many(calls, totals.tool_calls, most)
            if (most := settings.max_repeated_calls) is not None and (found := _first_repeat(run, most)):
                broken["repeated_tool_call"] = found
            if allowed := self._allowed:
                forbidden = [
                    span.facts for span in index.tools if span.facts.tool and not allowed(span.facts.tool)
                ]
                broken |= {"tool_not_allowed": forbidden[0]} if forbidden else {}
        if settings.max_cost is not None and totals.cost > settings.max_cost:
            steps = _in_order(spans)
            spent = zip(steps, accumulate(facts.cost or 0 for facts in steps), strict=True)
            broken["over_budget"] = next((facts for facts, usd in spent if usd > settings.max_cost), None)
        elif totals.over_budget:
            broken["over_budget"] = None
        if (most := settings.max_denied_actions) is not None and totals.denied_actions > most:
            denials = (facts for facts in spans if facts.policy_decision == "deny")
            broken["denied_action"] = _one_too_many(denials, totals.denied_actions, most)
        return broken

    def _broken_by_absence(self, run: Run) -> _Broken:
        """The rules that a span yet to come could mend."""
        broken, spans = _Broken(), run.index.tree.by_id.values()
        if self._has_ratio and run.totals.model_calls:
            # The embedding of a query is part of the retrieval, not a call that it feeds.
            calls = sum(facts.is_call and facts.kind == MODEL for facts in spans)
            least, most = self._settings.min_retrieval_ratio or 0, self._settings.max_retrieval_ratio
            ratio = run.totals.retrievals / calls if calls else None
            if ratio is not None and (ratio < least or (most is not None and ratio > most)):
                broken["retrieval_ratio"] = None
        needs_approval = self._needs_approval if run.totals.tool_calls else None
        if needs_approval and (found := _first_unapproved(spans, needs_approval)):
            broken["requires_approval"] = found
        return broken
