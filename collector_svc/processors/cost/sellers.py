"""Works out who served a call, and finds the model in that seller's part of the built-in list."""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from collector_svc.dialects.vocabulary import BEDROCK_MODEL, CLOSED_MODEL, PROVIDERS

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
_BEDROCK_WRAPPING = re.compile(r"^([a-z-]+\.)?[a-z0-9]+\.|-v\d+(:\w+)*$")


class Offer(NamedTuple):
    provider: str  # who served the call, by its standard name
    model: Any = None  # the list's entry, if it has one
    is_sellers_own: bool = False  # and not one that the seller's list borrows from the maker's
    is_a_guess: bool = False  # nothing says that the model's maker served it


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
                return offer._replace(provider=provider or offer.provider, is_a_guess=not is_closed)
        return Offer(SELF_HOSTED if name and not (is_closed or sellers) and _is_private(host) else provider)

    def _at(self, url: str) -> Any:
        return next((each for each in self._all if re.match(each.api_pattern, url)), None)

    def named(self, provider: str) -> Any:
        return self._by_id.get(_LIST_IDS.get(provider, provider)) or next(
            (each for each in self._all if each.provider_match and each.provider_match.is_match(provider)),
            None,
        )

    def _is_host(self, provider: str) -> bool:
        """Whether the name is that of a seller of other people's models, listed or not."""
        return provider not in _API_STYLES and _LIST_IDS.get(provider, provider) not in _OPEN_MAKERS

    def _makers(self, name: str, claim: str) -> Iterator[str]:
        for each in self._all:
            if each.model_match and any(map(each.model_match.is_match, _spellings(name))):
                yield _NAMES.get(each.id, each.id)
        yield claim

    def _find(self, provider: str, name: str) -> Offer | None:
        seller = self.named(provider)
        if seller:
            for spelling in _spellings(name):
                if model := seller.find_model(spelling, all_providers=self._all):
                    return Offer(provider, model, any(model is each for each in seller.models))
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
