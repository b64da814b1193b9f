"""Files and base64 in text. Images and audio cannot be scanned, so they go; a short run goes if it hides a finding."""

import base64
import re
from collections.abc import Sequence
from itertools import groupby

from collector_svc.pii.escapes import Decoded
from collector_svc.pii.findings import BINARY_DATA
from collector_svc.pii.patterns.rules import Match, PatternRule, PatternRules, only_if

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

_LONG = 128
_BASE64 = "[A-Za-z0-9+/_-]"
_MORE_LINES = rf"(?:\r?\n{_BASE64}{{60,}})*(?:\r?\n{_BASE64}*={{1,2}})?"
_UNLIKE_A_WORD = r"(?:[A-Za-z0-9+/][A-Z]|[a-z]\d)(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{0,3}=)"
_HEX = re.compile(r"[0-9a-f_-]*|[0-9A-F_-]*")


def _is_unlike_words(sample: str) -> bool:
    """Tells base64 from long paths and rules of dashes."""
    in_words = sum(map(len, _LOWER_CASE_WORD.findall(sample)))
    separators = sum(map(sample.count, "-_"))
    return in_words < len(sample) / 2 and separators < len(sample) / 8


def _is_binary(block: str) -> bool:
    if block.count(" ") > _MOST_SPACES:
        return False
    if _is_base64(block):
        return block.count("\n") + block.count("\\n") <= _MOST_LINES and _is_unlike_words(block)
    if block.isascii() and len(set(block)) >= _BASE85_VARIETY:
        return True
    return len(_CONTROL.findall(block)) >= _FEWEST_CONTROLS


def blob_interiors(text: str) -> list[tuple[int, int]]:
    """The insides of large files. The detectors are slow on them, and they are masked whole in any case."""
    if len(text) < _SHORTEST_TEXT:
        return []
    interiors = []
    starts = range(0, len(text) - _BLOCK + 1, _BLOCK)
    for is_binary, run in groupby(starts, lambda start: _is_binary(text[start : start + _BLOCK])):
        if is_binary and len(blocks := list(run)) > 2:
            interiors.append((blocks[0] + _EDGE, blocks[-1] + _BLOCK - _EDGE))
    return interiors


def _is_encoded(match: Match) -> bool:
    """Tells base64 from hashes, long paths and rules of dashes."""
    sample = match[0][:1024]
    if len(sample) < _LONG or (_HEX.fullmatch(sample) and len(sample) < 512 and sample.strip("A")):
        return False
    return _is_unlike_words(sample)


RULES = (
    PatternRule(
        BINARY_DATA,
        r"data:[\w.+/;=-]*;base64,",
        rf"data:[\w.+/;=-]{{0,128}};base64,{_BASE64}+{_MORE_LINES}={{0,2}}",
        confident=False,
    ),
    PatternRule(
        BINARY_DATA,
        f"{_BASE64}{{60,}}",
        f"{_BASE64}{{60,}}{_MORE_LINES}={{0,2}}",
        only_if(_is_encoded),
        reach=2,
        confident=False,
        hint=rf"{_UNLIKE_A_WORD}|\d[0-9a-f]{{8}}",
    ),
)


def short_base64_rule(*families: Sequence[PatternRule]) -> PatternRule:
    inner = PatternRules(*families)

    def hides_a_finding(match: Match) -> bool:
        try:
            text = base64.b64decode(match[0].rstrip("=") + "==").decode()
        except ValueError:
            return False
        return bool(inner.find(Decoded(text)))

    pattern = r"[A-Za-z0-9+]{16,}={0,2}"
    gate = r"[A-Za-z0-9+]{16,}=|[A-Za-z0-9+]{20,}"
    return PatternRule(
        BINARY_DATA, gate, pattern, only_if(hides_a_finding), reach=2, confident=False, hint=_UNLIKE_A_WORD
    )
