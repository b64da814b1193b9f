"""The `cost:` section of the config, and the metrics whose labels it sets."""

import re
from dataclasses import replace
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from collector_svc.metrics.meter import FAMILIES, MAX_LABEL_LENGTH, MAX_VALUES_PER_LABEL, Family
from collector_svc.processors.cost.built_in import read_price_list
from collector_svc.processors.cost.price_file import PriceFile, without_currency
from collector_svc.settings.types import ConfigPath, Names, Section
from collector_svc.settings.validation import load_file

DEFAULT_GROUP_BY = ("service.name",)
PROMPT_VERSION = "prompt.version"

_NAMES = ("cost_usd", "tokens", "unpriced_calls", "estimated_calls", "estimated_cost_usd")
_SPEND = [FAMILIES[f"collector_{name}_total"] for name in _NAMES]
BUDGET_SPEND = FAMILIES["collector_budget_spend_usd_total"]
RESERVED_LABELS = {label for family in _SPEND for label in family.labels}
BudgetName = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH)]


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


def _dollars(given: object) -> object:
    if not isinstance(given, (str, bool)):
        return given
    text = without_currency(str(given))
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError("expected USD with no separator of thousands, like 1500 or 99.50")
    return text


Dollars = Annotated[float, BeforeValidator(_dollars), Field(gt=0)]


class Budget(NamedTuple):
    key: str
    name: str  # as the application writes it
    label: str  # as metrics show it
    usd: float


class CostSettings(Section):
    prices: ConfigPath | None = None
    """A YAML file of your own prices, which win over reported costs and the built-in list."""

    price_list: ConfigPath | None = None
    """A `data.json` of genai-prices, to use in place of the installed list."""

    group_by: Names = Field(default=list(DEFAULT_GROUP_BY))
    """Attribute keys that label spend, each taken from the span, else its ancestors, else the resource."""

    budgets: dict[str, dict[BudgetName, Dollars]] = Field(default_factory=dict)
    """For a key of `group_by`, the USD that each of its values may spend in a calendar month."""

    _price_file: PriceFile | None = PrivateAttr(None)
    _newer_list: bytes | None = PrivateAttr(None)

    @property
    def newer_list(self) -> bytes | None:
        return self._newer_list

    @property
    def price_file(self) -> PriceFile | None:
        return self._price_file

    @field_validator("group_by")
    @classmethod
    def _labels_are_distinct(cls, keys: list[str]) -> list[str]:
        keys = list(dict.fromkeys(key.strip() for key in keys))
        taken = set(RESERVED_LABELS)
        for key in keys:
            if key != PROMPT_VERSION and label_of(key) in taken:
                raise ValueError(f"the cost metrics already have a label {label_of(key)}; remove {key}")
            taken.add(label_of(key))
        return keys

    @field_validator("budgets")
    @classmethod
    def _budgets_are_of_groups(
        cls, budgets: dict[str, dict[str, float]], info: ValidationInfo
    ) -> dict[str, dict[str, float]]:
        if ungrouped := [key for key in budgets if key not in info.data.get("group_by", budgets)]:
            raise ValueError(f"add {ungrouped[0]} to group_by, so that spend is attributed by it")
        if sum(map(len, budgets.values())) > MAX_VALUES_PER_LABEL:
            raise ValueError(f"there can be {MAX_VALUES_PER_LABEL} budgets")
        return budgets

    @model_validator(mode="after")
    def _load_prices(self) -> Self:
        if self.prices is not None and self._price_file is None:
            self._price_file = load_file(self.prices, PriceFile)
        if self.price_list is not None and self._newer_list is None:
            self._newer_list = read_price_list(self.price_list)
        return self
