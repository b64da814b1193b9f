"""What a response says outside its usage object: how it ended, and what else it cost."""

import re

from collector_svc.dialects.traits import finish_reason_of
from collector_svc.genai.facts import DEFAULT_TIERS, MODEL_KINDS, UNREAD, Usage
from collector_svc.genai.span import Span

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
_QUERIES = re.compile(rb"""earch_?[qQ]ueries["']?[:=] ?\[\s*(["'][^\]]*)""").search
_FIRST_ID = re.compile(rb"""[^{(]*+[{(]\s*["']?id%s([\w-]{16,80})["']""" % _IS).match
_ANY_ID = re.compile(
    rb"""d%s((?:chatcmpl-|resp_|gen-|msg_(?:bdrk_|vrtx_)?0|(?<=seId": ")|(?<=seId":"))[\w-]{8,80})""" % _IS
).findall
_FROM_A_CACHE = re.compile(
    rb"""total_cost["']: ?0[,}]"""
).search  # as LangChain marks its own cache's answers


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
    has_a_sign = "eason" in output or '"error"' in output[:24]
    return (
        finish_reason_of(map("".join, _FINISH_IN_OUTPUT.findall(output)[:MAX_CHOICES])) if has_a_sign else ""
    )


def note_extras(span: Span, usage: Usage) -> None:
    facts = span.facts
    for encoded in (span.fields.pairs[each.position] for each in span.fields.layout.locations["response"]):
        if b"_call" in encoded:
            ids = set(_SEARCH_ID(encoded))  # a stream repeats each item
            for kind in set(kinds := _SEARCH(encoded)):
                count = sum(each[0] == kind[0] for each in ids) or kinds.count(kind)
                usage.others = {f"{kind.decode()}_searches": count} | (usage.others or {})
            facts.doubt = UNREAD if _OTHER_TOOL(encoded) else facts.doubt
        if b"ueries" in encoded and (queries := _QUERIES(encoded)):
            more = len(re.findall(rb"""["'],\s*["']""", queries[1]))  # which are free before Gemini 3
            usage.others = {"web_searches": 1 + more * ("gemini-2" not in facts.model)} | (usage.others or {})
        if b'"batch_req_' in encoded:
            facts.service_tier = "batch"
        elif facts.service_tier in DEFAULT_TIERS and (
            b"ier" in encoded or b"raffic" in encoded or b"Config" in encoded
        ):
            tiers = (each.decode().lower().removeprefix("on_demand_") for each in _TIER(encoded))
            facts.service_tier = next(
                (each for each in tiers if each not in DEFAULT_TIERS), facts.service_tier
            )
        if facts.kind in MODEL_KINDS:
            facts.cache_hit |= b"usage_metadata" in encoded and bool(_FROM_A_CACHE(encoded))
            if not facts.call_id:
                ids = {first[1]} if (first := _FIRST_ID(encoded)) else set(_ANY_ID(encoded))
                facts.call_id = ids.pop() if len(ids) == 1 else b""  # several are those of a conversation
