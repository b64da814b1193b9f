"""Email and IP addresses."""

import ipaddress
import re

from collector_svc.pii.findings import EMAIL_ADDRESS, IP_ADDRESS
from collector_svc.pii.patterns.rules import Extent, Match, PatternRule, only_if, text_after, text_before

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
    opens_fully = (
        match[0].find(":") == 4 or match[0].count(":") == 7 or match[0].lower().startswith("::ffff:")
    )
    return opens_fully and any(map(str.isdigit, match[0])) and _is_someones(match[0])


_DOMAIN = rf"(?:(?:{_LETTER}|[\d_-]){{1,63}}\.){{1,8}}(?:xn--[a-z0-9]{{2,20}}|{_LETTER}{{2,24}})"
_AT, _DOT = r" ?[\[({]at[\])}] ?", r"(?: ?[\[({]dot[\])}] ?|\.)"

RULES = (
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
