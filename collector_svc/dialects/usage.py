"""Settles what a call's counts include, and compares two readings of them."""

import re
from collections.abc import Mapping

from collector_svc.dialects.vocabulary import BEDROCK_MODEL
from collector_svc.genai.coerce import as_number
from collector_svc.genai.facts import Doubt, Usage
from collector_svc.genai.fields import Conventions, Inclusion

MAX_COUNT = 100_000_000  # on one span; more is taken for a fault
INVALID = -1.0
LEAST_CACHED = 1024  # tokens; providers cache no shorter prompt

Counts = dict[str, float]  # as they were reported, by the names of `CountName.unit`

# Their own APIs leave the cache out of the input, and thinking out of the output.
_CACHES_APART = re.compile(rf"(.*/)?({BEDROCK_MODEL.pattern})|.*claude", re.IGNORECASE).match
_THINKS_APART = re.compile(r"gemini|grok", re.IGNORECASE).search
_WHOLES = frozenset({"input", "output"})
_OF_TEXT = _WHOLES | {"cache_read", "cache_write", "reasoning"}
_MEDIA = ("audio", "image", "video")

# Ids that a framework made up.
_is_invented = re.compile(rb"(lc_)?run-|aitxt-|aiobj-|chatcmpl-[0-9a-f]{8}-[0-9a-f]{4}-").match


def as_count(value: object) -> float | None:
    if value is None or value == "":
        return None
    number = as_number(value)
    return number if number is not None and 0 <= number <= MAX_COUNT else INVALID


def conventions_of(spellings: Mapping[str, frozenset[str]], is_providers: bool) -> Conventions:
    """What the names of some counts show of them. `is_providers` if they are an object's, and not a library's keys."""
    none = frozenset[str]()
    tokens_in, reasoning = spellings.get("input", none), spellings.get("reasoning", none)
    cache = spellings.get("cache_read") or spellings.get("cache_write", none)
    if is_providers and tokens_in == {"input"}:
        # Langfuse's object, in which no count overlaps another.
        return Conventions(False, False, media_apart=True)
    is_anthropics = is_providers and tokens_in == {"input", "tokens"} and {"cache", "input"} <= cache
    is_geminis = is_providers and "thoughts" in reasoning
    return Conventions(
        True if "details" in cache else False if is_anthropics else None,
        True if "details" in reasoning else False if is_geminis else None,
    )


def settle(counts: Counts, known: Conventions, implied: Conventions, model: str) -> tuple[Usage | None, str]:
    """The usage, if it is believable, and any doubt. `known` is what a dialect file says, and `implied` the names."""
    tokens_in, tokens_out, total = counts.get("input"), counts.get("output"), counts.pop("total", 0)
    if INVALID in (tokens_in, tokens_out):
        return None, ""
    has_tokens = tokens_in is not None or tokens_out is not None or any(map(counts.get, _OF_TEXT))
    is_partial = None in (tokens_in, tokens_out) and has_tokens and total <= 0 and "embed" not in model
    if tokens_in is None:
        tokens_in = max(total - (tokens_out or 0), 0) if tokens_out is not None or "embed" in model else 0
    elif tokens_out is None:
        tokens_out = max(total - tokens_in, 0)
    lacks_cache = (
        known.omits_cache is not False
        and "embed" not in model
        and counts.keys().isdisjoint(("cache_read", "cache_write"))
        and tokens_in >= LEAST_CACHED
    )
    counts["input"], counts["output"] = tokens_in, tokens_out or 0
    parts = {name for name, count in counts.items() if count > 0}
    doubt = ""
    if parts <= _WHOLES and total <= tokens_in + counts["output"]:
        usage = Usage(int(tokens_in), int(counts["output"])) if parts else None
    else:
        if INVALID in counts.values():
            counts = {name: max(count, 0) for name, count in counts.items()}
        doubt = _make_whole(counts, total, known, implied, model)
        if not parts <= _OF_TEXT and _fit_media(counts):
            doubt = doubt or Doubt.CACHED_MEDIA
        usage = Usage.of(counts) if any(counts.values()) else None
    return usage, Doubt.COUNT_MISSING if is_partial else doubt or (Doubt.CACHE_MISSING if lacks_cache else "")


def _make_whole(counts: Counts, total: float, known: Conventions, implied: Conventions, model: str) -> str:
    """Adds to the input and the output the parts that they leave out. Returns any doubt about that.

    Arithmetic decides where it can, then the library's convention, and then the names of the counts.
    """
    by_lifetime = counts.pop("cache_write_5m", 0) + counts.get("cache_write_1h", 0)
    counts["cache_write"] = max(counts.get("cache_write", 0), by_lifetime)
    cache, reasoning = counts.get("cache_read", 0) + counts["cache_write"], counts.get("reasoning", 0)
    tool_input = counts.pop("tool_input", 0)
    counts["input"] += tool_input if total != counts["input"] + counts["output"] else 0
    counts["output"] += counts.get("citation", 0)  # only Perplexity has them, and counts them apart
    if implied.media_apart and total != counts["input"] + counts["output"]:
        for side in ("input", "output"):
            counts[side] += sum(counts.get(f"{side}_{medium}", 0) for medium in _MEDIA)
    beyond = total - counts["input"] - counts["output"] if counts["input"] + counts["output"] else -1
    cache_apart, cache_unsure = _is_apart(
        known.input_includes_cache, implied.input_includes_cache, _CACHES_APART(model)
    )
    reasoning_apart, reasoning_unsure = _is_apart(
        known.output_includes_reasoning, implied.output_includes_reasoning, _THINKS_APART(model)
    )
    doubt = ""
    if beyond in (0, cache, reasoning, cache + reasoning):
        # A library that counts the cache apart may leave it out of its total too.
        cache_unsure = cache_apart and known.input_includes_cache is not None and beyond in (0, reasoning)
        cache_apart = known.input_includes_cache is False or beyond == cache or beyond not in (0, reasoning)
        reasoning_apart, reasoning_unsure = beyond not in (0, cache), False
    elif beyond > 0 and not reasoning and _THINKS_APART(model):
        counts["reasoning"] = reasoning = beyond - (cache if cache_apart and beyond > cache else 0)
        reasoning_apart, reasoning_unsure = True, False
        doubt = Doubt.REASONING_UNCLEAR  # it may as well be the input of a built-in tool
    elif beyond > 1 and counts["input"]:
        doubt = (
            Doubt.CACHE_UNCLEAR if cache else Doubt.CACHE_MISSING
        )  # the total holds tokens that no count explains
    # A part that is larger than its whole was not in it.
    if cache_unsure and 0 < cache <= counts["input"]:
        doubt = Doubt.CACHE_UNCLEAR
    elif reasoning_unsure and 0 < reasoning <= counts["output"]:
        doubt = doubt or Doubt.REASONING_UNCLEAR
    counts["input"] += cache if cache_apart or cache > counts["input"] else 0
    counts["output"] += reasoning if reasoning_apart or reasoning > counts["output"] else 0
    return doubt


def _is_apart(known: Inclusion | None, implied: Inclusion | None, by_provider: object) -> tuple[bool, bool]:
    """Whether a part is taken to be left out of its whole, and whether that is a guess."""
    includes = implied if known is None else known
    if isinstance(includes, bool):
        return not includes, False
    return includes is not None and bool(by_provider), includes != "as_provider" and bool(by_provider)


def _fit_media(counts: Counts) -> bool:
    """Keeps each part within its whole. Returns whether it had to guess how much audio or imagery was cached."""
    if seconds := counts.get("input_audio_seconds"):
        counts["audio_seconds"] = max(counts.get("audio_seconds", 0), seconds)
    if pages := counts.get("annotated_pages"):
        counts["pages"] = max(counts.get("pages", 0), pages)
    for side in ("input", "output"):
        room = counts[side]
        for name in (f"{side}_{medium}" for medium in _MEDIA):
            counts[name] = min(counts.get(name, 0), room)
            room -= counts[name]
    guessed, cached = False, counts.get("cache_read", 0)
    fresh = counts["input"] - cached - counts["cache_write"]
    for medium in ("audio", "image"):
        whole, name = counts[f"input_{medium}"], f"cache_read_{medium}"
        least, most = max(whole - fresh, 0), min(whole, cached)
        guessed = guessed or (name not in counts and least < most)
        counts[name] = min(max(counts.get(name, 0), least), most)
        cached, fresh = cached - counts[name], fresh - whole + counts[name]
    return guessed


def ids_differ(one: bytes, other: bytes, by_form: bool = False) -> bool:
    """Only ids of one issuer tell two calls apart. With `by_form`, ids that look unlike have two issuers."""
    if not one or not other or one == other or bool(_is_invented(one)) != bool(_is_invented(other)):
        return False
    return not by_form or one[:3] == other[:3] or len(one) == len(other)


def agree(one: Usage, other: Usage) -> bool:
    """Whether they are equal, but for cached or reasoning tokens that one of them may have left out."""
    # Two libraries that count one stream can differ by a token.
    cached = [part for each in (one, other) for part in (each.cache_read, each.cache_write, _cache(each))]
    inputs, outputs = (0, 1, *cached), (0, 1, one.reasoning, other.reasoning)
    return abs(one.input - other.input) in inputs and abs(one.output - other.output) in outputs


def joint_doubt(ours: str, theirs: str) -> str:
    """A reading with no doubt settles another's about its counts, but not what either has left unread."""
    lasting = (
        each for each in (Doubt.INFERRED, Doubt.UNREAD, Doubt.REGION_UNPRICED) if each in (ours, theirs)
    )
    return next(lasting, theirs and ours)


def complete(ours: Usage, theirs: Usage) -> None:
    """Gives `ours` the counts that only `theirs` has, where the rest show that they belong to it."""
    if ours.reasoning in (0, theirs.reasoning) and theirs.output - ours.output in (0, theirs.reasoning):
        ours.output, ours.reasoning = theirs.output, theirs.reasoning
    is_part = ours.cache_read in (0, theirs.cache_read) and ours.cache_write in (0, theirs.cache_write)
    if is_part and theirs.input - ours.input in (0, _cache(theirs), _cache(theirs) - _cache(ours)):
        ours.input, ours.cache_read, ours.cache_write = theirs.input, theirs.cache_read, theirs.cache_write
        ours.cache_write_1h = min(ours.cache_write_1h or theirs.cache_write_1h, ours.cache_write)
    if ours.input == theirs.input and abs(ours.output - theirs.output) <= 1:
        ours.input_audio = ours.input_audio or theirs.input_audio
        ours.output_audio = ours.output_audio or min(theirs.output_audio, ours.output)
        if theirs.others:
            ours.others = theirs.others | (ours.others or {})


def _cache(usage: Usage) -> int:
    return usage.cache_read + usage.cache_write
