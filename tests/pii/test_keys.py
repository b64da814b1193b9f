import pytest


@pytest.mark.parametrize(
    ("key", "entity"),
    [
        ("password", "CREDENTIAL"),
        ("access_token", "CREDENTIAL"),
        ("http.request.header.x-api-key", "CREDENTIAL"),
        ("user.ssn", "US_SSN"),
        ("lastName", "PERSON"),
        ("customer.phone_numbers", "PHONE_NUMBER"),
        ("address_line_2", "STREET_ADDRESS"),
        ("gen_ai.request.max_tokens", None),
        ("input_tokens", None),
        ("time_to_first_token", None),
        ("tool.name", None),
        ("model_name", None),
        ("repo.full_name", None),
        ("server.address", None),
        ("has_password", None),
        ("", None),
    ],
)
def test_what_a_key_says(masker, key, entity):
    assert masker.key_entity(key, "1234") == entity


def test_key_is_evidence_for_a_value_that_looks_like_nothing(masker):
    masked = masker.mask("swordfish", key="db.password")
    assert (masked.text, masked.personal) == ("<CREDENTIAL>", (("swordfish", "CREDENTIAL"),))
    assert masker.mask("swordfish", key="menu").text == "swordfish"


@pytest.mark.parametrize("value", ["", "null", "***", "{password}", "<REDACTED>"])
def test_stand_ins_stay(masker, value):
    assert masker.mask(value, key="password").text == value


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('{"last_name": "Day", "day": "Day"}', '{"last_name": "<PERSON>", "day": "Day"}'),
        (r'{"password": "a\"b", "n": 1}', '{"password": "<CREDENTIAL>", "n": 1}'),
        ('{"phones": ["12345", "678"]}', '{"phones": ["<PHONE_NUMBER>", "<PHONE_NUMBER>"]}'),
        ('{"ssn": 78051120}', '{"ssn": "<US_SSN>"}'),
        ("User(surname='day', age=3)", "User(surname='<PERSON>', age=3)"),
        ('["token=%22Abc12345", "x"]', '["token=%22<CREDENTIAL>", "x"]'),
        ('{"secret": "cut sho', '{"secret": "<CREDENTIAL>'),
        ('{"prompt": "password: ", "next": "x"}', '{"prompt": "password: ", "next": "x"}'),
        ('{"password": {"type": "string"}}', '{"password": {"type": "string"}}'),
    ],
)
def test_keys_inside_text_are_evidence(masker, text, masked):
    assert masker.mask(text).text == masked
