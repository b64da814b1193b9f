"""Phone numbers. Bare digits are usually ids, so a number needs a phone's layout or a word that says so."""

import re
from functools import cache

from collector_svc.pii.findings import PHONE_NUMBER
from collector_svc.pii.patterns.cues import cue
from collector_svc.pii.patterns.rules import Extent, Match, PatternRule, text_after, text_before

_REGIONS = ("BE", "BR", "CH", "CN", "DE", "ES", "FI", "FR", "GB", "IN", "IT", "NL", "PL", "PT", "SE")
_GROUP = re.compile(r"\d+")
_GROUPED = re.compile(r"(?=(?:\D{0,2}\d){9,12}$)\(?\d{2,5}\)?(?:[ /-]\d{2,9}){1,4}")


def is_written_as_a_mobile(number: str) -> bool:
    if not _GROUPED.fullmatch(number):
        return False
    groups = _GROUP.findall(number)
    digits = "".join(groups).removeprefix("0")
    return any(is_mobile_in(region, digits) and _groups_in(region, digits) == groups for region in _REGIONS)


def is_mobile_in(region: str, digits: str) -> bool:
    return bool(_mobile_numbers(region).fullmatch(digits))


@cache
def _mobile_numbers(region: str) -> re.Pattern[str]:
    """The library's own pattern, which is far faster than its parser."""
    import phonenumbers  # on first need, to keep the start quick

    metadata = phonenumbers.PhoneMetadata.metadata_for_region(region)
    assert metadata and metadata.mobile and metadata.mobile.national_number_pattern
    return re.compile(metadata.mobile.national_number_pattern)


def _groups_in(region: str, digits: str) -> list[str]:
    import phonenumbers

    number = phonenumbers.PhoneNumber(phonenumbers.country_code_for_region(region), int(digits))
    return _GROUP.findall(phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL))


_NAMED_BEFORE = re.compile(rf"(?i){cue('phone')}[^\d.!?。]{{0,32}}\.?\s?$")
_VERB_BEFORE = re.compile(rf"(?i){cue('calling')}(?:[ :]+[^\W\d_]+){{0,4}}[ :\n]+$")
_BESIDE_CHINESE = re.compile(r"[\u4e00-\u9fff][ :,]?1\d{10}|1\d{10}[ ,]?[\u4e00-\u9fff]")
_NAMED_AFTER = re.compile(r"(?i)[ (_-]{1,3}(?:office|fax|mobile|cell|home|work|phone)(?![a-z])")
_OTHER_NUMBER = re.compile(
    r"(?i)(?:order|invoice|ticket|tracking|(?:\b|_)id|(?:tool|function|api)[ _]call|sku|isbn|\bref|version"
    r"|took|created|timestamp|订单号?是?|[$€£])(?: number| no)?(?: is)?[ :=#\"']{0,4}$"
)
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d([-. ])[01]?\d\1[0-3]?\d(?!\d)|[0-3]?\d([-. ])[0-3]?\d\2(?:19|20)\d\d(?!\d)"
    r"|\+?\d+\.\d+$|(?:19|20)\d\d-(?:19|20)\d\d$|\d{1,3}(?:\.\d{1,3}){3}$|\+?\d{1,3}(?: 000)+$"
)
_NORTH_AMERICAN = (
    r"(?:(?:00)?1[ .-])?(?:\(\d{3}\)[ .-]?\d{3}[ .-]?|\d{3}-\d{3}-|\d{3}\.\d{3}\.|[2-9]\d\d[ ]\d{3}[ -])\d{4}"
)
_PHONE_LAYOUT = re.compile(
    rf"""{_NORTH_AMERICAN}
        |\+(?:\ (?=.*\D))?\(?[1-9].{{7,}}                            # a country code
        |\(0?\d{{2,4}}\)\ ?\d{{2,5}}[ .-]?\d{{2}}[\d .-]+  # an area code in brackets
        |0[1-9]\d{{0,3}}[ /-]\d{{3,4}}[ -]?\d{{3,4}}(?<=.{{11}})   # a trunk prefix
        |0[1-9]\d{{0,2}}(?:[ -]\d{{2,3}})(?:[ -]\d\d){{2,3}}(?<=.{{12}})
        |0[1-9](?:\.\d\d){{4}}
        |00[1-9]\d{{0,2}}[ -]\d[\d -]{{7,}}
        |[78][ -]?\(?\d{{3}}\)?[ -]?\d{{3}}[ -]\d\d[ -]?\d\d|89\d{{9}}""",
    re.VERBOSE,
)
_EXTENSION = r"(?: ?(?:x|ext\.? ?)\d{1,6})?"
_START = r"(?a)(?<![A-Za-z\d#$])(?<!\d[_.,:/-])(?<![A-Z\d]-)"
_END = r"(?![A-Za-z\d]|[.:_-]\d|-[a-f\d]{4}\b)"
_NOT_A_DIGIT = re.compile(r"\D")
_MOST_DIGITS = 15


def _phone(match: Match) -> Extent | None:
    number, end = match["number"], match.end()
    # Whatever follows a number may be more digits: a date, another phone.
    while len(digits := _NOT_A_DIGIT.sub("", number)) > _MOST_DIGITS and number[0] == "+" and " " in number:
        number = number.rpartition(" ")[0]
        end = match.start() + len(number)
    if not 7 <= len(digits) <= _MOST_DIGITS or _DATE_OR_AMOUNT.match(number):
        return None
    before = text_before(match, 48)
    if number[0] != "+" and _OTHER_NUMBER.search(before[-24:]):
        return None
    is_phone = (
        _PHONE_LAYOUT.fullmatch(number)
        or _NAMED_BEFORE.search(before)
        or ((len(digits) >= 9 or digits != number) and _VERB_BEFORE.search(before))
        or _NAMED_AFTER.match(text_after(match, 12))
        or is_written_as_a_mobile(number)
        or (
            _BESIDE_CHINESE.search(before[-2:] + number + text_after(match, 2)) and is_mobile_in("CN", number)
        )
    )
    return (match.start(), end) if is_phone else None


RULES = (
    PatternRule(
        PHONE_NUMBER,
        r"\d(?:[ ().-]{0,2}\d){6,}|0\d{2,4}/\d{5,}",
        rf"{_START}(?P<number>(?:\+ ?)?(?:\(\+?\d{{1,5}}\)[ .-]?|0\d{{2,4}}/(?=\d{{5}}))?\d{{1,15}}+"
        rf"(?:[ .-]?\(\d{{1,5}}\)[ .-]?\d{{1,10}}+|[ .-]\d{{1,13}}+){{0,7}}){_EXTENSION}{_END}",
        _phone,
        reach=12,
    ),
    # On its own too, since the rule above reads a list of numbers as one that is too long.
    PatternRule(
        PHONE_NUMBER,
        r"\d{3}\)?[ .-]?\d{3}[ .-]\d{4}",
        rf"{_START}(?P<number>\+?{_NORTH_AMERICAN}){_EXTENSION}{_END}",
        _phone,
        reach=12,
    ),
)
