"""Payment cards, IBANs and bank accounts."""

import re

from collector_svc.pii.findings import BANK_ACCOUNT, CREDIT_CARD, IBAN_CODE
from collector_svc.pii.patterns.rules import (
    LINK,
    WORD_END,
    Extent,
    Match,
    PatternRule,
    cue_anywhere,
    cue_gate,
    text_after,
    text_before,
)

# One id in ten passes Luhn's check, so a bare number also needs an issuer's prefix and length.
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7]|35|6\d)\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:2131|1800)\d{11}"
    r"|62\d{17}|(?:50(?:18|20|38)|5893|6304|6390|6759|676[123])\d{8,15}"
)
_CARD_WORD = re.compile(f"(?i){cue_anywhere('card')}")
_ID_WORD = re.compile(
    r"(?i)(?:\bid|_(?:id|ts|us|ns|ms|at)|order|time\w*|tracking|seed|invoice)[ :=#\"']{0,4}\Z"
)
_DOUBLED = str.maketrans("0123456789", "0246813579")
_SEPARATOR = re.compile(r"[ .-]")
_SHORTEST_IBAN = 15


def passes_luhn(digits: str) -> bool:
    return sum(map(int, digits[-1::-2] + digits[-2::-2].translate(_DOUBLED))) % 10 == 0


def is_card_number(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and passes_luhn(digits)


def _is_called_a_card(match: Match) -> bool:
    return bool(_CARD_WORD.search(text_before(match, 48) + text_after(match, 16)))


def _card(match: Match) -> Extent | None:
    groups = _SEPARATOR.split(match[0])
    if len(groups) == 1 and _ID_WORD.search(text_before(match, 16)):
        return match.span() if _is_called_a_card(match) and is_card_number(match[0]) else None
    # The groups may take in a neighbour: a quantity before, an expiry date or security code after.
    for first in range(len(groups)):
        for last in range(min(len(groups), first + 5), first, -1):
            digits = "".join(groups[first:last])
            if is_card_number(digits):
                start = match.start() + sum(len(group) + 1 for group in groups[:first])
                return start, start + len(digits) + last - first - 1
    digits = "".join(groups)
    if 12 <= len(digits) <= 19 and _is_called_a_card(match):
        # A mistyped card is nearly the real one.
        return match.span() if len(groups) > 1 or passes_luhn(digits) or _ISSUED.fullmatch(digits) else None
    return match.span() if len(groups) == 5 and digits[0] in "456" and passes_luhn(digits) else None


def _iban(match: Match) -> Extent | None:
    candidate = match[0]
    # Words that follow look like more groups, so drop groups until the check digits agree.
    while len(compact := re.sub("[ -]", "", candidate)) >= _SHORTEST_IBAN:
        is_hash = (
            candidate.islower() and not compact.strip("0123456789abcdef-") and len(compact) not in (16, 22)
        )
        if not is_hash and int("".join(str(int(c, 36)) for c in compact[4:] + compact[:4])) % 97 == 1:
            return match.start(), match.start() + len(candidate)
        candidate = candidate[: max(0, candidate.rfind(" "), candidate.rfind("-"))]
    return match.span() if "iban" in text_before(match, 24).lower() else None


RULES = (
    PatternRule(
        CREDIT_CARD,
        r"\d{12}|\d{4}[ .-]\d{4,6}[ .-]\d{4}",
        r"(?a)(?<![A-Za-z\d])(?<!\d\.)(?:\d{12,19}(?<![\da-f]{4}-\d{12})(?![A-Za-z\d]|\.\d*[1-9])"
        r"|(?<![\da-f]{8}-)\d{4}([ .-])\d{4,6}(?:\1\d{4,5}){1,5}(?:\1\d{1,3})?(?![A-Za-z\d]))",
        _card,
        reach=10,
    ),
    PatternRule(
        IBAN_CODE,
        r"(?i)(?:\b|_)[a-z]{2}\d\d(?:[ -]?[a-z\d]{4}){2}",
        r"(?ai)(?<![a-z\d])[a-z]{2}\d\d"
        r"(?:[a-z\d]{11,30}|(?:[ -][a-z\d]{4}){2,7}(?:[ -][a-z\d]{1,3})?)(?![a-z\d])",
        _iban,
        reach=8,
    ),
    PatternRule(
        BANK_ACCOUNT,
        rf"(?i){cue_gate('account')}\D{{0,32}}\d(?:[ .-]?\d){{5}}",
        rf"(?i){cue_anywhere('account')}{LINK}(?P<value>\d(?:[ .-]?\d){{5,25}}){WORD_END}",
        hint=f"(?i){cue_gate('account')}",
    ),
)
