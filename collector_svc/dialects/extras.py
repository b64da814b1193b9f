"""What a provider's response says of its cost outside its usage object."""

import re
from collections import Counter

from collector_svc.genai.facts import MODEL_KINDS, UNREAD, Usage
from collector_svc.genai.span import Span

_HOSTED_TOOL = re.compile(
    rb"""["'](web_search|file_search|code_interpreter|image_generation)_call["'](?!:)"""
).findall
_QUERIES = re.compile(rb"""earch_?[qQ]ueries["']?[:=] ?\[\s*(["'][^\]]*)""").search
_RESPONSE_ID = re.compile(
    rb""""id": ?"((?:chatcmpl-|resp_|gen-|msg_(?:bdrk_|vrtx_)?0)[\w-]{8,80})\""""
).search
_FROM_A_CACHE = re.compile(
    rb"""total_cost["']: ?0[,}]"""
).search  # as LangChain marks its own cache's answers


def note_extras(span: Span, usage: Usage) -> None:
    facts = span.facts
    for location in span.fields.layout.locations["response"]:
        encoded = span.fields.pairs[location.position]
        used = Counter(each.decode() for each in _HOSTED_TOOL(encoded)) if b"_call" in encoded else Counter()
        if b"ueries" in encoded and (queries := _QUERIES(encoded)):
            by_query = "gemini-2" not in facts.model  # which is paid by the prompt
            used["web_search"] = 1 + by_query * len(re.findall(rb"""["'],\s*["']""", queries[1]))
        for tool, count in used.items():
            if tool.endswith("search"):
                usage.others = {f"{tool}es": count} | (usage.others or {})
            else:
                facts.doubt = UNREAD
        if b'"batch_req_' in encoded:
            facts.service_tier = "batch"
        if facts.kind in MODEL_KINDS:
            facts.cache_hit |= b"usage_metadata" in encoded and bool(_FROM_A_CACHE(encoded))
            if not facts.call_id and (found := _RESPONSE_ID(encoded)):
                facts.call_id = found[1]
