"""The metrics of spend. Their labels depend on `group_by`."""

import functools
import re
from typing import NamedTuple

from collector_svc.metrics.meter import Family

DEFAULT_GROUP_BY = ("service.name",)
PROMPT_VERSION = "prompt.version"
_SOURCES = {
    "provider": "gen_ai.provider.name",
    "model": "gen_ai.response.model",
    "prompt_version": PROMPT_VERSION,
}
RESERVED_LABELS = (*_SOURCES, "token_type", "reason")


class Families(NamedTuple):
    cost: Family
    tokens: Family
    unpriced: Family


def label_of(key: str) -> str:
    label = re.sub(r"[^A-Za-z0-9]+", "_", key).strip("_")
    return label if label[:1].isalpha() else f"key_{label}"


@functools.lru_cache(16)  # a reload with the same keys goes on counting into the same families
def families_for(keys: tuple[str, ...]) -> Families:
    sources = _SOURCES | {label_of(key): key for key in keys}
    labels = tuple(sources)
    return Families(
        Family("collector_cost_usd_total", "counter", "Spend in USD, each call once.", labels, sources),
        Family(
            "collector_tokens_total",
            "counter",
            "Tokens, each call once. The types input, cache_read, cache_write and output do not overlap.",
            (*labels, "token_type"),
            sources,
        ),
        Family(
            "collector_unpriced_calls_total",
            "counter",
            "Calls whose cost is unknown, and so missing from the spend.",
            (*labels, "reason"),
            sources,
        ),
    )


FAMILIES = tuple(families_for(DEFAULT_GROUP_BY))
