"""What detectors report, and what callers get back."""

from collections.abc import Iterable

from collector_svc.structs import Frozen

PERSON = "PERSON"
EMAIL_ADDRESS = "EMAIL_ADDRESS"
PHONE_NUMBER = "PHONE_NUMBER"
CREDIT_CARD = "CREDIT_CARD"
IBAN_CODE = "IBAN_CODE"
BANK_ACCOUNT = "BANK_ACCOUNT"
US_SSN = "US_SSN"
NATIONAL_ID = "NATIONAL_ID"
IP_ADDRESS = "IP_ADDRESS"
STREET_ADDRESS = "STREET_ADDRESS"
DATE_OF_BIRTH = "DATE_OF_BIRTH"
CREDENTIAL = "CREDENTIAL"

SELECTABLE = (
    PERSON,
    EMAIL_ADDRESS,
    PHONE_NUMBER,
    CREDIT_CARD,
    IBAN_CODE,
    BANK_ACCOUNT,
    US_SSN,
    NATIONAL_ID,
    IP_ADDRESS,
    STREET_ADDRESS,
    DATE_OF_BIRTH,
    CREDENTIAL,
)

# These say why something went rather than what it was, so `entities` does not select them.
BINARY_DATA = "BINARY_DATA"
UNSCANNED_TEXT = "UNSCANNED_TEXT"
DENY_LIST = "DENY_LIST"
IDENTITY = "IDENTITY"  # a value that a field's tag says is someone's id
DETECTOR_FAILURE = "DETECTOR_FAILURE"
UNKNOWN_WORDING = "UNKNOWN_WORDING"  # a log body that was cut short

Personal = list[tuple[str, str]]  # values that are personal in a run, each with its entity
LONGEST_PERSONAL_VALUE = 256  # a longer finding is not looked for elsewhere


class Finding(Frozen):
    start: int
    end: int
    type: str
    confident: bool = True
    """Sure enough to mask the same value wherever else it appears."""


class Masked(Frozen):
    text: str
    entities: tuple[str, ...] = ()
    """One for each replacement, in order."""
    personal: tuple[tuple[str, str], ...] = ()
    """Decoded (value, entity) pairs to mask elsewhere in the run."""
    effort: int = 0

    def __repr__(self) -> str:
        # `personal` holds the very values that must stay out of logs and tracebacks.
        return f"Masked(text={self.text!r}, entities={self.entities!r})"


def without_overlaps(findings: Iterable[Finding]) -> list[Finding]:
    """Join findings that overlap, so no part of either is left. The longer one names the result."""
    joined: list[Finding] = []
    for finding in sorted(findings, key=lambda found: (found.start, -found.end)):
        if not joined or finding.start >= joined[-1].end:
            joined.append(finding)
        elif finding.end > (last := joined[-1]).end:
            longer = max(last, finding, key=lambda found: found.end - found.start)
            joined[-1] = Finding(last.start, finding.end, longer.type, confident=False)
    return joined
