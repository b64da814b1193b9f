"""The price list of genai-prices: who served a call, and what that seller charges. Nothing is downloaded."""

import datetime
import hashlib
import ipaddress
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from collector_svc.dialects.vocabulary import BEDROCK_MODEL, CLOSED_MODEL, PROVIDERS
from collector_svc.genai.facts import DEFAULT_TIERS, Doubt
from collector_svc.genai.units import MILLION
from collector_svc.processors.cost.rates import Price, make_rates
from collector_svc.settings.yaml_file import read_source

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

SELF_HOSTED = "self_hosted"

# The list's ids for the standard provider names that differ from them. An id stands for the first of its names.
_LIST_IDS = {
    "aws.bedrock": "aws",
    "azure.ai.openai": "azure",
    "azure.ai.inference": "azure",
    "gcp.gen_ai": "google",
    "gcp.gemini": "google",
    "gcp.vertex_ai": "google",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}
_NAMES = {id_: name for name, id_ in reversed(_LIST_IDS.items())}
# Clients of these APIs write the API's name, whoever is at the other end.
_API_STYLES = ("", "openai", "anthropic")
# Their names come with their open weights wherever those are run.
_OPEN_MAKERS = frozenset({"google", "mistral", "deepseek", "meta", "moonshotai", "minimax", "zai", "cohere"})
_OWN_SERVERS = frozenset(
    {"ollama", "vllm", "sglang", "lm_studio", "lmstudio", "llama.cpp", "llamacpp", "tgi"}
)
_OLLAMA_PORT = "11434"
_ADDRESS = re.compile(r"(?:\w+://)?(?:[^/@]*@)?(\[[^\]]*\]|[^/:]*)(?::(\d+))?(/.*)?")
_PRIVATE_NAME = re.compile(r"[^.]*|.*\.(local|localhost|internal|svc|lan)")
_is_a_bedrock_id = re.compile(r"[\w.-]+(-v\d+|\d:\d+)(:\w+)*").fullmatch
_BEDROCK_REGION = re.compile(r"[a-z-]+\.[a-z]+\.")
_BEDROCK_WRAPPING = re.compile(r"^([a-z-]+\.)?[a-z0-9]+\.|-v\d+(:\w+)*$")


class Offer(NamedTuple):
    provider: str  # who served the call, by its standard name
    model: Any = None  # the list's entry, if it has one
    is_sellers_own: bool = False  # and not one that the seller's list borrows from the maker's
    doubt: str = ""  # why another entry may be the right one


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
            from genai_prices import __version__
            from genai_prices.data import providers

            self._providers, name = providers, __version__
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
            Doubt.TIER_UNPRICED: tier not in DEFAULT_TIERS and prices == standard,
            # A newer list may have a unit that is not counted here.
            Doubt.FEE_UNPRICED: len(rates) < len(given)
            or (_always_searches(model.id) and not per_call)
            or (per_call and offer.provider == "perplexity"),  # the list has the highest of its fees
        }
        doubt = offer.doubt or next((reason for reason, holds in doubts.items() if holds), "")
        least_seconds = _GROQ_LEAST_SECONDS if offer.provider == "groq" else 0
        return Price(model.id, self.version, False, tiers, per_call, doubt, least_seconds)


def _in_our_units(rates: dict[str, Any], above: int) -> dict[str, float]:
    return {LIST_UNITS[key][0]: _rate_at(rate, above) / LIST_UNITS[key][1] for key, rate in rates.items()}


def _rate_at(rate: Any, above: int) -> float:
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((step.price for step in reversed(rate.tiers) if step.start <= above), rate.base))


class Sellers:
    def __init__(self, providers: Sequence[Any]) -> None:
        self._all = list(providers)
        self._by_id = {provider.id: provider for provider in providers}

    def offer(self, claim: str, address: str, models: Sequence[str]) -> Offer:
        """`claim` is the provider that the library names, and `models` are its names for the model."""
        # A Bedrock id names the region, which sets the price; the model's own answer does not.
        names = sorted(models or [""], key=lambda name: not BEDROCK_MODEL.match(name.rpartition("/")[2]))
        offers = [self._offer(claim, address, name) for name in names]
        return next((offer for offer in offers if offer.model), offers[0])

    def _offer(self, claim: str, address: str, name: str) -> Offer:
        host, port, path = parts_of(address)
        route, _, rest = name.partition("/")
        routed = PROVIDERS.get(route, "") if rest else ""
        bare = name.rpartition("/")[2]
        is_closed = bool(CLOSED_MODEL.match(name) or CLOSED_MODEL.match(bare))
        if listed := self._at(f"https://{host}{path or '/'}"):
            provider = claim if self.named(claim) is listed else _NAMES.get(listed.id, listed.id)
            sellers = [(provider, name), (provider, rest)]
        elif own := _OWN_SERVERS.intersection((claim, routed)) or (port == _OLLAMA_PORT and {"ollama"}):
            return Offer(min(own))
        elif BEDROCK_MODEL.match(bare):
            provider, sellers = claim or "aws.bedrock", [("aws.bedrock", name)]
        else:
            # A host's own name for a model can look like a route, as `openai/gpt-oss-120b` does on Groq.
            sellers = [(claim, name)] if self._is_host(claim) else []
            sellers += [(routed, rest)] if self._is_host(routed) else []
            if not sellers and (is_closed or not host):
                sellers = [(each, rest or name) for each in (routed, claim) if each not in _API_STYLES]
            provider = sellers[0][0] if sellers else claim
        for seller, spelling in sellers:
            if offer := self._find(seller, spelling):
                return offer
        if is_closed or not (host or sellers):
            offer = next(filter(None, (self._find(maker, name) for maker in self._makers(name, claim))), None)
            if offer:
                doubt = offer.doubt if is_closed else Doubt.PROVIDER_UNKNOWN
                return offer._replace(provider=provider or offer.provider, doubt=doubt)
        return Offer(SELF_HOSTED if name and not (is_closed or sellers) and _is_private(host) else provider)

    def _at(self, url: str) -> Any:
        return next((each for each in self._all if re.match(each.api_pattern, url)), None)

    def named(self, provider: str) -> Any:
        alike = (each for each in self._all if each.provider_match and each.provider_match.is_match(provider))
        return self._by_id.get(_LIST_IDS.get(provider, provider)) or next(alike, None)

    def _is_host(self, provider: str) -> bool:
        """Whether the name is that of a seller of other people's models, listed or not."""
        return provider not in _API_STYLES and _LIST_IDS.get(provider, provider) not in _OPEN_MAKERS

    def _makers(self, name: str, claim: str) -> Iterator[str]:
        for each in self._all:
            if each.model_match and any(map(each.model_match.is_match, _spellings(name))):
                yield _NAMES.get(each.id, each.id)
        yield claim

    def _find(self, provider: str, name: str) -> Offer | None:
        if not (seller := self.named(provider)):
            return None
        spellings, bare = _spellings(name), name.rpartition("/")[2]
        if seller.id == "aws" and _is_a_bedrock_id(name):  # some libraries cut its region or its maker
            ids = (each.id.removeprefix("global.").removeprefix("regional.") for each in seller.models)
            makers = {each.partition(".")[0] for each in ids}
            whole = [name, *(f"{maker}.{name}" for maker in sorted(makers))]
            spellings += [*whole, *(f"us.{each}" for each in whole)]
        for spelling in spellings:
            if model := seller.find_model(spelling, all_providers=self._all):
                in_all = model.id.replace("regional.", "global.")
                anywhere = in_all != model.id and seller.find_model(in_all)
                is_unclear = anywhere and anywhere.prices != model.prices and not _BEDROCK_REGION.match(bare)
                is_own = any(model is each for each in seller.models)
                return Offer(provider, model, is_own, Doubt.REGION_UNPRICED if is_unclear else "")
        return None


def parts_of(address: str) -> tuple[str, ...]:
    """The host, the port and the path."""
    parts = _ADDRESS.fullmatch(address.lower())
    return parts.groups("") if parts else ("", "", "")


def _spellings(name: str) -> list[str]:
    # Vertex paths and Bedrock ARNs end in the model's id.
    bare = name.rpartition("/")[2]
    found = [name, name.partition("/")[2], bare, bare.replace("@", "-"), bare.partition("@")[0]]
    if BEDROCK_MODEL.match(bare):
        found.append(_BEDROCK_WRAPPING.sub("", bare))
    return list(filter(None, dict.fromkeys(found)))


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host.strip("[]")).is_global
    except ValueError:
        return bool(host and _PRIVATE_NAME.fullmatch(host))
