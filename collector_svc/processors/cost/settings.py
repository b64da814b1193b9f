"""The `cost:` section of the config."""

import re
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from collector_svc.metrics.meter import MAX_LABEL_LENGTH, MAX_VALUES_PER_LABEL
from collector_svc.processors.cost.built_in import read_price_list
from collector_svc.processors.cost.families import DEFAULT_GROUP_BY, PROMPT_VERSION, RESERVED_LABELS, label_of
from collector_svc.processors.cost.price_file import PriceFile
from collector_svc.settings.types import ConfigPath, Names, Section
from collector_svc.settings.validation import load_file


def _dollars(given: object) -> object:
    if not isinstance(given, str | bool):
        return given
    text = str(given).strip().removeprefix("$").removesuffix("USD").strip()
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError("expected USD with no separator of thousands, like 1500 or 99.50")
    return text


Dollars = Annotated[float, BeforeValidator(_dollars), Field(gt=0)]
BudgetName = Annotated[str, Field(min_length=1, max_length=MAX_LABEL_LENGTH)]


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
