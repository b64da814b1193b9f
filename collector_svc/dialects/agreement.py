"""Compares two readings of a call's usage, and completes one from the other."""

import re

from collector_svc.genai.facts import INFERRED, REGION_UNPRICED, UNREAD, Usage

# Ids that a framework made up.
_is_invented = re.compile(rb"(lc_)?run-|aitxt-|aiobj-|chatcmpl-[0-9a-f]{8}-[0-9a-f]{4}-").match


def ids_differ(one: bytes, other: bytes, by_form: bool = False) -> bool:
    """Only ids of one issuer tell two calls apart. With `by_form`, ids that look unlike have two issuers."""
    if not one or not other or one == other or bool(_is_invented(one)) != bool(_is_invented(other)):
        return False
    return not by_form or one[:3] == other[:3] or len(one) == len(other)


def agree(one: Usage, other: Usage) -> bool:
    """Whether they are equal, but for cached or reasoning tokens that one of them may have left out."""
    inputs = {
        0,
        *(part for each in (one, other) for part in (each.cache_read, each.cache_write, _cache(each))),
    }
    outputs = {0, 1, one.reasoning, other.reasoning}  # two watchers of one stream can differ by a token
    return abs(one.input - other.input) in inputs | {1} and abs(one.output - other.output) in outputs


def joint_doubt(ours: str, theirs: str) -> str:
    """A reading with no doubt settles another's about its counts, but not what either has left unread."""
    return next(
        (each for each in (INFERRED, UNREAD, REGION_UNPRICED) if each in (ours, theirs)), theirs and ours
    )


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
