"""Street addresses: find the street or the unit, then take in the lines around it."""

import re
from collections.abc import Callable

from collector_svc.pii.findings import STREET_ADDRESS
from collector_svc.pii.patterns.rules import Match, Rule, Span, text_before, whole_value
from collector_svc.pii.wordlists import any_of

_CAPITAL = "[A-ZÀ-ÞĀ-ŽΑ-ΩА-ЯЁ]"
_WORD = rf"{_CAPITAL}(?:[^\W\d_]|['’-](?=\w)){{0,28}}+"
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[-/]\d{1,4}[A-Za-z]?)?(?!\w|[.,:]\d|%)"
_START = r"(?<![\w$#])(?<!\d[.,:-])"

_SURE_TYPES = "street avenue road boulevard blvd ave lane terrace crescent parkway pkwy highway hwy"
_SURE = any_of(_SURE_TYPES + " st rd")
_TYPE = any_of(f"""{_SURE_TYPES} st str rd ln drive dr court ct place pl square sq way circle cir close gardens
    grove trail plaza alley row walk mews parade quay hill park heights ridge crossing pike turnpike
    esplanade wharf loop expressway freeway broadway cove creek""")
_LEADING_TYPE = any_of(r"""
    rue avenue avenida avda av boulevard bd chemin allée impasse quai place via viale corso piazza piazzale
    vicolo strada calle carrer carrera camino paseo plaza rua travessa praça alameda estrada ul ulica aleja
    jalan""")
_GLUED_TYPE = any_of(r"""
    stra(?:ss|ß)e str\. weg platz gasse allee damm ufer straat laan gracht plein kade gatan vägen gränd vej
    gade stræde veien vegen gata gate vei katu tie kuja polku braut vegur stræti""")
_TRAILING_TYPE = any_of(
    r"Stra(?:ss|ß)e Str\. Weg Platz Allee Gasse utca út útja u\. tér krt\. rkp\. Sokak Caddesi"
)
_UNIT_WORD = any_of(r"apt apartment suite ste flat unit floor fl room building bldg box")
_UNIT = rf"(?:(?i:{_UNIT_WORD})\.? ?#?|#)(?:\d{{1,5}}[A-Za-z]?|[A-Z]\d{{0,4}})(?!\w)"
_POSTCODE = (
    r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{2,6}(?:[- ]\d{2,4})?)(?!\w|[.,:/-]\d|%)"
)
_PARTICLE = r"(?:d[aeiou]s?|del|della|des|la|las|le|los|van|von|der|[dl]['’])"
_NAME = rf"(?:{_PARTICLE} ?){{0,2}}{_WORD}(?:\.? (?:{_PARTICLE} ?){{0,2}}{_WORD}){{0,3}}"
_INTRODUCTION = any_of(r"""
    address(?:\sis|\sto|\swith)? (?:live[sd]?|living|located|resides?|residing)\s(?:at|on)
    (?:ship|shipped|deliver|delivered|moved|mail)\s(?:it\s)?to""")

_STARTS_A_SENTENCE = r"(?:I|The|We|It|My|Please|Thanks?|And|Can|If)\b"
_TOWN = rf"(?!{_STARTS_A_SENTENCE}){_WORD}(?![\w:@=]|\.\w)"
_REST = re.compile(
    rf"(?:(?:\.(?=,|\n| {_UNIT}))?(?:(?:,? ?\n ?,? ?|, ?| )(?:{_UNIT}|{_POSTCODE})|(?:, ?| ){_TOWN}"
    rf"|,? ?\n ?,? ?{_TOWN}(?! [a-z]+ [a-z])|,? [a-z]{{2,16}}(?= \d{{4,5}}\b|\n,|, [a-z]{{2}} \d{{5}}))){{0,10}}"
)
_LEAD_IN = re.compile(rf"{_START}(?:{_UNIT},? )?(?:{_NUMBER},? ){{0,2}}\Z")
_STREET_BEFORE_UNIT = re.compile(
    rf"{_START}(?:{_NUMBER} (?:[^\W\d_]{{1,24}}\.? ){{1,4}}|{_NAME} )(?:{_NUMBER})?\.?,?\s{{0,2}}\Z"
)
_NOT_IN_A_STREET_NAME = re.compile(
    r"(?i)\b(?:the|an?|of|on|in|to|for|and|or|per|down|up|off|is|by|at|miles?|km|minutes?|hours?|days?|way|lane)\b "
)


def _with_surroundings(match: Match) -> Span:
    start, end = whole_value(match)
    lead_in = _LEAD_IN.search(match.string, max(0, start - 32), start)
    rest = _REST.match(match.string, end)
    return lead_in.start() if lead_in else start, rest.end() if rest else end


def _in_lower_case(match: Match) -> Span | None:
    return None if _NOT_IN_A_STREET_NAME.search(match[0]) else _with_surroundings(match)


def _from_unit(match: Match) -> Span:
    start, end = _with_surroundings(match)
    street = _STREET_BEFORE_UNIT.search(text_before(match, 64))
    if street and any(map(str.isdigit, street[0])):
        start = match.start() - len(street[0])
        lead_in = _LEAD_IN.search(match.string, max(0, start - 32), start)
        start = lead_in.start() if lead_in else start
    return start, end


def _gate(pattern: str) -> str:
    return "(?i)" + "".join(character if character.isascii() else r"\?" for character in pattern)


def _rule(gate: str, pattern: str, locate: Callable[[Match], Span | None] = _with_surroundings) -> Rule:
    return Rule(STREET_ADDRESS, _gate(gate), pattern, locate, reach=80, confident=False)


_RUSSIAN_TYPE = (
    r"(?:ул|улиц[аеуы]|пр-т|просп|проспекте?|пер|переул(?:ок|ке)|бульваре?|шоссе|наб|набережн(?:ая|ой))"
)
_RUSSIAN_HOUSE = r",? (?:д\. ?|дом )?\d{1,4}[а-я]?(?:/\d{1,3})?(?!\w)(?:,? (?:корп|к|стр|кв|квартира|офис)\.? ?\d{1,4}){0,3}"

RULES = (
    _rule(  # 221B Baker Street
        rf"\d[a-z]?,? (?:(?-i:[A-Z\d?])\S* ){{1,4}}{_TYPE}\b",
        rf"{_START}{_NUMBER},? (?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th))\.? ){{1,4}}(?=[A-Z])(?i:{_TYPE})\b",
    ),
    _rule(  # 12 elm street
        rf"\d[a-z]? (?:\S+ ){{1,3}}{_SURE}\b",
        rf"{_START}{_NUMBER} (?:(?:[^\W\d_]{{1,24}}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}{_SURE}\b(?!-)",
        _in_lower_case,
    ),
    _rule(  # 8 rue de Rivoli, Via Roma 12
        rf"\d,? {_LEADING_TYPE}\.? |\b{_LEADING_TYPE}\.? (?:[a-z']{{1,5}} ){{0,2}}(?:(?-i:[A-Z?])\S* (?:[a-z]{{2,3}} )?){{1,4}}\d",
        rf"{_START}(?:{_NUMBER},? (?!via|place)(?i:{_LEADING_TYPE})\.? {_NAME}"
        rf"|(?=[A-Z]|ul\.|rue|calle|rua)(?i:{_LEADING_TYPE})\.? {_NAME},? {_NUMBER})",
    ),
    _rule(  # Hauptstraße 5, Berliner Straße 5
        rf"(?:[a-z?]{_GLUED_TYPE}| {_TRAILING_TYPE}) \d",
        rf"(?<!\w)(?:(?:{_CAPITAL}[\w-]{{2,24}}{_GLUED_TYPE}|[\w-]{{3,24}}(?:stra(?:ss|ß)e|straat|gatan|veien|vej|katu))"
        rf"(?<![aei]gate)(?<!ttie)|{_NAME} {_TRAILING_TYPE}) {_NUMBER}",
    ),
    _rule(  # any street, by its unit
        r"\b(?:apt|apartment|suite)\.? ?#?\d",
        r"\b(?<![Tt]est )(?:Apt|apt\.|APT\.|Apartment|Suite)\.? ?#?\d{1,5}[A-Za-z]?(?!\w|\.\d)",
        _from_unit,
    ),
    _rule(
        r"box \d|\b[adf]po a[aep] \d",
        r"(?i)\b(?:(?:p\.? ?o\.? ?|post office |(?:psc|unit) \d{1,5},? )box \d{1,6}"
        r"|(?:us(?:ns|s|nv|cgc) \w{2,24}\s)?[adf]po a[aep] \d{5})",
    ),
    _rule(  # any street, by the words that introduce it
        rf"{_INTRODUCTION}:?\s+(?:\S+ ){{0,3}}\d",
        rf"(?i:\b{_INTRODUCTION}):?\s{{1,3}}(?P<value>(?:{_NUMBER},? ){{1,2}}{_NAME}(?<![A-Z])|{_NAME}(?<![A-Z]) {_NUMBER})",
    ),
    _rule(  # Springfield, IL 62704
        r"(?-i:[a-z], [A-Z]{2} \d{5}\b)",
        rf"\b{_WORD}(?: {_WORD})?, (?!ID|PR|NO)[A-Z]{{2}} \d{{5}}(?:-\d{{4}})?(?!\w)",
    ),
    Rule(
        STREET_ADDRESS,
        r"\?\?[,.]? (?:\?\. ?)?\d",
        rf"(?<!\w)(?:(?i:{_RUSSIAN_TYPE})(?:\. ?| )(?:\d{{1,2}}(?:-\w{{1,2}})? )?{_NAME}|{_WORD} {_RUSSIAN_TYPE}\.?){_RUSSIAN_HOUSE}",
        reach=64,
        confident=False,
    ),
)
