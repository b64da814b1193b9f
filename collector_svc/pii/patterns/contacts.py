"""Email addresses, IP addresses and phone numbers."""

import ipaddress
import re
from functools import cache

from collector_svc.cache import Cache
from collector_svc.pii.findings import EMAIL_ADDRESS, IP_ADDRESS, PHONE_NUMBER
from collector_svc.pii.patterns.rules import Extent, Match, PatternRule, cue, only_if, text_after, text_before

# Without the scripts that have no spaces, where an address would swallow the sentence around it.
_LETTER = r"[^\W\d_\u0e00-\u1dff\u2e80-\U0010ffff]"
_LOCAL_PART_BACKWARDS = re.compile(rf"(?:{_LETTER}|[\d_.+%-]|'(?={_LETTER}{{1,2}}(?![\w'])))+|[^\W\d_]+")
_URL_USER_BACKWARDS = re.compile(r"[^\s/@:\"]*:[^\s/@:\"]*//:")
_MAILBOX = re.compile(r"(?!.*-\d)[^\W\d_][\w.+-]{2,63}")
_NOT_DOMAINS = ("latest", "default", "next", "main", "master", "stable", "beta", "dev", "localhost", "v")
_IMAGE_SCALE = re.compile(r"@\dx\.(?:png|jpe?g|gif|webp|svg)")
_VERSION_BEFORE = re.compile(
    r"(?i)(?:(?:version|\bver|\bv|release|build|firmware|revision|section|clause|chapter|\boid)s?"
    r"(?:\W{1,4}(?:is|to|was))?\W{0,4}|[=~<>]=\s?|(?-i:\b[A-Z][A-Za-z]+)/|(?:upgrad|updat)ed? to )\Z"
)

_DOMAIN = rf"(?:(?:{_LETTER}|[\d_-]){{1,63}}\.){{1,8}}(?:xn--[a-z0-9]{{2,20}}|{_LETTER}{{2,24}})"
_AT, _DOT = r" ?[\[({]at[\])}] ?", r"(?: ?[\[({]dot[\])}] ?|\.)"

_REGIONS = ("BE", "BR", "CH", "CN", "DE", "ES", "FI", "FR", "GB", "IN", "IT", "NL", "PL", "PT", "SE")
_GROUP = re.compile(r"\d+")
_GROUPED = re.compile(r"(?=(?:\D{0,2}\d){9,12}$)\(?\d{2,5}\)?(?:[ /-]\d{2,9}){1,4}")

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
_DIGITS_ALIKE = str.maketrans("123456789", "0" * 9)
_MOST_DIGITS = 15


def _email(match: Match) -> Extent | None:
    """Reads leftwards from the `@`, which is far cheaper than trying every word as a start."""
    backwards = text_before(match, 160)[::-1]
    local_part = _LOCAL_PART_BACKWARDS.match(backwards)
    if not local_part or _URL_USER_BACKWARDS.match(backwards) or _IMAGE_SCALE.fullmatch(match[0]):
        return None
    length = len(local_part[0].rstrip(".%-+"))
    return (match.start() - length, match.end()) if length else None


def _cut_email(match: Match) -> Extent | None:
    """A length limit can end the text inside the domain. Packages and models have an `@` too."""
    span = None if match[0][1:] in _NOT_DOMAINS else _email(match)
    return span if span and _MAILBOX.fullmatch(match.string, span[0], match.start()) else None


def _is_someones(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return not (parsed.is_loopback or parsed.is_unspecified or address.startswith("255."))


def _is_ipv4(match: Match) -> bool:
    is_version = _VERSION_BEFORE.search(text_before(match, 24)) or text_after(match, 4) in (".jar", ".dll")
    return not is_version and _is_someones(".".join(str(int(part)) for part in match[0].split(".")))


def _is_ipv6(match: Match) -> bool:
    # Slices such as [100::2] and C++ scopes parse as addresses too; real ones open with four digits.
    text = match[0]
    opens_fully = text.find(":") == 4 or text.count(":") == 7 or text.lower().startswith("::ffff:")
    return opens_fully and any(map(str.isdigit, text)) and _is_someones(text)


NETWORK_RULES = (
    PatternRule(EMAIL_ADDRESS, r"@[\w?-]+(?:\.[\w?-]+)+", f"@{_DOMAIN}", _email, reach=2),
    PatternRule(
        EMAIL_ADDRESS,
        r"""[\w]@[a-z-]*\.?[a-z]?(?:$|["'?]|\.\.\.)""",
        r"""@(?:[a-z][a-z-]{0,30}(?:\.[a-z]?(?!\.))?)?(?=\Z|["'…]|\.\.\.)""",
        _cut_email,
        reach=2,
    ),
    PatternRule(
        EMAIL_ADDRESS, r"(?i)[\[({]at[\])}]", rf"(?i){_AT}(?:[\w-]{{1,63}}{_DOT}){{1,4}}[a-z]{{2,24}}", _email
    ),
    PatternRule(
        IP_ADDRESS,
        r"\d\.\d{1,3}\.\d{1,3}\.\d",
        r"(?a)(?<![A-Za-z\d])(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?![A-Za-z\d]|\.\d)",
        only_if(_is_ipv4),
        reach=8,
    ),
    PatternRule(
        IP_ADDRESS,
        r"(?i)[\da-f]{4}::|[\da-f]::[\da-f]|::ffff:|(?::[\da-f]{1,4}){7}",
        r"(?ai)(?<!\w)(?:[\da-f]{1,4}:|::?){2,8}(?:(?:\d{1,3}\.){3}\d{1,3}|[\da-f]{1,4}|(?<=::))(?!\w|:[\da-f]{2}:)",
        only_if(_is_ipv6),
    ),
)


def _is_written_as_a_mobile(number: str) -> bool:
    if not _GROUPED.fullmatch(number):
        return False
    groups = _GROUP.findall(number)
    digits = "".join(groups).removeprefix("0")
    return any(_is_mobile_in(region, digits) and _groups_in(region, digits) == groups for region in _REGIONS)


def _is_mobile_in(region: str, digits: str) -> bool:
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


def _read_cues(before: str) -> tuple[bool, bool, bool]:
    found = _OTHER_NUMBER.search(before[-24:]), _NAMED_BEFORE.search(before), _VERB_BEFORE.search(before)
    return bool(found[0]), bool(found[1]), bool(found[2])


# Paths and log lines put one id after another behind the same words.
_cues = Cache(_read_cues, 4096)


def _phone(match: Match) -> Extent | None:
    number, end = match["number"], match.end()
    # Whatever follows a number may be more digits: a date, another phone.
    while len(digits := _NOT_A_DIGIT.sub("", number)) > _MOST_DIGITS and number[0] == "+" and " " in number:
        number = number.rpartition(" ")[0]
        end = match.start() + len(number)
    if not 7 <= len(digits) <= _MOST_DIGITS or _DATE_OR_AMOUNT.match(number):
        return None
    before = text_before(match, 48)
    is_another, is_named, follows_a_verb = _cues[before.translate(_DIGITS_ALIKE)]
    if number[0] != "+" and is_another:
        return None
    is_phone = (
        _PHONE_LAYOUT.fullmatch(number)
        or is_named
        or ((len(digits) >= 9 or digits != number) and follows_a_verb)
        or _NAMED_AFTER.match(text_after(match, 12))
        or _is_written_as_a_mobile(number)
        or (
            _BESIDE_CHINESE.search(before[-2:] + number + text_after(match, 2))
            and _is_mobile_in("CN", number)
        )
    )
    return (match.start(), end) if is_phone else None


# Bare digits are usually ids, so a number needs a phone's layout or a word that says so.
PHONE_RULES = (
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
