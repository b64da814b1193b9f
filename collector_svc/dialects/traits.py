"""Reads what a span is: its kind, provider, models and other values that many spans share."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collector_svc.dialects import vocabulary
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.genai.coerce import as_flag, as_name, as_word
from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL, MODEL_KINDS, OTHER, POLICY, TOOL, Facts, Kind
from collector_svc.genai.fields import Layout
from collector_svc.otlp.values import Pair, Value

_WORD = re.compile(r"[a-z_]+")
_OF_A_CALL = ("provider", "response_model", "finish_reason", "agent")
_VERSIONED_ENUM = "finish_reason_"
# Providers count a prompt's tokens for nothing.
counts_tokens = re.compile(
    r"count[ _-]?tokens|responses[./]input_tokens|[./ ]tokenize\b", re.IGNORECASE
).search


class Traits(NamedTuple):
    """In the order of `Facts`."""

    kind: Kind
    genai: bool
    operation: str
    provider: str
    request_model: str
    response_model: str
    finish_reason: str
    service_tier: str
    tool: str
    agent: str
    prompt_version: str
    policy_decision: str
    policy_rule: str
    cache_hit: bool


class Description(NamedTuple):
    traits: Traits
    standard: dict[str, Value]  # the standard attributes that the span lacks for them
    address: str
    is_declared: bool  # whether the span says what it is
    is_no_call: bool  # whatever else it says


class _Values:
    def __init__(self, layout: Layout, encoded: tuple[Pair, ...]) -> None:
        self._locations = layout.locations
        self._by_position = dict(zip(layout.trait_positions, encoded, strict=True))

    def all(self, field: str) -> list[Value]:
        return [location.read(self._by_position) for location in self._locations.get(field, ())]

    def names(self, field: str) -> list[str]:
        return [name for name in map(as_name, self.all(field)) if name]

    def name(self, field: str) -> str:
        return next(iter(self.names(field)), "")


def read_traits(layout: Layout, encoded: tuple[Pair, ...], frameworks: re.Pattern[str]) -> Description:
    values = _Values(layout, encoded)
    request_model, response_model = values.name("request_model"), values.name("response_model")
    declared = _declared_kind(values)
    kind, operation = declared or _likely_kind(layout, values)
    if not declared:
        operation = values.name("operation") or operation
    if not request_model and not response_model and (kind != OTHER or layout.has_usage):
        request_model = values.name("plain_model")
    if kind == MODEL and "embed" in (request_model or response_model).lower():
        kind, operation = EMBEDDING, "embeddings"
    is_no_call = any(map(as_flag, values.all("not_a_call"))) or bool(counts_tokens(values.name("operation")))
    if is_no_call:
        kind = OTHER
    decision = as_word(values.name("policy_decision"))
    names_tool = kind in (TOOL, POLICY) or decision
    keys = (location.key for locations in layout.locations.values() for location in locations)
    genai = (
        kind != OTHER
        or declared is not None
        or layout.has_usage
        or any(key.startswith(("gen_ai.", "mcp.")) for key in keys)
    )
    providers = [name for name in values.names("provider") if not frameworks.match(name.lower())]
    traits = Traits(
        kind,
        genai,
        operation,
        provider_of(providers, request_model or response_model),
        request_model,
        response_model,
        finish_reason_of(values.all("finish_reason")),
        values.name("service_tier").lower(),
        values.name("tool") or values.name("entity") if names_tool else "",
        values.name("agent"),
        values.name("prompt_version"),
        vocabulary.DECISIONS.get(decision, decision),
        values.name("policy_rule"),
        any(map(as_flag, values.all("cache_hit"))),
    )
    address, port = values.name("server_address"), values.name("server_port")
    address = f"{address}:{port}" if port and address and ":" not in address else address
    return Description(traits, standard_attributes(traits, layout), address, declared is not None, is_no_call)


def _declared_kind(values: _Values) -> tuple[Kind, str] | None:
    meanings = [vocabulary.KINDS[word] for word in values.names("kind")]
    return next((meaning for meaning in meanings if meaning[0] != OTHER), meanings[0] if meanings else None)


def _likely_kind(layout: Layout, values: _Values) -> tuple[Kind, str]:
    """For a span that does not say what it is, or says it in words that are not known."""
    names_model = values.name("request_model") or values.name("response_model")
    if values.name("policy_decision") and not names_model and KEY_OF["tool"] not in layout.shape.positions:
        return POLICY, ""
    if values.name("tool") and not layout.has_usage:
        return TOOL, "execute_tool"
    if layout.has_usage and (names_model or values.name("plain_model") or layout.has_first_chunk):
        return MODEL, "chat"
    # A gateway may put the requested model on each of its spans.
    if names_model and "operation" not in layout.locations and any(map(values.name, _OF_A_CALL)):
        return (AGENT, "invoke_agent") if values.name("agent") else (MODEL, "chat")
    return OTHER, ""


def provider_of(claims: Sequence[str], model: str) -> str:
    if claims:
        claim = claims[0].lower()
        # Vercel's SDK appends the API, as in `openai.chat`.
        spellings = (claim, claim.rpartition(".")[0], claim.partition(".")[0])
        return next(filter(None, map(vocabulary.PROVIDERS.get, spellings)), claim)
    model = model.lower()
    if "/" in model and (routed := vocabulary.PROVIDERS.get(model.partition("/")[0])):
        return routed
    return next((maker for maker, pattern in vocabulary.MAKERS.items() if pattern.match(model)), "")


def finish_reason_of(values: Iterable[Value]) -> str:
    """Takes words, lists, lists written as text, and enums such as `FinishReason.MAX_TOKENS`."""
    text = " ".join(str(value)[:1024] for value in values if isinstance(value, str | list))
    words = _WORD.findall(text.lower().replace("-", "_").replace(_VERSIONED_ENUM, ""))
    # A response is `incomplete` for a reason, which wins where it is given too.
    reasons = {vocabulary.FINISH_REASONS.get(word) for word in words if word != "incomplete"}
    found = next((reason for reason in vocabulary.FINISH_ORDER if reason in reasons), "")
    return found or ("length" if "incomplete" in words else "")


def standard_attributes(traits: Traits | Facts, layout: Layout) -> dict[str, Value]:
    """Those that the layout lacks."""
    standard: dict[str, Value] = {"kind": traits.operation}
    if traits.genai:
        standard["agent"] = traits.agent
    if traits.kind == TOOL:
        standard["tool"] = traits.tool
    elif traits.kind in MODEL_KINDS:
        standard["provider"] = traits.provider
        standard["request_model"] = traits.request_model
        standard["response_model"] = traits.response_model
        standard["finish_reason"] = [traits.finish_reason] if traits.finish_reason else None
    has = layout.shape.positions
    return {KEY_OF[field]: value for field, value in standard.items() if value and KEY_OF[field] not in has}
