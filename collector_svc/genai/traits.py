"""Reads what a span is: its kind, provider, models and other values that many spans share."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from collector_svc.genai import vocabulary
from collector_svc.genai.coerce import as_flag, as_name, as_word
from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL, MODEL_KINDS, OTHER, POLICY, TOOL, Kind
from collector_svc.genai.layout import Layout
from collector_svc.otlp.values import Value, decode_value

_WORD = re.compile(r"[a-z_]+")
_VERSIONED_ENUM = "finish_reason_"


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


class _Values:
    def __init__(self, layout: Layout, encoded: tuple[bytes, ...]) -> None:
        self.by_field: dict[str, list[Value]] = {}
        self.by_key: dict[str, Value] = {}
        for (field, key), value in zip(layout.trait_fields, map(decode_value, encoded), strict=True):
            self.by_field.setdefault(field, []).append(value)
            self.by_key[key] = value

    def names(self, field: str) -> list[str]:
        return [name for name in map(as_name, self.by_field.get(field, ())) if name]

    def name(self, field: str) -> str:
        return next(iter(self.names(field)), "")


def read_traits(
    layout: Layout, encoded: tuple[bytes, ...], own_kinds: dict[str, tuple[Kind, str]]
) -> tuple[Traits, dict[str, Value]]:
    """The traits, and the standard attributes that the span lacks for them."""
    values = _Values(layout, encoded)
    request_model, response_model = values.name("request_model"), values.name("response_model")
    declared = _declared_kind(values, own_kinds)
    kind, operation = declared or _likely_kind(layout, values)
    if not declared and (custom := as_name(values.by_key.get("gen_ai.operation.name"))):
        operation = custom
    if not request_model and not response_model and (kind != OTHER or layout.has_usage):
        request_model = values.name("plain_model")
    if kind == MODEL and "embed" in (request_model or response_model).lower():
        kind, operation = EMBEDDING, "embeddings"
    if values.name("tool") == vocabulary.MERGED_TOOLS:
        kind = OTHER
    decision = as_word(values.name("policy_decision"))
    names_tool = kind in (TOOL, POLICY) or decision
    genai = (
        kind != OTHER
        or declared is not None
        or layout.has_usage
        or any(key.startswith(("gen_ai.", "mcp.")) for key in layout.keys)
    )
    traits = Traits(
        kind,
        genai,
        operation,
        provider_of(values.names("provider"), request_model or response_model),
        request_model,
        response_model,
        finish_reason_of(values.by_field.get("finish_reason", ())),
        values.name("service_tier").lower(),
        values.name("tool") or values.name("entity") if names_tool else "",
        values.name("agent"),
        values.name("prompt_version"),
        vocabulary.DECISIONS.get(decision, decision),
        values.name("policy_rule"),
        any(map(as_flag, values.by_field.get("cache_hit", ()))),
    )
    standard = _standard_attributes(traits)
    return traits, {key: value for key, value in standard.items() if value and key not in layout.keys}


def _declared_kind(values: _Values, own_kinds: dict[str, tuple[Kind, str]]) -> tuple[Kind, str] | None:
    words = [name.lower() for name in values.names("kind")]
    meanings = [found for word in words if (found := own_kinds.get(word) or vocabulary.OPERATIONS.get(word))]
    return next((meaning for meaning in meanings if meaning[0] != OTHER), meanings[0] if meanings else None)


def _likely_kind(layout: Layout, values: _Values) -> tuple[Kind, str]:
    """For a span that does not say what it is, or says it in words that are not known."""
    names_model = values.name("request_model") or values.name("response_model")
    if values.name("policy_decision") and not names_model and "gen_ai.tool.name" not in values.by_key:
        return POLICY, ""
    if values.name("tool") and not layout.has_usage:
        return TOOL, "execute_tool"
    if layout.has_usage and (names_model or values.name("plain_model") or layout.has_first_chunk):
        return MODEL, "chat"
    if names_model and "gen_ai.operation.name" not in values.by_key:
        return (AGENT, "invoke_agent") if values.name("agent") else (MODEL, "chat")
    return OTHER, ""


def provider_of(claims: Iterable[str], model: str) -> str:
    for claim in claims:
        claim = claim.lower()
        if not vocabulary.FRAMEWORKS.match(claim):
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


def _standard_attributes(traits: Traits) -> dict[str, Value]:
    standard: dict[str, Value] = {"gen_ai.operation.name": traits.operation}
    if traits.genai:
        standard["gen_ai.agent.name"] = traits.agent
    if traits.kind == TOOL:
        standard["gen_ai.tool.name"] = traits.tool
    elif traits.kind in MODEL_KINDS:
        standard["gen_ai.provider.name"] = traits.provider
        standard["gen_ai.request.model"] = traits.request_model
        standard["gen_ai.response.model"] = traits.response_model
        standard["gen_ai.response.finish_reasons"] = [traits.finish_reason] if traits.finish_reason else None
    return standard
