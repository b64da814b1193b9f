"""National ids and dates of birth. The `countries` setting adds Presidio's recognizers to these."""

from collector_svc.pii.findings import DATE_OF_BIRTH, NATIONAL_ID, US_SSN
from collector_svc.pii.patterns.rules import Match, PatternRule, only_if
from collector_svc.pii.wordlists import any_of

_START, _END = r"(?<![A-Za-z\d])(?<![A-Z\d]-)", r"(?![A-Za-z\d]|-\d)"
_DOCUMENTS = any_of(r"""
    passport driver'?s?\slicen[cs]e driving\slicen[cs]e national\s(?:id|insurance|identity) identity\scard
    id\scard tax\s(?:id|file) taxpayer social\sinsurance nhs medicare aadhaar pesel personnummer steuer-?id
    (?-i:ITIN|TIN|SIN|NINO|DNI|NIE|NIF|CPF|BSN|NRIC|CURP)""")
_LINK = r"(?:[ '’]{1,2}(?:number|no|id|card|is|was|s|серия|номер)\b\.?){0,3}[\s:#=№-]{1,4}"
_ID = r"(?P<value>(?-i:[A-Z]{0,5}[ -]?\d[A-Z\d]{0,17}(?:[ .-]\d[A-Z\d]{0,9}|-[A-Z\d]{1,9}){0,5}))(?!\w)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}}|(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}),? \d{{4}}"
_BIRTH = r"(?:date of birth|\bdob\b|birth ?da(?:te|y)|\bi was born)"


def _has_five_digits(match: Match) -> bool:
    return sum(map(str.isdigit, match["value"])) >= 5


RULES = (
    PatternRule(US_SSN, r"\d{3}-\d\d-\d{4}", rf"{_START}(?!000)\d{{3}}-\d\d-\d{{4}}{_END}", reach=4),
    PatternRule(US_SSN, r"\d{3} \d\d \d{4}", r"(?<![\w+])(?<!\d )[1-8]\d\d \d\d \d{4}(?!\w| \d)", reach=4),
    PatternRule(
        US_SSN,
        r"(?i)\bssn|social security",
        rf"(?i)\b(?:ssn|social security)\b[^\d\"]{{1,24}}(?P<value>\d{{3}}[ .-]?\d\d[ .-]?\d{{4}}){_END}",
    ),
    PatternRule(
        NATIONAL_ID,
        rf"(?i)\b{_DOCUMENTS}\b",
        rf"(?i)\b{_DOCUMENTS}{_LINK}{_ID}",
        only_if(_has_five_digits),
        64,
    ),
    PatternRule(
        NATIONAL_ID,
        r"\?{3}[\s:#?]{1,4}\d\d[\d -]{6}",
        rf"(?i)\b(?:паспорт\w{{0,2}}|снилс|инн){_LINK}{_ID}",
        only_if(_has_five_digits),
    ),
    # Layouts that nothing else has: UK National Insurance, Brazil's CPF, Russia's SNILS, Italy's tax code.
    PatternRule(
        NATIONAL_ID,
        r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]\b|\d{3}\.\d{3}\.\d{3}-\d\d|\d{3}-\d{3}-\d{3} \d\d"
        r"|[A-Z]{6}\d\d[A-Z]\d\d",
        rf"{_START}(?:[A-CEGHJ-PR-TW-Z]{{2}} ?\d\d ?\d\d ?\d\d ?[A-D]|\d{{3}}\.\d{{3}}\.\d{{3}}-\d\d"
        rf"|\d{{3}}-\d{{3}}-\d{{3}} \d\d|[A-Z]{{6}}\d\d[A-Z]\d\d[A-Z]\d{{3}}[A-Z]){_END}",
        reach=8,
    ),
    PatternRule(
        DATE_OF_BIRTH,
        f"(?i){_BIRTH}",
        rf"(?i){_BIRTH}(?: is| on| was)?[ :]{{1,3}}(?P<value>{_DATE})",
        confident=False,
    ),
)
