"""The prices that ship with genai-prices. Nothing is downloaded."""

import datetime
from typing import Any

from collector_svc.genai.facts import PROVIDER_UNKNOWN, TIER_UNPRICED
from collector_svc.genai.units import MILLION
from collector_svc.processors.cost.rates import Price, make_rates
from collector_svc.processors.cost.sellers import Offer, Sellers

PRICED_TIERS = frozenset({"batch", "flex", "priority", "fast", "ultrafast"})  # never at the standard price

# For each of the list's prices: our unit, and how many of it the price is for.
LIST_UNITS = {
    "input_mtok": ("input", MILLION),
    "output_mtok": ("output", MILLION),
    "cache_read_mtok": ("cache_read", MILLION),
    "cache_write_mtok": ("cache_write", MILLION),
    "cache_write_1h_mtok": ("cache_write_1h", MILLION),
    "output_reasoning_mtok": ("reasoning", MILLION),
    "output_citation_mtok": ("citation", MILLION),
    "input_audio_mtok": ("input_audio", MILLION),
    "output_audio_mtok": ("output_audio", MILLION),
    "input_image_mtok": ("input_image", MILLION),
    "output_image_mtok": ("output_image", MILLION),
    "input_video_mtok": ("input_video", MILLION),
    "output_video_mtok": ("output_video", MILLION),
    "cache_audio_read_mtok": ("cache_read_audio", MILLION),
    "cache_image_read_mtok": ("cache_read_image", MILLION),
    "input_mchars": ("characters", MILLION),
    "input_text_messages_kcount": ("text_messages", 1000),
    "audio_hours": ("audio_seconds", 3600),
    "input_audio_hours": ("input_audio_seconds", 3600),
    "input_document_kpages": ("pages", 1000),
    "input_annotated_document_kpages": ("annotated_pages", 1000),
    "web_searches_kcount": ("web_searches", 1000),
    "storage_searches_kcount": ("file_searches", 1000),
}
_GROQ_LEAST_SECONDS = 10  # the list keeps this in its code, not its data


class BuiltInPrices:
    def __init__(self) -> None:
        import genai_prices
        from genai_prices.data import providers

        self.version = f"genai-prices:{genai_prices.__version__}"
        self._providers = providers
        self.sellers = Sellers(providers)

    def latest_change(self, today: datetime.date) -> datetime.date | None:
        """The list has no date of its own; it is at least as new as its latest dated price."""
        days = (
            getattr(price.constraint, "start_date", None)
            for provider in self._providers
            for model in provider.models
            if isinstance(model.prices, list)
            for price in model.prices
        )
        return max((day for day in days if day and day <= today), default=None)

    def price(self, offer: Offer, tier: str, moment: datetime.datetime) -> Price:
        model = offer.model
        context = {"processing": tier, "service_tier": tier, "speed": tier} if offer.is_sellers_own else {}
        prices, standard = model.get_prices(moment, context), model.get_prices(moment)
        rates = {key: rate for key in LIST_UNITS if (rate := getattr(prices, key)) is not None}
        starts = sorted({0, *(step.start for rate in rates.values() for step in getattr(rate, "tiers", ()))})
        tiers = tuple(make_rates(start, _in_our_units(rates, start)) for start in starts)
        doubt = TIER_UNPRICED if tier in PRICED_TIERS and prices == standard else ""
        return Price(
            model.id,
            self.version,
            False,
            tiers,
            float(prices.requests_kcount or 0) / 1000,
            PROVIDER_UNKNOWN if offer.is_a_guess else doubt,
            _GROQ_LEAST_SECONDS if offer.provider == "groq" else 0,
        )


def _in_our_units(rates: dict[str, Any], above: int) -> dict[str, float]:
    return {LIST_UNITS[key][0]: _rate_at(rate, above) / LIST_UNITS[key][1] for key, rate in rates.items()}


def _rate_at(rate: Any, above: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((step.price for step in reversed(rate.tiers) if step.start <= above), rate.base))
