"""Street addresses: find the street or the unit, then take in the lines around it."""

import re
from collections.abc import Callable
from functools import partial

from collector_svc.pii.findings import STREET_ADDRESS
from collector_svc.pii.patterns.rules import Extent, Match, PatternRule, as_gated, whole_value
from collector_svc.pii.wordlists import LISTS, any_of

_STREETS = LISTS["streets"]
TYPE = any_of(f"{_STREETS['sure_type']} {_STREETS['type']}") + "s?"
SURE_TYPE = any_of(_STREETS["sure_type"])
LEADING_TYPE = any_of(_STREETS["leading_type"])
GLUED_TYPE = any_of(_STREETS["glued_type"])
TRAILING_TYPE = any_of(_STREETS["trailing_type"])
RUSSIAN_TYPE = any_of(_STREETS["russian_type"])
UNIT_WORD = any_of(_STREETS["unit_word"])
INTRODUCTION = any_of(_STREETS["introduction"])

_CAPITAL = "[A-ZÀ-ÞĀ-ŽΑ-ΩА-ЯЁ]"
_WORD = rf"{_CAPITAL}(?:[^\W\d_]|['’-](?=\w)){{0,28}}+"
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[-/]\d{1,4}[A-Za-z]?)?(?!\w|[.,:]\d|%)"
_START = r"(?<![\w$#])(?<!\d[.,:-])"

_UNIT = rf"(?:(?i:{UNIT_WORD})\.? ?#?|#)(?:\d{{1,5}}[A-Za-z]?|[A-Z]\d{{0,4}})(?!\w)"
_POSTCODE = (
    r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"
    r"|\d{2,6}(?:[- ]\d{2,4})?)(?!\w|[.,:/-]\d|%)"
)
_PARTICLE = r"(?:d[aeiou]s?|del|della|des|la|las|le|los|van|von|der|[dl]['’])"
_NAME = rf"(?:{_PARTICLE} ?){{0,2}}{_WORD}(?:\.? (?:{_PARTICLE} ?){{0,2}}{_WORD}){{0,3}}"
_LINE_BREAK = r"(?:,? ?\n ?,? ?|, ?)"
_STARTS_A_SENTENCE = r"(?:I|The|We|It|My|Please|Thanks?|And|Can|If)\b"
_TOWN = rf"(?!{_STARTS_A_SENTENCE}){_WORD}(?![\w:@=]|\.\w)"
_NEXT_PART = (
    rf"(?:{_LINE_BREAK}| )(?:{_UNIT}|{_POSTCODE})|(?:, ?| ){_TOWN}|{_LINE_BREAK}{_TOWN}(?! [a-z]+ [a-z])"
    rf"| \([A-Z]{{2}}\)|,? [a-z]{{2,16}}(?= \d{{4,5}}\b|\n,|, [a-z]{{2}} \d{{5}})"
)
_REST = re.compile(rf"(?:(?:\.(?=,|\n| {_UNIT}))?(?:{_NEXT_PART})){{0,10}}")
_LEAD_IN = re.compile(rf"{_START}(?:{_UNIT}(?:{_LINE_BREAK}| ))?(?:{_NUMBER},? ){{0,2}}\Z")
_ANY_WORDS = r"(?:[^\W\d_]{1,24}\.? ){0,3}[^\W\d_]{1,24}"
_STREET_BEFORE_UNIT = re.compile(
    rf"{_START}(?:{_NUMBER} {_ANY_WORDS}\.?(?: {_NUMBER})?|{_NAME} {_NUMBER})\.?,?\s{{1,2}}\Z"
)
_LINES_BEFORE_POSTCODE = re.compile(
    rf"{_START}(?:(?:{_NUMBER} |{_UNIT}{_LINE_BREAK})(?=[A-Z]){_ANY_WORDS}\.?{_LINE_BREAK})?"
    rf"(?:{_NAME}(?:{_LINE_BREAK}| )){{0,2}}\Z"
)
_NOT_IN_A_STREET_NAME = re.compile(
    r"(?i)\b(?:the|an?|of|on|in|to|for|and|or|per|down|up|off|is|by|at|miles?|km|minutes?|hours?|days?|way"
    r"|lane) "
)
_RUSSIAN_HOUSE = (
    r",? (?:д\. ?|дом )?\d{1,4}[а-я]?(?:/\d{1,3})?(?!\w)"
    r"(?:,? (?:корп|к|стр|кв|квартира|офис)\.? ?\d{1,4}(?:/\d{1,3})?){0,3}(?:, \d{6}\b)?"
)


def _start_of(pattern: re.Pattern[str], text: str, end: int, reach: int) -> int:
    """Where the pattern starts, if it leads up to `end`."""
    found = pattern.search(text, max(0, end - reach), end)
    return found.start() if found else end


def _with_surroundings(match: Match, before: re.Pattern[str] | None = None) -> Extent:
    text = match.string
    start, end = whole_value(match)
    if before:
        start = _start_of(before, text, start, 80)
    rest = _REST.match(text, end)
    return _start_of(_LEAD_IN, text, start, 32), rest.end() if rest else end


def _in_lower_case(match: Match) -> Extent | None:
    return None if _NOT_IN_A_STREET_NAME.search(match[0]) else _with_surroundings(match)


def _rule(
    gate: str, pattern: str, locate: Callable[[Match], Extent | None] = _with_surroundings
) -> PatternRule:
    return PatternRule(STREET_ADDRESS, f"(?i){as_gated(gate)}", pattern, locate, reach=64, confident=False)


RULES = (
    _rule(  # 221B Baker Street
        rf"\d[a-z]?,? (?:(?-i:[A-Z\d?])\S* ){{1,4}}{TYPE}\b",
        rf"{_START}{_NUMBER},? (?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th))\.? ){{1,4}}(?=[A-Z])(?i:{TYPE})\b",
    ),
    _rule(  # 12 elm street
        rf"\d[a-z]? (?:\S+ ){{1,3}}{SURE_TYPE}\b",
        rf"{_START}{_NUMBER} (?:(?:[^\W\d_]{{1,24}}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}{SURE_TYPE}\b(?!-)",
        _in_lower_case,
    ),
    _rule(  # 8 rue de Rivoli, Via Roma 12
        rf"\d,? {LEADING_TYPE}\.? "
        rf"|\b{LEADING_TYPE}\.? (?:[a-z']{{1,5}} ){{0,2}}"
        r"(?:(?-i:[A-Z?]|[dl]')\S* (?:[a-z]{2,3} )?){1,4}\d",
        rf"{_START}(?:{_NUMBER},? (?!via|place)(?i:{LEADING_TYPE})\.? {_NAME}"
        rf"|(?!via|place)(?i:{LEADING_TYPE})\.? {_NAME},? {_NUMBER})",
    ),
    _rule(  # Hauptstraße 5, Berliner Straße 5
        rf"(?:[a-z?-]{GLUED_TYPE}|[ -]{TRAILING_TYPE}) \d",
        rf"(?<!\w)(?:{_CAPITAL}[\w-]{{2,32}}(?:{GLUED_TYPE}(?<![aeio]gate)(?<!ttie)|-{TRAILING_TYPE})"
        rf"|[\w-]{{3,24}}(?:stra(?:ss|ß)e|straat|gatan|veien|vej|katu)|{_NAME} {TRAILING_TYPE}) {_NUMBER}",
    ),
    _rule(  # any street, by its unit
        r"\b(?:apt|apartment|suite)\.? ?#?\d",
        r"\b(?<![Tt]est )(?:Apt|apt\.|APT\.|Apartment|Suite)\.? ?#?\d{1,5}[A-Za-z]?(?!\w|\.\d)",
        partial(_with_surroundings, before=_STREET_BEFORE_UNIT),
    ),
    _rule(  # any street, by an American, Australian, British or Canadian postcode
        r"(?-i:[a-z],? [A-Z]{2,3},? \d{4}|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b)",
        r"\b(?:(?<=[a-z], )(?!ID|PR|NO)[A-Z]{2} \d{5}(?:-\d{4})?|(?:NSW|VIC|QLD|TAS),? \d{4}"
        r"|[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}(?<![GT]B)|[A-Z]\d[A-Z] \d[A-Z]\d)(?!\w)",
        partial(_with_surroundings, before=_LINES_BEFORE_POSTCODE),
    ),
    _rule(  # any street, by the words that introduce it
        rf"{INTRODUCTION}:?\s+(?:\S+ ){{0,4}}\d",
        rf"(?i:\b{INTRODUCTION}):?\s{{1,3}}"
        rf"(?P<value>(?:{_NUMBER},? ){{1,2}}{_NAME}(?<![A-Z])|{_NAME}(?<![A-Z]),? {_NUMBER})",
    ),
    _rule(
        r"box \d|\b[adf]po a[aep] \d",
        r"(?i)\b(?:(?:p\.? ?o\.? ?|post office |(?:psc|unit) \d{1,5},? )box \d{1,6}"
        r"|(?:us(?:ns|s|nv|cgc) \w{2,24}\s)?[adf]po a[aep] \d{5})",
    ),
    _rule(  # ул. Садовая, д. 5
        r"\?\?[,.]? (?:\?\. ?)?\d",
        rf"(?<!\w)(?:(?i:{RUSSIAN_TYPE})(?:\. ?| )(?:\d{{1,2}}(?:-\w{{1,2}})? )?{_NAME}"
        rf"|{_WORD} {RUSSIAN_TYPE}\.?){_RUSSIAN_HOUSE}",
        whole_value,
    ),
)
