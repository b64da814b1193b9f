import pytest

from collector_svc.pii.known_values import MAX_VALUES, KnownValues

KNOWN = KnownValues([("u-4821", "USER"), ("Zoë Day", "PERSON"), ("90210777", "USER"), ("person", "USER")])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("GET /users/U-4821/cart", "GET /users/<USER>/cart"),
        (r'{"a": "hi\nzo\u00eb day"}', r'{"a": "hi\n<PERSON>"}'),
        ("q=Zo%C3%AB+Day", "q=<PERSON>"),
        ('{"id": 90210777}', '{"id": "<USER>"}'),
        ("İİ u-4821", "İİ <USER>"),
    ],
)
def test_known_value_goes_in_any_form(text, masked):
    assert KNOWN.replace(text).text == masked


@pytest.mark.parametrize("text", ["u-48210", "menu-4821", "0.90210777", "<PERSON>"])
def test_parts_of_words_numbers_and_placeholders_stay(text):
    assert KNOWN.replace(text).text is text


def test_values_that_identify_nobody_are_ignored():
    assert not KnownValues(
        [("1", "USER"), ("200", "USER"), ("Admin", "USER"), ("me", "USER"), ("----", "USER")]
    )


def test_only_so_many_values_are_kept():
    known = KnownValues((f"user-{number}", "USER") for number in range(10**9))
    assert known.replace(f"user-0 user-{MAX_VALUES}").text == f"<USER> user-{MAX_VALUES}"
