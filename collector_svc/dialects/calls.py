"""Reads what a span or a log record says of a model call."""

import re

from collector_svc.dialects.agreement import agree, complete
from collector_svc.dialects.declared_usage import (
    believable_cost,
    declared_objects,
    read_reported_cost,
    read_usage,
)
from collector_svc.dialects.discovery import BODY, Found, as_one, find_calls
from collector_svc.dialects.endings import finish_reason_in_responses
from collector_svc.dialects.model_names import named_model
from collector_svc.dialects.traits import counts_tokens, finish_reason_of, provider_of
from collector_svc.dialects.vocabulary import KIND_WORDS
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import AGENT, ESTIMATES, FOUND, INFERRED, MODEL_KINDS, OTHER, Facts
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.records import CLIENT_KIND, SERVER_KIND
from collector_svc.otlp.values import Value

MAX_ID_BYTES = 96

_NO_ID = ("None", "null", "unknown", "<not specified>", REDACTED)
_MODEL_PARAMETER = re.compile(r'"model(?:_name|_id)?": ?"([\w./:@-]{1,200})"', re.ASCII)
# `messages` and `responses` are common words, so they count only at the hosts that made them an API.
_MODEL_ENDPOINT = re.compile(
    rb"(?:/chat/completions|/v1/(?:completions|embeddings)|:(?:stream)?[gG]enerateContent|:embedContent"
    rb"|/model/[^/]+/(?:invoke|converse)[\w-]*|api\.anthropic\.com/v1/messages|api\.openai\.com/v1/responses)(?:$|\?)"
).search
_EMBEDS = {"embedding": "embed"}  # stands in for a model's name that is not given
_DEFAULT_TIERS = ("", "auto", "default", "standard")


def as_id(value: Value) -> bytes:
    """Of a long id only the end is kept, which is where ids differ."""
    text = "" if value is None else str(value).strip('"')
    return b"" if text in _NO_ID else text.encode()[-MAX_ID_BYTES:]


def read_call(span: Span, is_declared: bool, body: Value = None) -> None:
    """Fills in the usage and the model. On a span that is not known for a call, it sets `evidence` too."""
    facts, fields, layout = span.facts, span.fields, span.fields.layout
    is_call = facts.kind in MODEL_KINDS
    if is_call and not facts.request_model:
        found = next(filter(None, map(_MODEL_PARAMETER.search, fields.texts("parameters"))), None)
        facts.request_model = found[1] if found else ""
    if layout.has_usage:
        facts.usage, facts.doubt = read_usage(fields, facts.model or _EMBEDS.get(facts.kind, ""))
    if "cost" in layout.locations:
        facts.reported_cost = read_reported_cost(fields, span.attributes)
    if "usage" in layout.locations and facts.usage:
        for _, each in declared_objects(fields):
            _take_details(
                facts, as_name(each.details.get("speed")), believable_cost(each.details.get("cost"))
            )
    is_known = is_call or facts.usage is not None or facts.reported_cost is not None
    if (layout.may_hold_usage or span.events or body) and (is_known or facts.kind in (OTHER, AGENT)):
        _search(span, is_known, is_declared, body)
    if not facts.model and (facts.kind in (OTHER, AGENT) or is_known):
        facts.request_model = named_model(span, is_call or facts.usage is not None)
    if not is_known and facts.usage is None:
        if facts.kind == OTHER and not is_declared and not facts.failure and _looks_like_a_call(span):
            facts.evidence = FOUND
    elif (facts.usage is None or not facts.usage.output) and _only_counts_tokens(span):
        facts.kind, facts.usage, facts.evidence = OTHER, None, ""
    if (upstream := as_name(fields.read("estimated"))) in ESTIMATES:
        facts.doubt = upstream
    if is_call and not (facts.finish_reason or layout.has_answer) and "response" in layout.locations:
        facts.finish_reason = finish_reason_in_responses(span)
    if facts.model and not facts.provider:
        facts.provider = provider_of((), facts.model)


def _search(span: Span, is_known: bool, is_declared: bool, body: Value) -> None:
    facts = span.facts
    model = facts.model or named_model(span, False) or _EMBEDS.get(facts.kind, "")
    calls = find_calls(span, model, None if facts.doubt or not facts.model else facts.usage, body)
    if not calls:
        return
    if usage := facts.usage:
        found = next((each for each in (*calls, as_one(calls)) if agree(usage, each.usage)), None)
        if found:
            complete(usage, found.usage)
        elif facts.kind in MODEL_KINDS and len(calls) == 1 and calls[0].response_id and calls[0].model:
            # The provider's own response knows better than a library that counted a stream's chunks.
            found = calls[0]
            facts.usage = found.usage
        else:
            return
        facts.doubt = found.doubt and facts.doubt
    else:
        found = as_one(calls)
        facts.usage, facts.doubt = found.usage, found.doubt
        facts.call_id = facts.call_id or as_id(found.response_id or None)
        facts.finish_reason = facts.finish_reason or finish_reason_of([found.finish_reason])
        facts.response_model = facts.response_model or found.model
        if not is_known:
            facts.evidence = FOUND
            # A step that says it is no call, or a line of text, may be telling of a call that is counted elsewhere.
            if is_declared or (isinstance(body, str) and _is_from_body(found)):
                facts.doubt = INFERRED
    facts.request_model = facts.request_model or ("" if facts.model else found.model)
    _take_details(facts, found.service_tier, found.cost)


def _is_from_body(found: Found) -> bool:
    return any(source.startswith(BODY) for source in found.sources.values())


def _take_details(facts: Facts, tier: str, cost: float | None) -> None:
    if facts.service_tier in _DEFAULT_TIERS and tier not in _DEFAULT_TIERS:
        facts.service_tier = tier
    facts.reported_cost = facts.reported_cost or cost


def _looks_like_a_call(span: Span) -> bool:
    if span.facts.model:
        return span.kind != SERVER_KIND
    if any(
        KIND_WORDS.get(as_name(word).lower()) in MODEL_KINDS for word in span.fields.read_all("kind_hint")
    ):
        return True
    urls = span.fields.layout.locations.get("url", ()) if span.kind == CLIENT_KIND else ()
    return any(_MODEL_ENDPOINT(span.fields.pairs[each.position]) for each in urls)


def _only_counts_tokens(span: Span) -> bool:
    return any(counts_tokens(as_name(text)) for text in (span.name, *span.fields.read_all("url")))
