"""The metrics of spend. Their labels depend on `group_by`."""

import re
from dataclasses import replace

from collector_svc.metrics.families import FAMILIES
from collector_svc.metrics.meter import Family

DEFAULT_GROUP_BY = ("service.name",)
PROMPT_VERSION = "prompt.version"

_NAMES = ("cost_usd", "tokens", "unpriced_calls", "estimated_calls", "estimated_cost_usd")
_SPEND = [FAMILIES[f"collector_{name}_total"] for name in _NAMES]
BUDGET_SPEND = FAMILIES["collector_budget_spend_usd_total"]
RESERVED_LABELS = {label for family in _SPEND for label in family.labels}


def label_of(key: str) -> str:
    label = re.sub(r"[^A-Za-z0-9]+", "_", key).strip("_")
    return label if label[:1].isalpha() else f"key_{label}"


def budget_family(key: str) -> Family:
    """Its `value` obeys that key's tag."""
    return replace(BUDGET_SPEND, sources={"value": key})


def families_for(keys: tuple[str, ...]) -> list[Family]:
    """Of the cost, the tokens, the unpriced calls, and the estimated calls and their cost."""
    own = {label_of(key): key for key in keys}
    families = []
    for family in _SPEND:
        labels = tuple(each for label in family.labels for each in (own if label == "GROUP_BY" else [label]))
        families.append(replace(family, labels=labels, sources=family.sources | own))
    return families
