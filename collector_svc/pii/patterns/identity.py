"""Ids and dates of birth, by the words around them. Unlike Presidio's recognizers, these run under every policy."""

from collector_svc.pii.findings import DATE_OF_BIRTH, NATIONAL_ID, US_SSN
from collector_svc.pii.patterns.cues import LINK, WORD_END, WORD_START, cue, cue_at_start, cue_gate
from collector_svc.pii.patterns.rules import Match, PatternRule, only_if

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


def _has_five_digits(match: Match) -> bool:
    return sum(map(str.isdigit, match["value"])) >= 5


RULES = (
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
