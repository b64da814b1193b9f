"""Finds files in text. The detectors are slow on them, and they are masked whole in any case."""

import re
from itertools import groupby

_SHORTEST_TEXT = 8192
_BLOCK = 512
_EDGE = 256  # stays for the detectors, which find where the file really starts and ends
_MOST_SPACES = 8
_MOST_LINES = 9
_FEWEST_CONTROLS = 4
_BASE85_VARIETY = 80  # different characters; no language uses so many in one block of ASCII

# Base64, base32 and hex, also in lines, in JSON or in a URL. A block may end inside an escape.
_is_base64 = re.compile(r"(?:[A-Za-z0-9+/_=\r\n-]++|\\++(?:[nr/]|$)|%(?:2[BF]|3D|0A|.?$))++").fullmatch
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\ufffd]|\\(?:(?:x|u00)(?:0[0-8ef]|1[0-9a])|ufffd)")
_LOWER_CASE_WORD = re.compile("[a-z]{4,}")


def is_unlike_words(sample: str) -> bool:
    """Tells base64 from long paths and rules of dashes."""
    in_words = sum(map(len, _LOWER_CASE_WORD.findall(sample)))
    separators = sum(map(sample.count, "-_"))
    return in_words < len(sample) / 2 and separators < len(sample) / 8


def _is_binary(block: str) -> bool:
    if block.count(" ") > _MOST_SPACES:
        return False
    if _is_base64(block):
        return block.count("\n") + block.count("\\n") <= _MOST_LINES and is_unlike_words(block)
    if block.isascii() and len(set(block)) >= _BASE85_VARIETY:
        return True
    return len(_CONTROL.findall(block)) >= _FEWEST_CONTROLS


def blob_interiors(text: str) -> list[tuple[int, int]]:
    if len(text) < _SHORTEST_TEXT:
        return []
    interiors = []
    starts = range(0, len(text) - _BLOCK + 1, _BLOCK)
    for is_binary, run in groupby(starts, lambda start: _is_binary(text[start : start + _BLOCK])):
        if is_binary and len(blocks := list(run)) > 2:
            interiors.append((blocks[0] + _EDGE, blocks[-1] + _BLOCK - _EDGE))
    return interiors
