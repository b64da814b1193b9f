"""The `cost:` section of the config."""

from typing import Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from collector_svc.processors.cost.families import DEFAULT_GROUP_BY, PROMPT_VERSION, RESERVED_LABELS, label_of
from collector_svc.processors.cost.price_file import PriceFile
from collector_svc.settings.types import ConfigPath, Names, Section
from collector_svc.settings.validation import load_file


class CostSettings(Section):
    prices: ConfigPath | None = None
    """A YAML file of your own prices, which win over reported costs and the built-in list."""

    group_by: Names = Field(default=list(DEFAULT_GROUP_BY))
    """Attribute keys that label spend, each taken from the span, else its ancestors, else the resource."""

    _price_file: PriceFile | None = PrivateAttr(None)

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

    @model_validator(mode="after")
    def _load_prices(self) -> Self:
        if self.prices is not None and self._price_file is None:
            self._price_file = load_file(self.prices, PriceFile)
        return self
