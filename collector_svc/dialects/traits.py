"""Reads what a span is: its kind, provider, models and other values that many spans share."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collector_svc.dialects import vocabulary
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.genai.coerce import as_flag, as_word
from collector_svc.genai.facts import AGENT, EMBEDDING, MODEL, MODEL_KINDS, OTHER, POLICY, TOOL, Facts, Kind
from collector_svc.genai.fields import TRAITS, Fields, Layout
from collector_svc.otlp.values import Pair, Value

_WORD = re.compile(r"[a-z_]+")
_OF_A_CALL = ("provider", "response_model", "finish_reason", "agent")
_VERSIONED_ENUM = "finish_reason_"
# Providers count a prompt's tokens for nothing.
counts_tokens = re.compile(
    r"count[ _-]?tokens|responses[./]input_tokens|[./ ]tokenize\b", re.IGNORECASE
).search


class Description(NamedTuple):
    facts: Facts  # shared by many spans, so each takes a copy and gives it its ids and times
    standard: dict[str, Value]  # the standard attributes that the span lacks for them
    address: str
    is_declared: bool  # whether the span says what it is
    is_no_call: bool  # whatever else it says


def read_traits(layout: Layout, encoded: tuple[Pair, ...], frameworks: re.Pattern[str]) -> Description:
    """`encoded` holds only the pairs that `layout.pick_traits` picks, so that the result can be cached by them."""
    given = dict(zip(layout.trait_positions, encoded, strict=True))
    fields = Fields(layout, [given.get(position, b"") for position in range(len(layout.shape.keys))])
    first = dict.fromkeys(TRAITS, "")  # each field's most trusted value
    first |= {
        field: names[0] for field in TRAITS if field in layout.locations and (names := fields.names(field))
    }
    facts = Facts(
        b"", b"", 0, 0, request_model=first["request_model"], response_model=first["response_model"]
    )
    declared = _declared_kind(fields)
    facts.kind, facts.operation = declared or _likely_kind(layout, first)
    if not declared:
        facts.operation = first["operation"] or facts.operation
    if not facts.model and (facts.kind != OTHER or layout.has_usage):
        facts.request_model = first["plain_model"]
    model = facts.request_model or facts.response_model
    if facts.kind == MODEL and "embed" in model.lower():
        facts.kind, facts.operation = EMBEDDING, "embeddings"
    is_no_call = any(map(as_flag, fields.read_all("not_a_call"))) or bool(counts_tokens(first["operation"]))
    if is_no_call:
        facts.kind = OTHER
    keys = (location.key for locations in layout.locations.values() for location in locations)
    has_genai_key = any(key.startswith(("gen_ai.", "mcp.")) for key in keys)
    facts.genai = facts.kind != OTHER or declared is not None or layout.has_usage or has_genai_key
    providers = [name for name in fields.names("provider") if not frameworks.match(name.lower())]
    facts.provider = provider_of(providers, model)
    facts.finish_reason = finish_reason_of(fields.read_all("finish_reason"))
    facts.service_tier = first["service_tier"].lower()
    facts.agent, facts.prompt_version = first["agent"], first["prompt_version"]
    facts.cache_hit = any(map(as_flag, fields.read_all("cache_hit")))
    decision = as_word(first["policy_decision"])
    facts.policy_decision, facts.policy_rule = (
        vocabulary.DECISIONS.get(decision, decision),
        first["policy_rule"],
    )
    if facts.kind in (TOOL, POLICY) or decision:
        facts.tool = first["tool"] or first["entity"]
    address, port = first["server_address"], first["server_port"]
    address = f"{address}:{port}" if port and address and ":" not in address else address
    return Description(facts, standard_attributes(facts, layout), address, declared is not None, is_no_call)


def _declared_kind(fields: Fields) -> tuple[Kind, str] | None:
    meanings = [vocabulary.KINDS[word] for word in fields.names("kind")]
    return next((meaning for meaning in meanings if meaning[0] != OTHER), meanings[0] if meanings else None)


def _likely_kind(layout: Layout, first: dict[str, str]) -> tuple[Kind, str]:
    """For a span that does not say what it is, or says it in words that are not known."""
    names_model = first["request_model"] or first["response_model"]
    if first["policy_decision"] and not names_model and KEY_OF["tool"] not in layout.shape.positions:
        return POLICY, ""
    if first["tool"] and not layout.has_usage:
        return TOOL, "execute_tool"
    if layout.has_usage and (names_model or first["plain_model"] or layout.has_first_chunk):
        return MODEL, "chat"
    # A gateway may put the requested model on each of its spans.
    if names_model and "operation" not in layout.locations and any(first[field] for field in _OF_A_CALL):
        return (AGENT, "invoke_agent") if first["agent"] else (MODEL, "chat")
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
    text = " ".join(str(value)[:1024] for value in values if isinstance(value, (str, list)))
    words = _WORD.findall(text.lower().replace("-", "_").replace(_VERSIONED_ENUM, ""))
    # A response is `incomplete` for a reason, which wins where it is given too.
    reasons = {vocabulary.FINISH_REASONS.get(word) for word in words if word != "incomplete"}
    found = next((reason for reason in vocabulary.FINISH_ORDER if reason in reasons), "")
    return found or ("length" if "incomplete" in words else "")


def standard_attributes(facts: Facts, layout: Layout) -> dict[str, Value]:
    """Those that the layout lacks."""
    standard: dict[str, Value] = {"kind": facts.operation}
    if facts.genai:
        standard["agent"] = facts.agent
    if facts.kind == TOOL:
        standard["tool"] = facts.tool
    elif facts.kind in MODEL_KINDS:
        standard["provider"] = facts.provider
        standard["request_model"] = facts.request_model
        standard["response_model"] = facts.response_model
        standard["finish_reason"] = [facts.finish_reason] if facts.finish_reason else None
    has = layout.shape.positions
    return {KEY_OF[field]: value for field, value in standard.items() if value and KEY_OF[field] not in has}
