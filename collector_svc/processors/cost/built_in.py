"""The prices that ship with genai-prices, or a newer list of theirs. Nothing is downloaded."""

import datetime
import hashlib
import json
import re
from pathlib import Path
from typing import Any

from collector_svc.genai.facts import DEFAULT_TIERS, FEE_UNPRICED, PROVIDER_UNKNOWN, TIER_UNPRICED
from collector_svc.genai.units import MILLION
from collector_svc.processors.cost.rates import Price, make_rates
from collector_svc.processors.cost.sellers import Offer, Sellers
from collector_svc.settings.sources import read_source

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
_is_free = re.compile(r"free|moderation").search  # any other entry with no prices may have been delisted
_always_searches = re.compile(r"(?<!re)search").search
# Prices are often dated in the future, but a note of what was seen is not.
_SEEN_ON = re.compile(
    r"(?i)\b(?:verified|checked|released|read)\b[^.;]{0,80}?(20\d\d-(?:0\d|1[0-2])-[0-3]\d)"
).findall


def read_price_list(path: Path) -> bytes:
    """Raises ValueError unless it is a list that the installed genai-prices can read."""
    content = read_source(path)
    try:
        patterns = [re.compile(each.api_pattern) for each in _providers_in(content)]
        if not patterns or re.search(rb'(?:mtok|kcount|"price|"base)": ?-', content):
            raise ValueError
    except (ValueError, re.error, KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError(
            f"{path} is not a price list that this genai-prices can read; expected its data.json"
        ) from None
    return content


def _providers_in(content: bytes) -> list[Any]:
    # The package reads a list only by fetching it, so this is the function that it uses then.
    from genai_prices.types import _providers_from_raw
    from genai_prices.units import UnitRegistry

    data = json.loads(content)
    if isinstance(data, list):
        return _providers_from_raw(data)
    return _providers_from_raw(data["providers"], UnitRegistry(data["units"]))


class BuiltInPrices:
    def __init__(self, newer: bytes | None = None) -> None:
        if newer:
            self._providers, name = _providers_in(newer), hashlib.sha256(newer).hexdigest()[:8]
        else:
            from genai_prices import __version__ as name
            from genai_prices.data import providers

            self._providers = providers
        self.version = f"genai-prices:{name}"
        self.sellers = Sellers(self._providers)

    def day(self) -> str:
        """The list has no date of its own, so this is the last on which it says that a price was checked."""
        holders = (each for provider in self._providers for each in (provider, *provider.models))
        return max((day for each in holders for day in _SEEN_ON(each.price_comments or "")), default="")

    def price(self, offer: Offer, tier: str, moment: datetime.datetime) -> Price | None:
        model = offer.model
        context = {"processing": tier, "service_tier": tier, "speed": tier} if offer.is_sellers_own else {}
        prices, standard = model.get_prices(moment, context), model.get_prices(moment)
        given = {key: rate for key, rate in vars(prices).items() if rate is not None and key[0] != "_"}
        if not given and not _is_free(model.id):
            return None
        per_call = float(given.pop("requests_kcount", 0)) / 1000
        rates = {key: rate for key, rate in given.items() if key in LIST_UNITS}
        starts = sorted({0, *(step.start for rate in rates.values() for step in getattr(rate, "tiers", ()))})
        tiers = tuple(make_rates(start, _in_our_units(rates, start)) for start in starts)
        doubts = {
            PROVIDER_UNKNOWN: offer.is_a_guess,
            TIER_UNPRICED: tier not in DEFAULT_TIERS and prices == standard,
            # A newer list may have a unit that is not counted here.
            FEE_UNPRICED: len(rates) < len(given)
            or (_always_searches(model.id) and not per_call)
            or (per_call and offer.provider == "perplexity"),  # the list has the highest of its fees
        }
        doubt = next((reason for reason, holds in doubts.items() if holds), "")
        least_seconds = _GROQ_LEAST_SECONDS if offer.provider == "groq" else 0
        return Price(model.id, self.version, False, tiers, per_call, doubt, least_seconds)


def _in_our_units(rates: dict[str, Any], above: int) -> dict[str, float]:
    return {LIST_UNITS[key][0]: _rate_at(rate, above) / LIST_UNITS[key][1] for key, rate in rates.items()}


def _rate_at(rate: Any, above: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((step.price for step in reversed(rate.tiers) if step.start <= above), rate.base))
