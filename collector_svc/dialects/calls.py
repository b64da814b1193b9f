"""Reads what a span or a log record says of a model call, in its own keys and in the response that it holds."""

import re

from collector_svc.dialects.discovery import (
    BODY,
    MAX_EVENTS,
    Found,
    as_one,
    declared_call,
    find_calls,
    read_reported_cost,
)
from collector_svc.dialects.traits import counts_tokens, finish_reason_of, provider_of
from collector_svc.dialects.usage import agree, complete, joint_doubt
from collector_svc.dialects.vocabulary import KIND_WORDS, is_well_known
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import (
    AGENT,
    DEFAULT_TIERS,
    DOUBTS,
    EMBEDDING,
    FOUND,
    MODEL_KINDS,
    OTHER,
    Doubt,
    Facts,
    Usage,
)
from collector_svc.genai.run import Span
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.records import CLIENT_KIND, SERVER_KIND
from collector_svc.otlp.scores import is_response_id
from collector_svc.otlp.values import Value

MAX_ID_BYTES = 96
LARGEST_CALL = 4_000_000  # tokens, for a record that does not say that it is a call
MAX_WORDS = 8  # of a span's name, in looking for its model

# Some models share a name with people, so a name that no key calls a model's must have a version in it.
_has_version = re.compile(r"(?:[\w-]+/)?(?:o\d|[a-z-]+-\d)[a-z0-9.-]*").fullmatch
_NO_ID = ("None", "null", "unknown", "<not specified>", REDACTED)
_MODEL_PARAMETER = re.compile(r'"model(?:_name|_id)?": ?"([\w./:@-]{1,200})"', re.ASCII)
# `messages` and `chat` are common words, so they count only at the hosts that made them an API.
_MODEL_ENDPOINT = re.compile(
    rb"(?:/chat/completions|/v1/(?:completions|responses|embeddings|images/(?:generations|edits)|audio/(?:speech|trans\w+))"
    rb"|:(?:stream)?(?:[gG]enerateContent|[rR]awPredict)|:(?:embedContent|batchEmbedContents)"
    rb"|/model/[^/]+/(?:invoke|converse)[\w-]*|/openai/(?:[^?]*/)?(?:responses|embeddings)"
    rb"|api\.(?:anthropic|openai|cohere)\.(?:com|ai)/v\d/(?:messages|chat|embed|rerank))(?:$|\?)"
).search

MAX_CHOICES = 16

# Inside a JSON string quotes are escaped, so a model's own words cannot match these.
_FINISH_IN_OUTPUT = re.compile(
    r"""["'](?:finish_?[rR]eason|stop_?[rR]eason|block_?[rR]eason|done_reason|incomplete_details": ?\{"reason)"""
    r"""["']: ?["']([\w.-]+)|Choice\(finish_reason='(\w+)|^\{\s*(?:"type": ?)?"(error)(?:": ?\{|",)""",
    re.ASCII,
)
_GUARDRAIL_IN_OUTPUT = re.compile(r"""guardrailAction["']: ?["'](?:GUARDRAIL_)?INTERVENED""")
_REFUSAL_IN_OUTPUT = re.compile(r'"refusal": ?"[^"]|"type": ?"refusal"')
_IS = rb"""["']?[:=] ?["']"""
_TIER = re.compile(
    rb"""(?:ervice_?[tT]ier|raffic_?[tT]ype|erformanceConfig)(?:": ?\{"\w+)?%s(\w+)""" % _IS
).findall
_SEARCH = re.compile(rb"""%s(web|file)_search_call["']""" % _IS).findall
_SEARCH_ID = re.compile(rb"""["']([wf]s_\w+)""").findall
_OTHER_TOOL = re.compile(
    rb"%s(?:(?:code_interpreter|image_generation|shell)_call|open_page|find_in_page)" % _IS
).search
# Google's SDK runs tools itself, and gives only the last round's usage.
_EARLIER_ROUNDS = re.compile(rb"""function_calling_history["']?[:=] ?\[\s*[^\s\]]""").search
_QUERIES = re.compile(rb"""earch_?[qQ]ueries["']?[:=] ?\[\s*(["'][^\]]*)""").search
_FIRST_ID = re.compile(rb"""[^{(]*+[{(]\s*["']?id%s([\w-]{16,80})["']""" % _IS).match
_ANY_ID = re.compile(
    rb"""d%s((?:chatcmpl-|resp_|gen-|msg_(?:bdrk_|vrtx_)?0|(?<=seId": ")|(?<=seId":"))[\w-]{8,80})""" % _IS
).findall
# As LangChain marks its own cache's answers.
_FROM_A_CACHE = re.compile(rb"""total_cost["']: ?0[,}]""").search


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
            facts.call_id, facts.doubt = response_id, Doubt.INFERRED  # it reads a response back
    is_known = is_call or facts.usage is not None or facts.reported_cost is not None
    if (layout.may_hold_usage or span.events or body) and (is_known or facts.kind in (OTHER, AGENT)):
        _search(span, is_known, is_declared, body)
    if not facts.model and (facts.kind in (OTHER, AGENT) or is_known):
        facts.request_model = _named_model(span, is_call or facts.usage is not None)
    if not is_known and facts.usage is None:
        if facts.kind == OTHER and not is_declared and not facts.failure and _looks_like_a_call(span):
            facts.evidence = FOUND
    elif not (facts.usage and facts.usage.output) and counts_tokens(f"{span.name} {fields.texts('url')}"):
        facts.kind, facts.usage, facts.evidence = OTHER, None, ""
    elif facts.doubt == Doubt.COUNT_MISSING and is_call and not (is_declared or facts.evidence):
        facts.evidence = FOUND  # as a step that measures a prompt before it is sent would be
    for each in layout.locations.get("response", ()):
        if facts.usage:
            _note_extras(facts, facts.usage, fields.pairs[each.position])
        if facts.kind in MODEL_KINDS and not facts.call_id:
            facts.call_id = _response_id_in(fields.pairs[each.position], facts.usage is not None)
    if (upstream := as_name(fields.read("estimated"))) in DOUBTS:
        facts.doubt = upstream
    if is_call and not (facts.finish_reason or layout.has_answer) and "response" in layout.locations:
        facts.finish_reason = finish_reason_in_responses(span)
    if facts.model and not facts.provider:
        facts.provider = provider_of((), facts.model)


def _search(span: Span, is_known: bool, is_declared: bool, body: Value) -> None:
    facts = span.facts
    model = _model_and_kind(facts, facts.model or _named_model(span, False))
    is_settled = facts.model and not facts.doubt and facts.service_tier in DEFAULT_TIERS
    calls = find_calls(span, model, facts.usage if is_settled else None, body)
    if calls and not is_known and (given := "".join(span.fields.texts("input"))):
        calls = [each for each in calls if not _is_among(each, given)]
    if not calls or not (is_known or _may_be_one_call(span, calls)):
        return
    found = _check_usage(facts, facts.usage, calls) if facts.usage else _take_usage(facts, as_one(calls))
    if found is None:
        return
    if not is_known:
        facts.evidence = FOUND
        # A step that says it is no call, or a line of text, may be telling of a call that is counted elsewhere.
        is_in_text = isinstance(body, str) and any(each.startswith(BODY) for each in found.sources.values())
        if is_declared or span.kind == SERVER_KIND or is_in_text:
            facts.doubt = Doubt.INFERRED
    facts.request_model = facts.request_model or ("" if facts.model else found.model)
    _take_details(facts, found)


def _check_usage(facts: Facts, usage: Usage, calls: list[Found]) -> Found | None:
    """Completes the span's own counts from the response that has the same ones, and returns that response."""
    if found := next((each for each in (*calls, as_one(calls)) if agree(usage, each.usage)), None):
        complete(usage, found.usage)
    elif facts.doubt == Doubt.OWN_COUNTS and len(calls) == 1:
        found, facts.usage = calls[0], calls[0].usage
    # Smaller counts are those of one chunk or one round. Larger ones may only be quoted.
    elif any((each.response_id or each.model) and each.usage.input > usage.input for each in calls):
        facts.doubt = Doubt.COUNTS_DIFFER
    elif any(each.doubt == Doubt.UNREAD for each in calls):
        facts.doubt = Doubt.UNREAD
    if found:
        facts.doubt = joint_doubt(facts.doubt, found.doubt)
    return found


def _take_usage(facts: Facts, found: Found) -> Found:
    facts.usage, facts.doubt = found.usage, found.doubt
    facts.call_id = facts.call_id or as_id(found.response_id)
    facts.finish_reason = facts.finish_reason or finish_reason_of([found.finish_reason])
    facts.response_model = facts.response_model or found.model
    return found


def _is_among(found: Found, given: str) -> bool:
    """An answer that a step was given is history, and not one that it asked for."""
    if found.response_id:
        return found.response_id in given
    counts = found.usage.input, found.usage.output
    return all(re.search(rf"okens\W{{1,6}}{count}\b", given) for count in counts)


def _model_and_kind(facts: Facts, model: str) -> str:
    """Usage is read by the model's name, and not every embedding model's says what it is."""
    return f"{model} embed" if facts.kind == EMBEDDING else model


def _is_lookup(span: Span) -> bool:
    return "database" in span.fields or as_name(span.fields.read("http_method")).upper() == "GET"


def _may_be_one_call(span: Span, calls: list[Found]) -> bool:
    """A lookup only fetches what an earlier call used, and a report of usage adds up many."""
    largest = max(each.usage.input + each.usage.output for each in calls)
    return largest <= LARGEST_CALL and not _is_lookup(span)


def _take_details(facts: Facts, found: Found) -> None:
    # What was served wins over what was asked for. Fast mode is served at the standard tier.
    served, asked = found.service_tier, facts.service_tier
    if served and asked != "fast" and not (served in DEFAULT_TIERS and asked in DEFAULT_TIERS):
        facts.service_tier = served
    facts.reported_cost = facts.reported_cost or found.cost


def _looks_like_a_call(span: Span) -> bool:
    if _is_lookup(span):
        return False
    if span.facts.model:
        return span.kind != SERVER_KIND
    if any(KIND_WORDS.get(word.lower()) in MODEL_KINDS for word in span.fields.names("kind_hint")):
        return True
    urls = span.fields.layout.locations.get("url", ()) if span.kind == CLIENT_KIND else ()
    return any(_MODEL_ENDPOINT(span.fields.pairs[each.position]) for each in urls)


def _named_model(span: Span, is_call: bool) -> str:
    """From a key that ends in `model`, or for a call from other names too. Such values may be hidden ones."""
    holders = (span.fields, *span.event_fields[-MAX_EVENTS:])
    names = [name for each in holders if "model_hint" in each for name in each.names("model_hint")]
    if is_call:
        names += filter(_has_version, span.fields.names("name_hint") + span.name.split(maxsplit=MAX_WORDS))
    return next(filter(is_well_known, names), "")


def finish_reason_in_events(span: Span) -> str:
    for event, fields in zip(reversed(span.events), reversed(span.event_fields), strict=True):
        if event.name == "gen_ai.choice" and "finish_reason" in event.attributes:
            return finish_reason_of([event.attributes.get("finish_reason")])
        if outputs := fields.texts("output"):
            return _finish_reason_in(outputs[0])
    return ""


def finish_reason_in_responses(span: Span) -> str:
    return next(filter(None, map(_finish_reason_in, span.fields.texts("response"))), "")


def read_ending(span: Span) -> bool:
    """Fills in the finish reason from the output. Returns whether the model refused."""
    facts = span.facts
    for output in span.fields.texts("output"):
        facts.finish_reason = facts.finish_reason or _finish_reason_in(output)
        if "INTERVENED" in output and _GUARDRAIL_IN_OUTPUT.search(output):
            facts.finish_reason = "guardrail"  # though Bedrock's own is still `end_turn`
        if '"refusal"' in output and _REFUSAL_IN_OUTPUT.search(output):
            return True
    return facts.finish_reason == "refusal"


def _finish_reason_in(output: str) -> str:
    if "eason" not in output and '"error"' not in output[:24]:
        return ""
    return finish_reason_of(map("".join, _FINISH_IN_OUTPUT.findall(output)[:MAX_CHOICES]))


def _note_extras(facts: Facts, usage: Usage, encoded: bytes) -> None:
    """Reads what a response says outside its usage object: tools that it ran, the tier and a cache hit."""
    if b"_call" in encoded:
        ids = set(_SEARCH_ID(encoded))  # a stream repeats each item
        for kind in set(kinds := _SEARCH(encoded)):
            count = sum(each[0] == kind[0] for each in ids) or kinds.count(kind)
            usage.others = {f"{kind.decode()}_searches": count} | (usage.others or {})
        facts.doubt = Doubt.UNREAD if _OTHER_TOOL(encoded) else facts.doubt
        facts.doubt = Doubt.COUNT_MISSING if _EARLIER_ROUNDS(encoded) else facts.doubt
    if b"ueries" in encoded and (queries := _QUERIES(encoded)):
        more = len(re.findall(rb"""["'],\s*["']""", queries[1]))  # which are free before Gemini 3
        usage.others = {"web_searches": 1 + more * ("gemini-2" not in facts.model)} | (usage.others or {})
    if b'"batch_req_' in encoded:
        facts.service_tier = "batch"
    elif facts.service_tier in DEFAULT_TIERS:
        facts.service_tier = _unusual_tier(encoded) or facts.service_tier
    if facts.kind in MODEL_KINDS:
        facts.cache_hit |= b"usage_metadata" in encoded and bool(_FROM_A_CACHE(encoded))


def _response_id_in(encoded: bytes, has_usage: bool) -> bytes:
    first = _FIRST_ID(encoded)
    if not has_usage:  # no counts would show an id in the answer itself for what it is
        return first[1] if first and is_response_id(first[1]) else b""
    ids = {first[1]} if first else set(_ANY_ID(encoded))
    return ids.pop() if len(ids) == 1 else b""  # several are those of a conversation


def _unusual_tier(encoded: bytes) -> str:
    if not (b"ier" in encoded or b"raffic" in encoded or b"Config" in encoded):
        return ""
    tiers = (each.decode().lower().removeprefix("on_demand_") for each in _TIER(encoded))
    return next((each for each in tiers if each not in DEFAULT_TIERS), "")
