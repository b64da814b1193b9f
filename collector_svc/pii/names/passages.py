"""Cuts text into pieces that a model can read one at a time."""

import re
from collections.abc import Iterator

_LONGEST = 2000
_LONGEST_UTTERANCE = 1000
_UTTERANCE_EDGE = re.compile(r"""\n|["'][:,\]}] ?["'\[{\]}]""")
_SPACE = re.compile(" ")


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


def utterances_at(text: str, positions: list[int]) -> Iterator[tuple[int, str]]:
    """The lines or JSON strings around these ordered positions, each once and with its own position."""
    done = 0
    for position in positions:
        if position >= done:
            start = max(done, position - _LONGEST_UTTERANCE // 2)
            while start < position and text[start - 1 : start].isalpha():  # never from the middle of a word
                start += 1
            for edge in _UTTERANCE_EDGE.finditer(text, start, position):
                start = edge.end()
            done = start + _LONGEST_UTTERANCE
            if after := _UTTERANCE_EDGE.search(text, position, done) or _SPACE.search(text, done, done + 32):
                done = after.start()
            yield start, text[start:done]
