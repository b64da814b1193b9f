"""Reads what a span or a log record says of a model call."""

import re

from collector_svc.dialects.agreement import agree, complete, joint_doubt
from collector_svc.dialects.declared_usage import read_reported_cost
from collector_svc.dialects.discovery import BODY, Found, as_one, declared_call, find_calls
from collector_svc.dialects.model_names import named_model
from collector_svc.dialects.responses import finish_reason_in_responses, note_extras
from collector_svc.dialects.traits import counts_tokens, finish_reason_of, provider_of
from collector_svc.dialects.vocabulary import KIND_WORDS
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import (
    AGENT,
    COUNT_MISSING,
    COUNTS_DIFFER,
    DEFAULT_TIERS,
    EMBEDDING,
    ESTIMATES,
    FOUND,
    INFERRED,
    MODEL_KINDS,
    OTHER,
    OWN_COUNTS,
    UNREAD,
    Facts,
)
from collector_svc.genai.span import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.records import CLIENT_KIND, SERVER_KIND
from collector_svc.otlp.values import Value

MAX_ID_BYTES = 96
LARGEST_CALL = 4_000_000  # tokens, for a record that does not say that it is a call

_NO_ID = ("None", "null", "unknown", "<not specified>", REDACTED)
_MODEL_PARAMETER = re.compile(r'"model(?:_name|_id)?": ?"([\w./:@-]{1,200})"', re.ASCII)
# `messages` and `chat` are common words, so they count only at the hosts that made them an API.
_MODEL_ENDPOINT = re.compile(
    rb"(?:/chat/completions|/v1/(?:completions|responses|embeddings|images/(?:generations|edits)|audio/(?:speech|trans\w+))"
    rb"|:(?:stream)?(?:[gG]enerateContent|[rR]awPredict)|:(?:embedContent|batchEmbedContents)"
    rb"|/model/[^/]+/(?:invoke|converse)[\w-]*|/openai/(?:[^?]*/)?(?:responses|embeddings)"
    rb"|api\.(?:anthropic|openai|cohere)\.(?:com|ai)/v\d/(?:messages|chat|embed|rerank))(?:$|\?)"
).search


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
    if "cost" in layout.locations:
        facts.reported_cost = read_reported_cost(fields, span.attributes)
    if layout.has_usage and (own := declared_call(fields, _model_and_kind(facts, facts.model))):
        facts.usage, facts.doubt = own.usage, own.doubt
        _take_details(facts, own)
        if not is_call and is_declared and (response_id := as_id(fields.read("response_id"))):
            facts.call_id, facts.doubt = response_id, INFERRED  # it reads a response back
    is_known = is_call or facts.usage is not None or facts.reported_cost is not None
    if (layout.may_hold_usage or span.events or body) and (is_known or facts.kind in (OTHER, AGENT)):
        _search(span, is_known, is_declared, body)
    if not facts.model and (facts.kind in (OTHER, AGENT) or is_known):
        facts.request_model = named_model(span, is_call or facts.usage is not None)
    if not is_known and facts.usage is None:
        if facts.kind == OTHER and not is_declared and not facts.failure and _looks_like_a_call(span):
            facts.evidence = FOUND
    elif not (facts.usage and facts.usage.output) and counts_tokens(f"{span.name} {fields.texts('url')}"):
        facts.kind, facts.usage, facts.evidence = OTHER, None, ""
    elif facts.doubt == COUNT_MISSING and is_call and not (is_declared or facts.evidence):
        facts.evidence = FOUND  # as a step that measures a prompt before it is sent would be
    if facts.usage and "response" in layout.locations:
        note_extras(span, facts.usage)
    if (upstream := as_name(fields.read("estimated"))) in ESTIMATES:
        facts.doubt = upstream
    if is_call and not (facts.finish_reason or layout.has_answer) and "response" in layout.locations:
        facts.finish_reason = finish_reason_in_responses(span)
    if facts.model and not facts.provider:
        facts.provider = provider_of((), facts.model)


def _search(span: Span, is_known: bool, is_declared: bool, body: Value) -> None:
    facts = span.facts
    model = _model_and_kind(facts, facts.model or named_model(span, False))
    is_settled = facts.model and not facts.doubt and facts.service_tier in DEFAULT_TIERS
    calls = find_calls(span, model, facts.usage if is_settled else None, body)
    if calls and not is_known and (given := "".join(span.fields.texts("input"))):
        calls = [each for each in calls if not _is_among(each, given)]
    if not calls or not (is_known or _may_be_one_call(span, calls)):
        return
    if usage := facts.usage:
        found = next((each for each in (*calls, as_one(calls)) if agree(usage, each.usage)), None)
        if found:
            complete(usage, found.usage)
        elif facts.doubt == OWN_COUNTS and len(calls) == 1:
            found = calls[0]
            facts.usage = found.usage
        else:
            # Smaller counts are those of one chunk or one round. Larger ones may only be quoted.
            if any((each.response_id or each.model) and each.usage.input > usage.input for each in calls):
                facts.doubt = COUNTS_DIFFER
            elif any(each.doubt == UNREAD for each in calls):
                facts.doubt = UNREAD
            return
        facts.doubt = joint_doubt(facts.doubt, found.doubt)
    else:
        found = as_one(calls)
        facts.usage, facts.doubt = found.usage, found.doubt
        facts.call_id = facts.call_id or as_id(found.response_id or None)
        facts.finish_reason = facts.finish_reason or finish_reason_of([found.finish_reason])
        facts.response_model = facts.response_model or found.model
        if not is_known:
            facts.evidence = FOUND
            # A step that says it is no call, or a line of text, may be telling of a call that is counted elsewhere.
            is_in_text = isinstance(body, str) and any(
                each.startswith(BODY) for each in found.sources.values()
            )
            if is_declared or span.kind == SERVER_KIND or is_in_text:
                facts.doubt = INFERRED
    facts.request_model = facts.request_model or ("" if facts.model else found.model)
    _take_details(facts, found)


def _is_among(found: Found, given: str) -> bool:
    """An answer that a step was given is history, and not one that it asked for."""
    if found.response_id:
        return found.response_id in given
    return all(
        re.search(rf"okens\W{{1,6}}{count}\b", given) for count in (found.usage.input, found.usage.output)
    )


def _model_and_kind(facts: Facts, model: str) -> str:
    """Usage is read by the model's name, and not every embedding model's says what it is."""
    return f"{model} embed" if facts.kind == EMBEDDING else model


def _is_lookup(span: Span) -> bool:
    return "database" in span.fields or as_name(span.fields.read("http_method")).upper() == "GET"


def _may_be_one_call(span: Span, calls: list[Found]) -> bool:
    """A lookup only fetches what an earlier call used, and a report of usage adds up many."""
    return not _is_lookup(span) and all(
        each.usage.input + each.usage.output <= LARGEST_CALL for each in calls
    )


def _take_details(facts: Facts, found: Found) -> None:
    # What was served wins over what was asked for. Fast mode is served at the standard tier.
    if (
        found.service_tier
        and facts.service_tier != "fast"
        and not DEFAULT_TIERS.issuperset((found.service_tier, facts.service_tier))
    ):
        facts.service_tier = found.service_tier
    facts.reported_cost = facts.reported_cost or found.cost


def _looks_like_a_call(span: Span) -> bool:
    if _is_lookup(span):
        return False
    if span.facts.model:
        return span.kind != SERVER_KIND
    if any(
        KIND_WORDS.get(as_name(word).lower()) in MODEL_KINDS for word in span.fields.read_all("kind_hint")
    ):
        return True
    urls = span.fields.layout.locations.get("url", ()) if span.kind == CLIENT_KIND else ()
    return any(_MODEL_ENDPOINT(span.fields.pairs[each.position]) for each in urls)
