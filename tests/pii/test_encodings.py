import json
from urllib.parse import quote

from hypothesis import given, settings
from hypothesis import strategies as st

from collector_svc.pii.known_values import KnownValues

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

PLANTED = {
    "kim.lee@example.org": "EMAIL_ADDRESS",
    "+44 20 7946 0958": "PHONE_NUMBER",
    "4012 8888 8888 1881": "CREDIT_CARD",
    "Jennifer Okafor": "PERSON",
    "Ольга Смирнова": "PERSON",
    "Renée Dubois": "PERSON",
}
ENCODINGS = [
    lambda text: json.dumps({"content": text}),
    lambda text: json.dumps([text], ensure_ascii=False),
    lambda text: repr({"content": text}),
    ascii,
]
FRAGMENTS = [
    *PLANTED,
    *[
        "password",
        "password: ",
        "token=",
        "phone",
        "ssn",
        "last_name",
        "--token ",
        "Bearer ",
        "12 Elm Street",
    ],
    *[
        "://a:",
        "@",
        "%22",
        "%5C",
        "&#34;",
        '"',
        "'",
        "\\",
        "\n",
        " ",
        ",",
        ":",
        "[",
        "]",
        "{",
        "}",
        "u0041",
        "n",
    ],
    *["-----BEGIN PRIVATE KEY-----", "data:image/png;base64,AAAA", "中", "😀", "4012888888881881"],
]
strings = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map("".join)
numbers = st.sampled_from([4012888888881881, -4012888888881881, 4012888888881881.0, 4155552671, 1.5])
documents = st.recursive(
    strings | numbers | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@seeded
@given(
    st.sampled_from(sorted(PLANTED)),
    st.sampled_from(["", "\n", "\t", "to ", '"', "😀 "]),
    st.lists(st.sampled_from(ENCODINGS), max_size=3),
)
def test_masking_encoded_text_is_encoding_masked_text(masker, value, before, encodings):
    text, masked = f"{before}{value}, thanks", f"{before}<{PLANTED[value]}>, thanks"
    for encode in encodings:
        text, masked = encode(text), encode(masked)
    assert masker.mask(text).text == masked


@settings(seeded, max_examples=400)
@given(documents, st.booleans(), st.sampled_from([None, 1]))
def test_valid_json_stays_valid(masker, document, ensure_ascii, indent):
    text = json.dumps([document], ensure_ascii=ensure_ascii, indent=indent)
    known = KnownValues([("4155552671", "USER"), ("u0041", "USER")])
    masked = known.replace(masker.mask(text).text)
    assert isinstance(json.loads(masked.text), list)


@seeded
@given(
    st.text() | st.lists(st.sampled_from([*FRAGMENTS, "\ud800", "\\x", "\\U00ffffff", "%e2"])).map("".join)
)
def test_any_text_is_scanned_and_findings_are_in_order(masker, text):
    found = masker.find(text)
    assert "DETECTOR_FAILURE" not in [finding.type for finding in found]
    edges = [0, *(edge for finding in found for edge in (finding.start, finding.end)), len(text)]
    assert edges == sorted(edges)


def test_number_in_nested_json_becomes_a_string_at_its_own_depth(masker):
    text = json.dumps({"arguments": json.dumps({"n": [4012888888881881, 2]})})
    assert json.loads(json.loads(masker.mask(text).text)["arguments"]) == {"n": ["<CREDIT_CARD>", 2]}


def test_number_in_prose_gains_no_quotes(masker):
    assert masker.mask("cards: 4012888888881881, or none").text == "cards: <CREDIT_CARD>, or none"


def test_percent_encoding_once_and_twice(masker):
    for value, entity in PLANTED.items():
        assert masker.mask(f"/find?q={quote(value)}&n=1").text == f"/find?q=<{entity}>&n=1"
        assert masker.mask(f"/find?q={quote(quote(value))}&n=1").text == f"/find?q=<{entity}>&n=1"


def test_json_cut_short_inside_an_escape(masker):
    text = json.dumps({"a": "kim@example.org Ольга Смирнова пишет"})[:-5]
    assert masker.mask(text).text.startswith('{"a": "<EMAIL_ADDRESS> <PERSON> ')


def test_offsets_are_those_of_the_text_as_given(masker):
    text = r"😀\u00e9\n kim%40example.org"
    (finding,) = masker.find(text)
    assert text[finding.start : finding.end] == "kim%40example.org"
