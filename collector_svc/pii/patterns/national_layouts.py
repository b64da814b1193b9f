"""National ids that need no cue, because their layout or their check digit is evidence enough."""

import re
from collections.abc import Callable

from collector_svc.pii.findings import NATIONAL_ID
from collector_svc.pii.patterns.financial import passes_luhn
from collector_svc.pii.patterns.rules import PatternRule, only_if

# Not inside a longer code, such as a UUID.
_START, _END = r"(?<![A-Za-z\d])(?<![A-Z\d]-)", r"(?![A-Za-z\d]|-[\da-f])"
_DAY, _MONTH = r"(?:0[1-9]|[12]\d|3[01])", r"(?:0[1-9]|1[0-2])"
_SEPARATOR = re.compile(r"[ .+-]")


def _is_spanish(code: str) -> bool:
    number = int(code[:-1].translate(str.maketrans("XYZ", "012")))
    return code[-1] == "TRWAGMYFPDXBNJZSQVHLCKE"[number % 23]


def _is_finnish(code: str) -> bool:
    return code[-1] == "0123456789ABCDEFHJKLMNPRSTUVWXY"[int(code[:6] + code[-4:-1]) % 31]


def _is_french(code: str) -> bool:
    return int(code[-2:]) == 97 - int(code[:-2]) % 97


def _is_chinese(code: str) -> bool:
    return sum("0123456789X".index(digit) << place for place, digit in enumerate(reversed(code))) % 11 == 1


def _layout(pattern: str, check: Callable[[str], bool] = bool, hint: str = "") -> PatternRule:
    accept = only_if(lambda match: check(_SEPARATOR.sub("", match[0]).upper()))
    return PatternRule(NATIONAL_ID, pattern, f"(?a){_START}(?:{pattern}){_END}", accept, reach=8, hint=hint)


RULES = (
    _layout(r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),  # United Kingdom
    _layout(r"\d{3}\.\d{3}\.\d{3}-\d\d"),  # Brazil
    _layout(r"\d{3}-\d{3}-\d{3} \d\d"),  # Russia
    _layout(r"(?i:[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z])", hint=r"(?i)\d\d[a-z]\d\d[a-z]\d{3}[a-z]"),  # Italy
    _layout(r"(?:\d|[XYZ]-?)\d{7}-?[A-Zg-z]", _is_spanish, hint=r"\d{7}-?[A-Zg-z]"),
    _layout(rf"{_DAY}{_MONTH}\d\d[A-]\d{{3}}[\dA-Y]", _is_finnish, hint=r"\d{6}[A-]\d{3}"),
    _layout(rf"{_DAY}{_MONTH}\d\d-\d{{4}}", hint=r"\d{6}-\d{4}"),  # Denmark
    _layout(  # Sweden
        rf"(?:19|20)?\d\d{_MONTH}{_DAY}-\d{{4}}", lambda code: passes_luhn(code[-10:]), hint=r"\d{6}-\d{4}"
    ),
    _layout(rf"\d\d ?{_DAY}{_MONTH}\d\d ?[A-Z] ?\d{{3}}", hint=r"\d{6} ?[A-Z] ?\d{3}"),  # Germany
    _layout(r"[12] \d\d \d\d \d\d \d{3} \d{3} \d\d", _is_french),
    _layout(rf"[1-8]\d{{5}}(?:19|20)\d\d{_MONTH}{_DAY}\d{{3}}[\dXx]", _is_chinese, hint=r"\d{17}"),
)
