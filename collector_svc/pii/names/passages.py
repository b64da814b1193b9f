"""Cuts text into pieces that a model can read one at a time."""

import re
from collections.abc import Iterator

_LONGEST = 2000
_UTTERANCE_REACH = 160
_UTTERANCE_EDGE = re.compile(r"""\n|["'][:,\]}] ?["'\[{\]}]""")
_WORD_END = re.compile(r"\W")


def passages(text: str, offset: int = 0) -> Iterator[tuple[int, str]]:
    """Each passage with its position, cut at a line or a sentence where there is one."""
    start = 0
    while start < len(text):
        end = start + _LONGEST
        if end < len(text):
            cuts = (text.rfind(mark, start + _LONGEST // 2, end) for mark in ("\n", ". ", ", ", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        yield offset + start, text[start:end]
        start = end


def utterance_around(text: str, position: int, earliest: int) -> tuple[int, int]:
    """The line or JSON string around a position, or as much of it as tells its language."""
    start = max(earliest, position - _UTTERANCE_REACH)
    if start > earliest and (space := text.find(" ", start, position)) >= 0:
        start = space
    for edge in _UTTERANCE_EDGE.finditer(text, start, position):
        start = edge.end()
    end = position + _UTTERANCE_REACH
    after = _UTTERANCE_EDGE.search(text, position, end) or _WORD_END.search(text, end, end + 64)
    return start, after.start() if after else end
