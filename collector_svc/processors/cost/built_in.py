"""The prices that ship with genai-prices. Nothing is downloaded."""

import datetime
import re
from typing import Any

from collector_svc.cache import Cache
from collector_svc.dialects.vocabulary import BEDROCK_MODEL, PROVIDERS
from collector_svc.processors.cost.rates import Price, make_rates

MAX_CACHED_MODELS = 2048

# The list's ids for the standard provider names that differ from them.
_LIST_IDS = {
    "aws.bedrock": "aws",
    "azure.ai.openai": "azure",
    "azure.ai.inference": "azure",
    "gcp.gemini": "google",
    "gcp.vertex_ai": "google",
    "gcp.gen_ai": "google",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}
# A maker's prices say nothing of what its open weights cost on your own machines.
_SELF_HOSTED = frozenset(
    {"ollama", "vllm", "sglang", "lm_studio", "lmstudio", "llama.cpp", "llamacpp", "tgi"}
)
_RATE_NAMES = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "cache_write_1h",
    "output_reasoning_mtok": "reasoning",
    "input_audio_mtok": "input_audio",
    "output_audio_mtok": "output_audio",
}
_BEDROCK_WRAPPING = re.compile(r"^([a-z-]+\.)?[a-z0-9]+\.|-v\d+(:\w+)*$")


class BuiltInPrices:
    def __init__(self) -> None:
        import genai_prices
        from genai_prices.data import providers

        self.version = f"genai-prices:{genai_prices.__version__}"
        self._providers: dict[str, Any] = {provider.id: provider for provider in providers}
        self._models = Cache(self._find_model, MAX_CACHED_MODELS)

    def latest_change(self, today: datetime.date) -> datetime.date | None:
        """The list has no date of its own; it is at least as new as its latest dated price."""
        days = (
            getattr(price.constraint, "start_date", None)
            for provider in self._providers.values()
            for model in provider.models
            if isinstance(model.prices, list)
            for price in model.prices
        )
        return max((day for day in days if day and day <= today), default=None)

    def find(self, provider: str, models: list[str], tier: str, moment: datetime.datetime) -> Price | None:
        # A Bedrock id names the region, which sets the price; the model's own answer does not.
        names = sorted(models, key=lambda name: not BEDROCK_MODEL.match(name.rpartition("/")[2]))
        model = next(filter(None, (self._models[provider, name] for name in names)), None)
        if model is None:
            return None
        context = {"processing": "batch"} if tier == "batch" else {"service_tier": tier} if tier else None
        prices = model.get_prices(moment, context)
        rates = {
            name: rate for key, name in _RATE_NAMES.items() if (rate := getattr(prices, key)) is not None
        }
        if "input" not in rates:
            return None  # not sold by the token
        starts = sorted({0, *(step.start for rate in rates.values() for step in getattr(rate, "tiers", ()))})
        tiers = (make_rates(at, {name: _rate_at(rate, at) for name, rate in rates.items()}) for at in starts)
        return Price(model.id, self.version, False, tuple(tiers), float(prices.requests_kcount or 0) / 1000)

    def _find_model(self, key: tuple[str, str]) -> Any:
        provider, name = key
        route, _, rest = name.partition("/")
        if rest and route in PROVIDERS and provider != "openrouter":
            provider, name = PROVIDERS[route], rest
        if provider in _SELF_HOSTED:
            return None
        # Vertex paths and Bedrock ARNs end in the model's id.
        bare = name.rpartition("/")[2]
        spellings = [name, bare, bare.replace("@", "-"), bare.partition("@")[0]]
        if BEDROCK_MODEL.match(bare):
            provider = "aws.bedrock"
            spellings.append(_BEDROCK_WRAPPING.sub("", bare))
        everyone = list(self._providers.values())
        host = self._providers.get(_LIST_IDS.get(provider, provider))
        # The provider attribute may name only the API's style, so the model's maker is asked next.
        makers = [each for each in everyone if each.model_match and each.model_match.is_match(spellings[-1])]
        for seller in filter(None, [host, *makers]):
            for spelling in dict.fromkeys(spellings):
                if model := seller.find_model(spelling, all_providers=everyone):
                    return model
        return None


def _rate_at(rate: Any, above: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((step.price for step in reversed(rate.tiers) if step.start <= above), rate.base))
