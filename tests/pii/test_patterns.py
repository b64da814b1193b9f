import base64
import random

import pytest

# Each text marks what must go as [[value]].
FOUND = {
    "EMAIL_ADDRESS": [
        "write to [[o'brien+tag@example.co.uk]].",
        "'[[a@example.org]]'",
        "[[josé@exämple.de]]",
        "mailto:[[ops@example.com]]?subject=x",
        "[[kim [at] example [dot] com]]",
        "[[" + "x" * 90 + "@example.com]]",
    ],
    "PHONE_NUMBER": [
        "[[(415) 555-2671]]",
        "[[415.555.2671 x12]]",
        "[[+44 20 7946 0958]]",
        "[[+4915112345678]]",
        "[[020 7946 0958]]",
        "[[06 12 34 56 78]]",
        "[[8 (916) 123-45-67]]",
        "call me at [[4155552671]]",
        "[[415-555-2671]] [[415-555-2672]]",
        "[[+1\u00a0415\u2011555\u20112671]]",
    ],
    "CREDIT_CARD": [
        "[[5500-0000-0000-0004]] 12/26",
        "[[3782 822463 10005]]",
        "[[4012 8888 8888 1881]] 123",
        "LIKE '%[[4012888888881881]]%'",
        "my card is [[4012 8888 8888 1882]]",
    ],
    "IBAN_CODE": [
        "[[DE89 3704 0044 0532 0130 00]] from here",
        "[[BE68 5390 0754 7034]] then",
        "[[nl91abna0417164300]]",
    ],
    "BANK_ACCOUNT": ["account number is [[12345678]]"],
    "US_SSN": ["[[078-05-1120]]", "SSN [[078051120]]"],
    "NATIONAL_ID": ["passport number is [[X1234567]]", "[[AB 12 34 56 C]]", "паспорт [[4509 123456]]"],
    "DATE_OF_BIRTH": ["date of birth: [[4 March 1984]]"],
    "IP_ADDRESS": ["[[198.51.100.4]]:443", "from [[2001:db8::1]].", "[[2001:db8:85a3:0:0:8a2e:370:7334]]"],
    "STREET_ADDRESS": [
        "at [[221B Baker Street, London NW1 6XE]]. Thanks",
        "[[350 5th Ave, Suite 12, New York, NY 10118]]",
        "[[12 elm street]]",
        "[[Hauptstraße 5, 10115 Berlin]]",
        "[[8 rue de Rivoli, 75001 Paris]]",
        "[[PO Box 123]]",
        "to [[4 Millbrook\nOxford\nOX1 2JD]]",
        "[[ул. Садовая, д. 5, кв. 12]]",
    ],
    "CREDENTIAL": [
        "[[AKIAIOSFODNN7EXAMPLE]]",
        "key [[sk-ant-api03-Abcdefgh12345678]] failed",
        "[[eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.abc_def-ghi]]",
        "[[-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nAB+/==\n-----END RSA PRIVATE KEY-----]] next",
        "[[-----BEGIN PRIVATE KEY-----\nMIIEow]]",
        "postgres://[[app:s3cr3t]]@db.example.com:5432/shop",
        "Authorization: Bearer [[abcdefghijklmnop]]",
        "mysql --password [[swordfish]] -h db",
        "PGPASSWORD=[[swordfish]] psql",
        "<password>[[open sesame]]</password>",
        "my password is [[Tr0ub4dor&3]].",
    ],
    "BINARY_DATA": [
        "see [[data:image/png;base64,iVBORw0KGgo=]] here",
        "[[" + base64.b64encode(random.Random(1).randbytes(600)).decode() + "]]",
        "[[" + base64.encodebytes(random.Random(2).randbytes(601)).decode().strip() + "]]",
        "state=[[" + base64.b64encode(b"kim.lee@example.com").decode() + "]]",
    ],
}

UNTOUCHED = [
    "52a18508-0611-4d13-af96-401288888881",
    "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
    "sha512:" + "9f86d081884c7d65" * 8,
    "2026-03-04T10:30:00.123Z and 2026-03-04 10:30:00",
    "1767225600 1767225600123 1767225600123456789",
    '{"span_id": 4012888888881881}',
    "version 10.2.3.4, Chrome/120.0.0.0",
    "http://127.0.0.1:8080/v1/chat/completions",
    "-122.4194155, +0.123456789",
    "order 123-456-7890",
    "tool call 1234567890 failed",
    "npm install @types/node@20.1.0 logo@2x.png",
    "items[100::2] std::vector 00:1a:2b:3c:4d:5e",
    "max_tokens=100 input_tokens: 12",
    "def login(password: str, api_key=None): password = os.environ['X']",
    "Invalid API key: please check your key",
    "we moved to Python 3 on an M2 8GB",
    "I ran 5 miles on the road",
    "/usr/lib/" + "site-packages/opentelemetry/instrumentation/" * 4,
]


def marked_cases():
    return [(entity, text) for entity, texts in FOUND.items() for text in texts]


def unmarked(text):
    return text.replace("[[", "").replace("]]", "")


def expected(entity, text):
    first, *rest = text.split("[[")
    return first + "".join(f"<{entity}>" + part.split("]]")[1] for part in rest)


@pytest.mark.parametrize(("entity", "text"), marked_cases(), ids=lambda value: value[:30])
def test_value_is_masked_alone_and_deep_in_long_text(masker, entity, text):
    assert masker.mask_patterns(unmarked(text)).text == expected(entity, text)
    padding = "and so it goes; " * 40
    assert masker.mask_patterns(f"{padding}{unmarked(text)}; {padding}").text == (
        f"{padding}{expected(entity, text)}; {padding}"
    )


@pytest.mark.parametrize("text", UNTOUCHED, ids=lambda text: text[:30])
def test_ids_versions_dates_and_code_stay(masker, text):
    assert masker.mask(text).text == text


def test_url_keeps_its_host_and_loses_its_email_and_key(masker):
    text = "https://shop.example.com/find?who=kim%40example.com&key=Abc123Def456&page=2"
    assert (
        masker.mask(text).text == "https://shop.example.com/find?who=<EMAIL_ADDRESS>&key=<CREDENTIAL>&page=2"
    )


def test_only_an_issued_number_that_passes_luhn_is_a_card(masker, masker_with):
    assert masker.is_card(4012888888881881)
    assert not masker.is_card(4012888888881882)
    assert not masker.is_card(1767225600123456)
    assert not masker.is_card(10**5000)
    assert not masker_with(entities=["PERSON"]).is_card(4012888888881881)


@pytest.mark.parametrize("words", [1, 13, 100])
def test_a_column_is_masked_after_a_first_cell_of_any_length(masker, words):
    assert masker.mask(f"note,ssn\n{'word ' * words},123456789\n").text.endswith(",<US_SSN>\n")
