"""Reads token counts and reported costs, and settles what each count includes."""

import re

from collector_svc.genai import dialects
from collector_svc.genai.coerce import as_data, as_number
from collector_svc.genai.facts import EMBEDDING, Facts, Usage
from collector_svc.genai.layout import Layout
from collector_svc.genai.memo import Memo
from collector_svc.otlp.attributes import Attributes
from collector_svc.otlp.values import decode_value

MAX_TOKENS = 100_000_000  # on one span; more is taken for a fault
MAX_REPORTED_COST = 10_000.0
MAX_CACHED_COUNTS = 32_768
MAX_USAGE_TEXT = 4096

_ABSENT, _INVALID = -1, -2
_SLOTS = {field: slot for slot, field in enumerate(dialects.COUNTS)}
_NO_COUNTS = [_ABSENT] * len(_SLOTS)
_NESTED = {name: field for field, names in dialects.NESTED_COUNTS.items() for name in names}
# One pattern for JSON, a Python repr, and either of them cut short.
_NESTED_COUNT = re.compile(
    r"""\b(\w{1,48})["']?\s?[:=]\s?(?:["']?(-?\d[\d.e+]*)(?=["',})\s])|\{|\w{1,48}\()"""
)
# Their totals include thinking that their output counts leave out.
_THINKS_APART = re.compile(r"gemini|grok", re.IGNORECASE)


def _as_count(value: object) -> int:
    if value is None or value == "":
        return _ABSENT
    number = as_number(value) if isinstance(value, int | float | str) else None
    return int(number) if number is not None and 0 <= number <= MAX_TOKENS else _INVALID


_counts = Memo[bytes, int](
    lambda encoded: _as_count(decode_value(encoded)), MAX_CACHED_COUNTS, lambda encoded: len(encoded) < 16
)


def read_usage(layout: Layout, values: list[bytes], facts: Facts, cache_apart: bool) -> Usage | None:
    """None when the counts are missing, all zero or not believable."""
    counts = _NO_COUNTS.copy()
    for slot, position in layout.counts:
        counts[slot] = _counts[values[position]]
    parts_apart = False
    if layout.has_usage_object:
        native, parts_apart = _fill_from_text(counts, _usage_text(layout, values))
        cache_apart = cache_apart or native or parts_apart
    tokens_in, tokens_out, read, write, reasoning, write_1h, audio_in, audio_out, total = counts
    if tokens_in < 0 or tokens_out < 0:
        if _INVALID in (tokens_in, tokens_out):
            return None
        if tokens_in < 0 and (tokens_out >= 0 or facts.kind == EMBEDDING):
            tokens_in = total - max(tokens_out, 0)
        elif tokens_in >= 0:
            tokens_out = total - tokens_in
        tokens_in, tokens_out = max(tokens_in, 0), max(tokens_out, 0)
    usage = Usage(tokens_in, tokens_out)
    if read > 0 or write > 0 or reasoning > 0 or audio_in > 0 or audio_out > 0:
        usage.cache_read = read if read > 0 else 0
        usage.cache_write = write if write > 0 else 0
        usage.reasoning = reasoning if reasoning > 0 else 0
        if write_1h > 0:
            usage.cache_write_1h = min(write_1h, usage.cache_write)
        if audio_in > 0 or audio_out > 0:
            _add_audio(usage, max(audio_in, 0), max(audio_out, 0), parts_apart)
        _make_whole(usage, total, cache_apart, parts_apart or layout.reasoning_apart)
    if total > usage.input + usage.output > 0 and not usage.reasoning and _THINKS_APART.search(facts.model):
        usage.reasoning = total - usage.input - usage.output
        usage.output += usage.reasoning
    return usage if usage.input or usage.output else None


def _usage_text(layout: Layout, values: list[bytes]) -> str:
    texts = [str(decode_value(values[at]))[:MAX_USAGE_TEXT] for at in layout.fields.get("usage", ())]
    for at in layout.fields.get("response_with_usage", ()):
        if (start := values[at].rfind(b'"usage_metadata"')) >= 0:
            texts.append(values[at][start : start + MAX_USAGE_TEXT].decode(errors="replace"))
    return " ".join(texts)


def _add_audio(usage: Usage, audio_in: int, audio_out: int, apart: bool) -> None:
    if apart:
        usage.input += audio_in
        usage.output += audio_out
    usage.input_audio, usage.output_audio = min(audio_in, usage.input), min(audio_out, usage.output)


def _make_whole(usage: Usage, total: int, cache_apart: bool, reasoning_apart: bool) -> None:
    """Adds the cache to the input, and reasoning to the output, where they were left out.

    Arithmetic decides where it can; the dialect's habit decides the rest.
    """
    cache = usage.cache_read + usage.cache_write
    if total > 0:
        beyond = total - usage.input - usage.output
        if beyond == 0:
            # Some libraries that count the cache apart make their total without it, too.
            cache_apart, reasoning_apart = cache_apart and not reasoning_apart, False
        elif beyond in (cache, usage.reasoning, cache + usage.reasoning):
            cache_apart = beyond == cache or beyond != usage.reasoning
            reasoning_apart = beyond != cache
    if cache_apart or cache > usage.input:
        usage.input += cache
    if reasoning_apart or usage.reasoning > usage.output:
        usage.output += usage.reasoning


def _fill_from_text(counts: list[int], text: str) -> tuple[bool, bool]:
    """Fills the absent counts from a usage object.

    Returns whether the input came from Anthropic's or Bedrock's own object, which counts the cache apart,
    and whether it came from Langfuse's, which counts every part apart.
    """
    found: dict[str, int] = {}
    names = set()
    side = ""
    for key, number in _NESTED_COUNT.findall(text):
        name = key.lower().replace("_", "")
        if not number:
            side = name.partition("token")[0]
        elif field := _NESTED.get(name) or _NESTED.get(side + name):
            names.add(name)
            if found.get(field, 0) <= 0:
                found[field] = _as_count(number)
    by_lifetime = max(found.pop("cache_write_5m_tokens", 0), 0) + found.get("cache_write_1h_tokens", 0)
    if by_lifetime > found.get("cache_write_tokens", 0):
        found["cache_write_tokens"] = by_lifetime
    had_input = counts[0] != _ABSENT
    for field, count in found.items():
        if counts[_SLOTS[field]] == _ABSENT:
            counts[_SLOTS[field]] = count
    if had_input:
        return False, False
    native = "inputtokens" in names and "cachereadinputtokens" in names and "prompttokens" not in names
    return native, "input" in names


def read_reported_cost(layout: Layout, attributes: Attributes) -> float | None:
    """A positive cost that the application reported; one that this service computed is not that."""
    computed = bool(layout.annotations) and attributes.get("collector.cost.source") == "computed"
    for position in layout.fields["cost"]:
        if computed and attributes.shape.keys[position] == "gen_ai.usage.cost":
            continue
        value = as_data(decode_value(attributes.values[position]))
        if isinstance(value, dict):
            value = value["total"] if "total" in value else sum(as_number(v) or 0 for v in value.values())
        cost = as_number(value)
        if cost is not None and 0 < cost <= MAX_REPORTED_COST:
            return cost
    return None
