import base64
import json
import random
from urllib.parse import quote

import pytest

from collector_svc.pii.escapes import Decoded
from collector_svc.pii.masker import MAX_ESCAPES, Masker
from collector_svc.pii.patterns.binary import blob_interiors
from collector_svc.pii.patterns.rules import MAX_FINDINGS
from collector_svc.pii.settings import DetectionSettings

FILE = random.Random(0).randbytes(300_000)
BASE64 = base64.b64encode(FILE).decode()
FORMS = {
    "base64": BASE64,
    "data URL": f"data:image/png;base64,{BASE64}",
    "URL-safe": base64.urlsafe_b64encode(FILE).decode(),
    "in a URL": quote(BASE64, safe=""),
    "lines": base64.encodebytes(FILE).decode(),
    "hex": FILE.hex(),
    "base32": base64.b32encode(FILE).decode(),
    "base85": base64.b85encode(FILE).decode(),
    "repr": repr(FILE),
    "decoded": FILE.decode(errors="replace"),
}


@pytest.fixture(scope="module")
def masker():
    return Masker(DetectionSettings())


@pytest.mark.parametrize("form", FORMS)
def test_the_detectors_read_little_of_a_file_and_all_that_is_around_it(masker, form):
    text = f"From jane@example.com\\n {FORMS[form]} to joe@example.com"
    assert len(Decoded(text, blob_interiors(text)).text) < len(text) / 20
    masked = masker.mask(text).text
    assert masked.startswith("From <EMAIL_ADDRESS>\\n ") and masked.endswith(" to <EMAIL_ADDRESS>")
    assert "<BINARY_DATA>" in masked and len(masked) < len(text) / 20


def test_files_in_json_leave_it_valid(masker):
    masked = masker.mask(json.dumps({"files": [BASE64, BASE64], "by": "jane@example.com"})).text
    assert json.loads(masked) == {"files": ["<BINARY_DATA>"] * 2, "by": "<EMAIL_ADDRESS>"}


@pytest.mark.parametrize(
    "unit",
    [
        "some words ",
        "Jane\n",
        "/home/project/source/",
        '{"id":1,"Name":"A"},',
        "你好，世界",
        "\\u4f60",
        "%D0%B6",
    ],
)
def test_text_is_not_taken_for_a_file(unit):
    assert blob_interiors(unit * 10_000) == []


def test_a_text_with_too_many_escapes_is_hidden(masker):
    assert masker.mask("a \\n" * (MAX_ESCAPES + 1)).text == "<REDACTED>"


def test_a_text_with_too_many_findings_is_hidden(masker):
    assert masker.mask("jane@example.com " * (MAX_FINDINGS + 1)).text == "<REDACTED>"
