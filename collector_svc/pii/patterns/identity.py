"""National ids and dates of birth. Unlike Presidio's recognizers, these rules run under every policy."""

import re
from collections.abc import Callable

from collector_svc.pii.findings import DATE_OF_BIRTH, NATIONAL_ID, US_SSN
from collector_svc.pii.patterns.financial import passes_luhn
from collector_svc.pii.patterns.rules import (
    LINK,
    WORD_END,
    WORD_START,
    Match,
    PatternRule,
    cue,
    cue_at_start,
    cue_gate,
    only_if,
)

_START, _END = r"(?<![A-Za-z\d])(?<![A-Z\d]-)", r"(?![A-Za-z\d]|-\d)"
_ID = (
    r"(?P<value>(?-i:(?:[A-Z]{1,5}[ -]?|[a-z]{1,3})?\d[A-Za-z\d]{0,17}"
    rf"(?:[ .+-]\d[A-Z\d]{{0,9}}|-[A-Z\d]{{1,9}}){{0,7}})){WORD_END}"
)
_MONTH = r"[^\W\d_]{3,12}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|er|[.º°])?"
_DATE = (
    r"(?P<value>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4}|\d{4}年\d\d?月\d\d?日?"
    rf"|(?:{_DAY} (?:of |de )?{_MONTH}|(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w{{0,6}}\.? {_DAY})"
    r",? (?:del? )?\d{4})"
)
_DATE_GATE = r"(?:(?:\d\d?\D{1,24})?\d{4}|\d\d?[./-] ?\d\d?[./-] ?\d)"
_FEW_WORDS = r"(?:[ ,]{1,2}[^\W\d_]{1,16}\.?){0,3}?"

# Not inside a longer code, such as a UUID.
_LAYOUT_END = r"(?![A-Za-z\d]|-[\da-f])"
_DD, _MM = r"(?:0[1-9]|[12]\d|3[01])", r"(?:0[1-9]|1[0-2])"
_SEPARATOR = re.compile(r"[ .+-]")


def _has_five_digits(match: Match) -> bool:
    return sum(map(str.isdigit, match["value"])) >= 5


CUED_RULES = (
    PatternRule(US_SSN, r"\d{3}-\d\d-\d{4}", rf"{_START}(?!000)\d{{3}}-\d\d-\d{{4}}{_END}", reach=4),
    PatternRule(
        US_SSN,
        r"\d{3} \d\d \d{4}",
        rf"{WORD_START}(?<!\+)(?<!\d )[1-8]\d\d \d\d \d{{4}}{WORD_END}(?! \d)",
        reach=4,
    ),
    PatternRule(
        US_SSN,
        r"(?i)(?:\b|_)ssn|social security",
        rf"(?i){WORD_START}(?:ssn|social security){WORD_END}[^\d\"]{{1,24}}"
        rf"(?P<value>\d{{3}}[ .-]?\d\d[ .-]?\d{{4}}){_END}",
    ),
    PatternRule(
        NATIONAL_ID,
        rf"(?i){cue_gate('document')}\D{{0,48}}(?:\d\D{{0,3}}){{4}}\d",
        rf"(?i){cue_at_start('document')}{LINK}{_ID}",
        only_if(_has_five_digits),
        reach=32,
        hint=f"(?i)(?:^|[^a-z]){cue_gate('document')}",
    ),
    PatternRule(
        DATE_OF_BIRTH,
        rf"(?i){cue_gate('birth')}\D{{0,64}}{_DATE_GATE}",
        rf"(?i){cue('birth')}{_FEW_WORDS}[ :_是为于]{{0,3}}{_DATE}",
        confident=False,
        reach=32,
        hint=f"(?i)(?:^|[^a-z]){cue_gate('birth')}[^a-z]",
    ),
    PatternRule(  # where the verb comes last: "am 12.03.1984 in Köln geboren"
        DATE_OF_BIRTH,
        rf"(?i){_DATE_GATE}.{{0,64}}?{cue_gate('born_after')}",
        rf"(?i)(?<!\d){_DATE}{_FEW_WORDS} ?{cue('born_after')}",
        confident=False,
        reach=32,
        hint=f"(?i){cue_gate('born_after')}",
    ),
)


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
    return PatternRule(
        NATIONAL_ID, pattern, f"(?a){_START}(?:{pattern}){_LAYOUT_END}", accept, reach=8, hint=hint
    )


# These need no cue, because their layout or their check digit is evidence enough.
LAYOUT_RULES = (
    _layout(r"[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"),  # United Kingdom
    _layout(r"\d{3}\.\d{3}\.\d{3}-\d\d"),  # Brazil
    _layout(r"\d{3}-\d{3}-\d{3} \d\d"),  # Russia
    _layout(r"(?i:[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z])", hint=r"(?i)\d\d[a-z]\d\d[a-z]\d{3}[a-z]"),  # Italy
    _layout(r"(?:\d|[XYZ]-?)\d{7}-?[A-Zg-z]", _is_spanish, hint=r"\d{7}-?[A-Zg-z]"),
    _layout(rf"{_DD}{_MM}\d\d[A-]\d{{3}}[\dA-Y]", _is_finnish, hint=r"\d{6}[A-]\d{3}"),
    _layout(rf"{_DD}{_MM}\d\d-\d{{4}}", hint=r"\d{6}-\d{4}"),  # Denmark
    _layout(  # Sweden
        rf"(?:19|20)?\d\d{_MM}{_DD}-\d{{4}}", lambda code: passes_luhn(code[-10:]), hint=r"\d{6}-\d{4}"
    ),
    _layout(rf"\d\d ?{_DD}{_MM}\d\d ?[A-Z] ?\d{{3}}", hint=r"\d{6} ?[A-Z] ?\d{3}"),  # Germany
    _layout(r"[12] \d\d \d\d \d\d \d{3} \d{3} \d\d", _is_french),
    _layout(rf"[1-8]\d{{5}}(?:19|20)\d\d{_MM}{_DD}\d{{3}}[\dXx]", _is_chinese, hint=r"\d{17}"),
)
