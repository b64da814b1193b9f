"""Cuts text into pieces that a model can read one at a time."""

import re
from collections.abc import Iterator

_LONGEST = 2000
_UTTERANCE = re.compile(r"""(?:[^\n"']++|["'](?![:,\]}] ?["'\[{\]}]))++""")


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


def utterances(text: str) -> Iterator[tuple[int, str]]:
    """Each line or JSON string with its position, since each may be in a language of its own."""
    for match in _UTTERANCE.finditer(text):
        yield from passages(match[0], match.start())
