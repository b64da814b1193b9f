"""Presidio's recognizers run where a text or a key names their kind."""

import json
import subprocess
import sys

import pytest
import yaml

from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings
from tests.support.offline import processed
from tests.support.spans import span
from training import presidio_cues

masker = Masker(DetectionSettings(entities=["NATIONAL_ID"]))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("my TFN is 876 543 210 and my PAN is ABCPE1234F", "my TFN is <TFN> and my PAN is <PAN>"),
        ("The plate on my car is AB12 CDE.", "The plate on my car is <VEHICLE_REGISTRATION>."),
        ("Kennzeichen B AB 1234", "Kennzeichen <KFZ>"),
        ("NPI 1234567893", "NPI <NPI>"),
        ("member id ABC123456789", "member id <HEALTH_INSURANCE_MEMBER_ID>"),
        ("mac address aa:bb:cc:00:11:22", "mac address <MAC_ADDRESS>"),
        ("I have a bank account—184125187347", "I have a bank account—<BANK_NUMBER>"),
        ("TFNs: 876 543 210, 123 456 782", "TFNs: <TFN>, <TFN>"),
        (
            "id,dept,site,tfn\n1,operations,melbourne,876543210\n2,operations,melbourne,123456782",
            "id,dept,site,tfn\n1,operations,melbourne,<TFN>\n2,operations,melbourne,<TFN>",
        ),
        ('{"tfn": 876543210}', '{"tfn": "<TFN>"}'),
    ],
)
def test_a_named_identifier_is_masked_in_short_and_long_text(text, masked):
    assert masker.mask(text).text == masked
    padding = "and so on. " * 40
    assert masker.mask(f"{padding}\n{text}\n{padding}").text == f"{padding}\n{masked}\n{padding}"


@pytest.mark.parametrize(
    "text",
    [
        "the policy allows 123456789 rows",
        "order 876543210",
        "AWS account 123456789012",
        "health check 20240115 passed",
        '{"document_id":"123456789"}',
        "Die Stadt hat 85000 Einwohner",
        "my TFN is 876 543 211",
        "driver version 535.104.05",
    ],
)
def test_a_number_that_is_not_named_or_fails_its_check_stays(text):
    assert masker.mask(text).text == text


def test_a_key_names_its_value():
    assert masker.mask("876543210", "customerTfn").text == "<TFN>"
    assert masker.mask("AB12 CDE", "license_plate").text == "<VEHICLE_REGISTRATION>"
    assert masker.mask("876543210", "order").text == "876543210"


@pytest.mark.parametrize(
    "content",
    [
        {"name": "tfn", "value": "876543210"},
        {"system": "https://example.org/Id/tfn", "value": "876543210"},
        {"tfn": {"value": "876543210"}},
        {"tfns": [876543210.0]},
    ],
)
def test_a_sibling_or_an_owner_names_a_value(content):
    assert (
        b"876543210"
        not in processed(span({"input.value": json.dumps(content)}), redaction={"content": "mask"}).bytes
    )


def test_entities_turns_them_off():
    without = Masker(DetectionSettings(entities=["EMAIL_ADDRESS"]))
    assert without.mask("TFN 876 543 210").entities == without.mask("876543210", "tfn").entities == ()


def test_the_listed_cues_are_the_installed_presidios():
    assert yaml.safe_load(presidio_cues.FILE.read_text()) == presidio_cues.cues()


def test_the_default_policy_loads_none_of_presidio():
    program = """
import sys
from tests.support.cases import cases, records_of
case = next(each for each in cases("privacy") if each["name"] == "mask-named-national-id")
for content in ("redact", "mask"):
    records_of(case | {"processors": {"redaction": {"content": content}}})
    print("presidio_analyzer" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["False", "True"]
