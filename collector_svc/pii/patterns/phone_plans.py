"""Asks `phonenumbers` whether digits are a phone number of some country, written as that country does."""

import re

from collector_svc.cache import Cache

_REGIONS = ("BE", "BR", "CH", "CN", "DE", "ES", "FI", "FR", "GB", "IN", "IT", "NL", "PL", "PT", "SE")
_GROUP = re.compile(r"\d+")
# Asking takes about a millisecond, so what no country writes is turned away first.
_GROUPED = re.compile(r"(?=(?:\D{0,2}\d){9,12}$)\(?\d{2,5}\)?(?:[ /-]\d{2,9}){1,4}")


def is_national_number(number: str) -> bool:
    return bool(_GROUPED.fullmatch(number)) and _national[number]


def is_valid_in(region: str, number: str) -> bool:
    return bool(_as_written_in(region, number))


def _is_national(number: str) -> bool:
    groups = _GROUP.findall(number)
    return any(_GROUP.findall(_as_written_in(region, number)) == groups for region in _REGIONS)


_national = Cache(_is_national, 4096)


def _as_written_in(region: str, number: str) -> str:
    """Empty unless the number is valid there."""
    import phonenumbers  # on first need, to keep the start quick

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return ""
    if not phonenumbers.is_valid_number_for_region(parsed, region):
        return ""
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
