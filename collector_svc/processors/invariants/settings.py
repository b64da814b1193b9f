"""The `invariants:` section of the config."""

from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from collector_svc.processors.rules import Expression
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
