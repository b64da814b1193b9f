"""Writes the words by which each of Presidio's recognizers knows its kind: python -m training.presidio_cues

With this file, Presidio is imported only when a text has such a word before a number.
"""

import inspect
from importlib.metadata import version
from pathlib import Path

import yaml
from presidio_analyzer import PatternRecognizer, predefined_recognizers

from collector_svc.pii.patterns.keyed import words_of
from collector_svc.pii.wordlists import technical_words

FILE = Path(__file__).parents[1] / "collector_svc/pii/patterns/presidio_cues.yaml"
NOT_PERSONAL = {"DATE_TIME", "URL", "UUID"}
# These have entities of their own, which are found with no cue and which `entities` can turn off.
FOUND_BY_US = {"CREDIT_CARD", "EMAIL_ADDRESS", "IBAN_CODE", "IP_ADDRESS", "US_SSN"}
# Presidio uses these only to raise a score. Like the words of software, they stand before any kind of number.
EVERYDAY = """adresse alberta bank bundesland canada car carta debit documento dorf driving ein epic estero fin firma
    gemeinde gmbh hausnummer infusion insurance italiano mailing medical medication nie ontario ort payer permit
    pharmacy praxis quebec rechnung referring rente rezept sin specialty stadt strasse straße taxonomy united vehicle
    viaggiare viaggio"""
# Phrases that name a kind, where Presidio has only their words.
PHRASES = {
    "UkVehicleRegistrationRecognizer": ["plate"],
    "UsBankRecognizer": ["bank account"],
    "UsHealthInsuranceMemberIdRecognizer": ["member id", "subscriber id"],
    "UsLicenseRecognizer": ["driver s license", "drivers license", "driver license"],
}


def cues() -> dict[str, list[str]]:
    found, everyday = {}, technical_words() | set(EVERYDAY.split())
    for name, kind in inspect.getmembers(predefined_recognizers, inspect.isclass):
        if issubclass(kind, PatternRecognizer):
            recognizer = kind()
            if recognizer.supported_entities[0] not in NOT_PERSONAL | FOUND_BY_US:
                phrases = {" ".join(words_of(each)) for each in (*recognizer.context, *PHRASES.get(name, ()))}
                # Numbers beside other scripts are masked anyway, and "us" or "id" names nothing.
                latin = [each for each in phrases if len(each) > 2 and max(each) < "\u0250"]
                found[name] = sorted({f"{each} number" if each in everyday else each for each in latin})
    return found


if __name__ == "__main__":
    heading = f"# Written by `python -m training.presidio_cues` from Presidio {version('presidio-analyzer')} (MIT).\n"
    FILE.write_text(heading + yaml.safe_dump(cues(), default_flow_style=None, width=120, allow_unicode=True))
