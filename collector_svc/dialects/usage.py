"""Reads token counts and reported costs, and settles what each count includes."""

import re

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import COST
from collector_svc.dialects.vocabulary import USAGE_MEMBERS
from collector_svc.genai.coerce import as_data, as_number
from collector_svc.genai.facts import EMBEDDING, Facts, Usage
from collector_svc.genai.fields import COUNTS, Fields
from collector_svc.otlp.attributes import Attributes, value_of
from collector_svc.otlp.values import Pair

MAX_TOKENS = 100_000_000  # on one span; more is taken for a fault
MAX_REPORTED_COST = 10_000.0
MAX_CACHED_COUNT_BYTES = 4 * 1024 * 1024
MAX_USAGE_TEXT = 4096

_ABSENT, _INVALID = -1, -2
_SLOTS = {field: slot for slot, field in enumerate(COUNTS)}
_NO_COUNTS = [_ABSENT] * len(_SLOTS)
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


_counts = Cache[Pair, int](
    lambda encoded: _as_count(value_of(encoded)),
    MAX_CACHED_COUNT_BYTES,
    lambda encoded, _: len(encoded) + 100,
)


def read_usage(fields: Fields, facts: Facts) -> Usage | None:
    """None when the counts are missing, all zero or not believable."""
    layout, pairs = fields.layout, fields.pairs
    counts = _NO_COUNTS.copy()
    for slot, location in layout.counts:
        if counts[slot] == _ABSENT:
            is_whole = not (location.path or location.ignored or location.words)
            counts[slot] = _counts[pairs[location.position]] if is_whole else _as_count(location.read(pairs))
    cache_apart = parts_apart = False
    if layout.has_usage_object:
        objects = (*fields.read_all("usage"), *fields.read_all("usage_details"))
        text = " ".join(str(each)[:MAX_USAGE_TEXT] for each in objects)
        cache_apart, parts_apart = _fill_from_text(counts, text)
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
        cache_apart = _is_apart(layout.input_includes_cache, cache_apart or parts_apart)
        _make_whole(usage, total, cache_apart, _is_apart(layout.output_includes_reasoning, parts_apart))
    if total > usage.input + usage.output > 0 and not usage.reasoning and _THINKS_APART.search(facts.model):
        usage.reasoning = total - usage.input - usage.output
        usage.output += usage.reasoning
    return usage if usage.input or usage.output else None


def _is_apart(library_includes_it: bool | None, guess: bool) -> bool:
    return guess if library_includes_it is None else not library_includes_it


def _add_audio(usage: Usage, audio_in: int, audio_out: int, apart: bool) -> None:
    if apart:
        usage.input += audio_in
        usage.output += audio_out
    usage.input_audio, usage.output_audio = min(audio_in, usage.input), min(audio_out, usage.output)


def _make_whole(usage: Usage, total: int, cache_apart: bool, reasoning_apart: bool) -> None:
    """Adds the cache to the input, and reasoning to the output, where they were left out.

    Arithmetic decides where it can; the library's convention decides the rest.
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
        elif field := USAGE_MEMBERS.get(name) or USAGE_MEMBERS.get(side + name):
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


def read_reported_cost(fields: Fields, attributes: Attributes) -> float | None:
    """A positive cost that the application reported; one that this service computed is not that."""
    computed = attributes.get("collector.cost.source") == "computed"
    for location in fields.layout.locations["cost"]:
        if computed and location.key == COST:
            continue
        value = as_data(location.read(fields.pairs))
        if isinstance(value, dict):
            value = value["total"] if "total" in value else sum(as_number(v) or 0 for v in value.values())
        cost = as_number(value)
        if cost is not None and 0 < cost <= MAX_REPORTED_COST:
            return cost
    return None
