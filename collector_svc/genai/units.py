"""Everything that a model call can be charged for."""

from typing import NamedTuple

MILLION = 1_000_000


class Unit(NamedTuple):
    is_tokens: bool
    # The units whose counts include this one's. With no price of its own, it takes that of the first to have one.
    wholes: tuple[str, ...] = ()


def _tokens(*wholes: str) -> Unit:
    return Unit(True, wholes)


# Each whole comes before its parts.
UNITS = {
    "input": _tokens(),
    "output": _tokens(),
    "cache_read": _tokens("input"),
    "cache_write": _tokens("input"),
    "cache_write_1h": _tokens("cache_write", "input"),
    "reasoning": _tokens("output"),
    "citation": _tokens("output"),
    "input_audio": _tokens("input"),
    "output_audio": _tokens("output"),
    "input_image": _tokens("input"),
    "output_image": _tokens("output"),
    "input_video": _tokens("input"),
    "output_video": _tokens("output"),
    "cache_read_audio": _tokens("cache_read", "input_audio", "input"),
    "cache_read_image": _tokens("cache_read", "input_image", "input"),
    "characters": Unit(False),
    "text_messages": Unit(False),
    "audio_seconds": Unit(False),
    "input_audio_seconds": Unit(False, ("audio_seconds",)),
    "pages": Unit(False),
    "annotated_pages": Unit(False, ("pages",)),
    "web_searches": Unit(False),
    "file_searches": Unit(False),
    "search_units": Unit(False),
}
# Summing up a long conversation is a request of its own inside the call, which the call's counts leave out.
COMPACTION = {"compaction_input": "input", "compaction_output": "output"}

# Every count that a call's usage can hold, by the dialect field that gives it.
COUNTED = {
    f"{name}_tokens" if name in COMPACTION or UNITS[name].is_tokens else name: name
    for name in (*UNITS, *COMPACTION)
}
