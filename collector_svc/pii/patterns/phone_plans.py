"""Asks `phonenumbers` whether digits are a mobile number, grouped as its country groups them."""

import re
from functools import cache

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
